/* One side of a comparison: the runs of one program, and what they measured. */
#pragma once

#include "profile/query/selection.h"

/* What can be gated: each Metric, and the deepest thread stack. */
enum { QUANTITY_STACK = METRIC_COUNT, QUANTITY_COUNT };
typedef unsigned Quantity;
const char *quantity_name(Quantity quantity);

typedef struct {
    char *path;
    Profile *profile;
} Run;

typedef struct {
    char *name;   /* as typed */
    char *label;  /* what followed '@'; else NULL */
    GArray *runs; /* Run; at least one once loaded */
} RunSet;

RunSet *run_set_create(const char *name);
void run_set_destroy(RunSet *set);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RunSet, run_set_destroy)

static inline Run *run_set_at(const RunSet *set, unsigned index)
{
    return &g_array_index(set->runs, Run, index);
}

/* Whether both are the same files, which may be taken at two moments. */
static inline bool run_sets_are_one(const RunSet *a, const RunSet *b)
{
    return a->runs->len == b->runs->len &&
           g_str_equal(run_set_at(a, 0)->path, run_set_at(b, 0)->path);
}

/* Which figure to take from a run. */
typedef struct {
    bool at_exit;          /* else at the peak; a set's label overrides both */
    bool largest;          /* of the largest process; else of the whole tree */
    const char *process;   /* not NULL: of the largest process of this name */
    bool without_overhead; /* heap alone, without what a Massif file counts beside it */
    char **alloc_fns;
    unsigned depth;
} Reading;

/* NULL if no process has the name. A NULL name matches any. */
const Process *run_largest_process(const Run *run, Metric metric, const char *name);
Selection *run_select(const RunSet *set, const Run *run, const Reading *reading, Metric metric,
                      GError **error);

/* One quantity over all of a side's runs. */
typedef struct {
    unsigned runs; /* 0: unavailable */
    uint64_t min, median, max;
    const Run *median_run, *max_run;
    bool is_estimate;
} Figures;

/* Fails, naming the run, if any run lacks the figure. */
bool run_set_measure(const RunSet *set, const Reading *reading, Quantity quantity, Figures *figures,
                     GError **error);
