/* The running accounts of one process, or of the whole tree, from which a History is made.
 *
 * `mapped`, `committed` and `heap` are counted: every change is an event, and goes to a
 * PeakTracker. `resident` and `anon` are measured: cheap estimates come often, and a census, which
 * says who owns the pages, only when a peak would otherwise be lost. */
#pragma once

#include "profile/record/peak_tracker.h"
#include "profile/record/timeline.h"

/* What all the ledgers of a run share. */
typedef struct {
    TimeUnit time_unit;
    unsigned max_snapshots, detailed_freq;
    double peak_inaccuracy_percent;
    bool heap;
    uint32_t own_kind; /* of what pagetrace maps into the program, which no metric shows; or 0 */

    uint64_t time_us, moved_bytes, instructions; /* the three clocks */
    GHashTable *ignored_stacks;                  /* by --ignore-fn; NULL when there is none */
} Accounting;

bool accounting_ignores(const Accounting *accounting, uint32_t stack);

static inline bool accounting_owns(const Accounting *accounting, uint32_t kind)
{
    return kind && kind == accounting->own_kind;
}

static inline bool metric_is_measured(Metric metric)
{
    return metric == METRIC_RESIDENT || metric == METRIC_ANON;
}

#define for_each_measured(metric)                                                                  \
    for (Metric metric = METRIC_RESIDENT; (metric) <= METRIC_ANON; (metric)++)

/* Arrays are by metric, and set for the measured ones. */
typedef struct {
    GArray *trees[METRIC_COUNT];
    uint64_t bytes[METRIC_COUNT], ignored_bytes[METRIC_COUNT], own_bytes[METRIC_COUNT];
    uint64_t swap_bytes, hugetlb_bytes;
} Census;

void census_deinit(Census *census);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Census, census_deinit)

/* A measured metric between two censuses. */
typedef struct {
    uint64_t upper_bytes; /* errs upward, so that no peak is missed */
    uint64_t bytes;       /* the figure to show */
    uint64_t doubt_bytes; /* how much of that is guessed */
} Estimate;

typedef struct Ledger {
    Accounting *accounting;
    struct Ledger *whole; /* NULL in the whole tree's own */
    PeakTracker *trackers[METRIC_COUNT], *ignored[METRIC_COUNT];
    Totals totals; /* the measured figures and the extras; the counted ones as last settled */
    Snapshot peaks[METRIC_COUNT]; /* those of counted metrics get their tree from the tracker */
    Estimate estimates[METRIC_COUNT];
    uint64_t peak_doubts[METRIC_COUNT][METRIC_COUNT]; /* [counted][measured], until a census */
    uint64_t high[METRIC_COUNT];   /* measured: the highest estimate since the last census */
    uint64_t recent[METRIC_COUNT]; /* the highest figure since the caller last reset this */
    uint64_t ignored_peak[METRIC_COUNT];
    Timeline timeline;
    uint64_t last_tree_us;            /* of the timeline's latest resident tree */
    GArray *marks;                    /* Snapshot */
    GArray *last_trees[METRIC_COUNT]; /* of the latest census */
} Ledger;

Ledger *ledger_create(Accounting *accounting, Ledger *whole);
/* Takes what it still holds out of the whole. */
void ledger_destroy(Ledger *ledger);

Account *ledger_account(Ledger *ledger, Metric metric, uint32_t stack, uint32_t kind);
/* Counts calls, also for the clock. */
void ledger_count(Ledger *ledger, Account *account, bool acquired, uint64_t bytes, uint64_t calls);
/* Changes to the figures that have no tree; they reach the whole too. */
void ledger_add_stack_use(Ledger *ledger, int64_t bytes);
void ledger_add_heap_extra(Ledger *ledger, int64_t bytes);
/* Ends an event: notes new peaks of the counted metrics, here and in the whole. */
void ledger_settle(Ledger *ledger);
/* Settles as if the shares in `tree` were held too. */
void ledger_settle_with(Ledger *ledger, Metric metric, const GArray *tree);
/* Whether `mapped` or `committed` has its peak at this moment. */
bool ledger_has_just_peaked(const Ledger *ledger);

void ledger_estimate(Ledger *ledger, Metric metric, Estimate estimate);
/* How far below the true peak a census may be. */
uint64_t ledger_tolerance(const Ledger *ledger, Metric metric);
/* Whether the estimates have passed a peak by more than `margin` tolerances. */
bool ledger_is_past_peak(const Ledger *ledger, int margin);
/* Whether losing `drop_bytes` would leave it too far below such an estimate for a later census to
 * stand in. Waiting for that is what makes a rising sawtooth cheap. */
bool ledger_would_lose_peak(const Ledger *ledger, uint64_t drop_bytes, int margin);
void ledger_enter_census(Ledger *ledger, const Census *census);
/* The kernel saw a resident peak of `bytes` that no census did; the excess goes to `stack`. */
void ledger_raise_resident_peak(Ledger *ledger, uint64_t bytes, uint32_t stack);

bool ledger_snapshot_is_due(const Ledger *ledger);
/* For how long the timeline has had no resident tree, if that is too long; else 0. */
uint64_t ledger_tree_overdue_us(const Ledger *ledger);
bool ledger_next_is_detailed(const Ledger *ledger);
/* `fresh`: the latest census is of this moment, so the measured metrics get trees too. */
void ledger_take_snapshot(Ledger *ledger, bool fresh);
/* Needs a fresh census. `label` must outlive the ledger. */
void ledger_mark(Ledger *ledger, const char *label);

/* The history so far, which ends now, with the latest census. */
History *ledger_history(Ledger *ledger);
