/* One counted metric: who holds how much now, and who held how much at the peak.
 *
 * A peak costs O(1) and copies nothing. Peaks are numbered, and an account saves its value the
 * first time that it changes after a new one:
 *
 *     event           peak number   A now, saved, at number   B now, saved, at number
 *     A +10, peak     1             10   0   0                -
 *     B +5, peak      2             10   0   0                5   0   1
 *     A -10           2              0  10   2                5   0   1
 *
 * At the peak an account held `saved` if its number is the current one, else what it holds now:
 * here A 10 and B 5. */
#pragma once

#include "profile/data/profile.h"

typedef struct PeakTracker PeakTracker;

typedef struct {
    uint64_t bytes, blocks;
} Holding;

/* One stack's memory of one kind. It lives as long as its tracker. */
typedef struct Account {
    PeakTracker *tracker;
    struct Account *whole; /* the same owner in the process tree's tracker; NULL there */
    uint32_t kind;
    uint64_t peak_number;
    Holding now, saved;
    StackActivity activity;
} Account;

struct PeakTracker {
    Metric metric;
    PeakTracker *whole;
    GHashTable *by_owner;
    GPtrArray *accounts;
    Holding now;
    uint64_t peak_bytes, peak_number;
    Flow flow, sizes[SIZE_BUCKET_COUNT];
};

/* What happens in this tracker also happens in `whole`, which may be NULL. */
PeakTracker *peak_tracker_create(Metric metric, PeakTracker *whole);
/* Takes what is still held out of the whole. */
void peak_tracker_destroy(PeakTracker *tracker);

Account *peak_tracker_account(PeakTracker *tracker, uint32_t stack, uint32_t kind);
/* Call between events, not within one. Returns whether this moment is a new peak. */
bool peak_tracker_note_peak(PeakTracker *tracker);

GArray *peak_tracker_tree_now(const PeakTracker *tracker);
GArray *peak_tracker_tree_at_peak(const PeakTracker *tracker);
Activity *peak_tracker_activity(const PeakTracker *tracker);

void account_add(Account *account, int64_t bytes, int64_t blocks);
/* Counts `calls` calls of `bytes` in all. What is held is unchanged. */
void account_count(Account *account, bool acquired, uint64_t bytes, uint64_t calls);

static inline void flow_count(Flow *flow, bool acquired, uint64_t bytes, uint64_t calls)
{
    *(acquired ? &flow->acquisitions : &flow->releases) += calls;
    *(acquired ? &flow->acquired_bytes : &flow->released_bytes) += bytes;
}
