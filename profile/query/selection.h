/* The part of a profile that a report or a comparison is about. */
#pragma once

#include "profile/query/trim.h"

typedef struct {
    Metric metric;       /* METRIC_COUNT: the first available of resident, mapped and heap */
    const char *at;      /* "peak" or NULL, "exit", a snapshot's number or a label */
    const char *process; /* a pid, or a name for the largest such process; NULL: the whole tree */
    char **alloc_fns;
    unsigned depth;           /* 0: as recorded */
    double threshold_percent; /* negative: as recorded */
    bool needs_no_history;    /* a process that has none then gets the whole tree's */
    bool needs_no_trimmer;    /* only totals will be read, so Selection.trimmer is NULL */
} Query;
#define QUERY_DEFAULTS ((Query){.metric = METRIC_COUNT, .threshold_percent = -1})

typedef struct {
    const Profile *profile;
    const Process *process; /* NULL for the whole tree */
    const History *history;
    Metric metric;
    const Snapshot *snapshot;
    bool at_peak;       /* the query asked for the peak, which is another moment for each metric */
    const GArray *tree; /* snapshot->trees[metric] */
    double threshold_percent;
    Trimmer *trimmer;
} Selection;

/* Fails, naming what there is instead, when the profile lacks what the query asks for. */
Selection *selection_create(const Profile *profile, const Query *query, GError **error);
void selection_destroy(Selection *selection);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Selection, selection_destroy)

/* Whether `wanted` is the process's pid or name, as in Query.process. */
bool process_matches(const Process *process, const char *wanted);

/* The selected moment for any metric; NULL when the profile has no tree for it there. */
const Snapshot *selection_snapshot(const Selection *selection, Metric metric);
