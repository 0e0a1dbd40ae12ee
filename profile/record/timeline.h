/* Snapshots of a run of any length, in bounded space.
 *
 * At first every event gives a snapshot. When the table is full, the half that span the least time
 * are dropped, and the smallest gap that is left becomes the pace from then on. Enough resident
 * trees are spared to cover the run. */
#pragma once

#include "profile/data/profile.h"

typedef struct {
    GArray *snapshots; /* Snapshot */
    unsigned capacity;
    uint64_t pace; /* the least time between two snapshots */
    uint64_t taken;
} Timeline;

void timeline_init(Timeline *timeline, unsigned capacity);
void timeline_deinit(Timeline *timeline);

bool timeline_is_due(const Timeline *timeline, uint64_t time);
/* Takes over the snapshot's trees. */
void timeline_add(Timeline *timeline, const Snapshot *snapshot);

/* Drops snapshots, never the first or the last, until `count` are left. */
void snapshots_cull(GArray *snapshots, unsigned count);
/* Appends a copy that holds its own references to the trees. */
void snapshots_append_copy(GArray *snapshots, const Snapshot *snapshot);
