/* The gate's verdict: new runs against base runs, or against fixed limits. */
#pragma once

#include "profile/compare/runs.h"
#include "profile/compare/stacks.h"

typedef enum { SCOPE_TREE, SCOPE_LARGEST, SCOPE_DEFAULT } Scope;

typedef struct {
    unsigned gated; /* a bit for each Quantity; 0: the defaults, which need a base */
    Scope scope;
    const char *process;
    bool at_exit;
    /* With a base: growth fails when it is beyond both of these. */
    double growth_percent;
    uint64_t growth_bytes;
    uint64_t max_bytes[QUANTITY_COUNT]; /* without a base */
} Rules;

typedef struct {
    Figures base, new;
    bool gated, failed;
    /* If gated: the growth allowed to the median or, without a base, the limit for every run. */
    uint64_t limit_bytes;
    /* If gated, with a base: growth that fails for sure while runs vary no more than these did. */
    uint64_t detectable_bytes;
    StackChanges *changes; /* for each metric that failed, or else the first gated; may be NULL */
} Finding;

/* Points into the run sets and the rules, which must outlive it. */
typedef struct {
    const RunSet *base, *new;
    const Rules *rules;
    Reading reading;
    bool failed;
    Finding findings[QUANTITY_COUNT];
    GPtrArray *notes; /* char *: sentences, which may hold text from the traced program */
} Verdict;

/* The order in which findings are shown: what tells most comes first. */
extern const Quantity quantity_order[QUANTITY_COUNT];

/* `base` is NULL to check limits. An error means "could not judge". It is for the caller to make
 * sure that the runs ended as they should. */
Verdict *verdict_create(const RunSet *base, const RunSet *new, const Rules *rules, GError **error);
void verdict_destroy(Verdict *verdict);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Verdict, verdict_destroy)

/* Adds a note, unless it is there already. */
void verdict_note(Verdict *verdict, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* From the smallest run to the largest, on the side where that is more. */
static inline uint64_t finding_spread(const Finding *finding)
{
    return MAX(finding->base.max - finding->base.min, finding->new.max - finding->new.min);
}
