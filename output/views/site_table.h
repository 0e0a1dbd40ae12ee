/* Calls and bytes by direct caller of the allocation functions. */
#pragma once

#include "profile/query/selection.h"

#include <jansson.h>

typedef struct {
    const Frame *frame; /* NULL for sites under the threshold, folded together */
    uint32_t folded;
    Flow flow;
    uint64_t acquisitions_by_class[SIZE_CLASS_COUNT];
    uint64_t held_bytes, held_blocks;
} Site;

/* Resident and anon change without calls, so they borrow the calls of mapped. */
Metric calls_metric(Metric metric);
/* Of StackActivity. Stacks that mapped nothing lend those metrics their commits. */
GArray *calls_by_stack(const Profile *profile, const History *history, Metric metric);
/* What the calls of a report count, as a remark. */
const char *calls_text(Metric metric);

/* Sites by bytes held, then acquired. One that is under the threshold in those and in calls too is
 * folded into a last entry. */
GArray *site_table_create(const Selection *selection);

/* A new object with the frame's keys, or "folded", and a "label". */
json_t *site_json(const Site *site);
/* Sets the four keys of a flow, and returns `object`. */
json_t *flow_json(json_t *object, Flow flow);
