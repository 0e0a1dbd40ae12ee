#include "profile/record/timeline.h"

enum { TREE_STRETCHES = 12 };

void snapshots_append_copy(GArray *snapshots, const Snapshot *snapshot)
{
    for (Metric metric = 0; metric < METRIC_COUNT; metric++) {
        if (snapshot->trees[metric])
            g_array_ref(snapshot->trees[metric]);
    }
    g_array_append_vals(snapshots, snapshot, 1);
}

static uint64_t time_of(const GArray *snapshots, unsigned index)
{
    return g_array_index(snapshots, Snapshot, index).totals.time;
}

static bool has_resident_tree(const GArray *snapshots, unsigned index)
{
    return g_array_index(snapshots, Snapshot, index).trees[METRIC_RESIDENT];
}

static uint64_t wall_time_of(const GArray *snapshots, unsigned index)
{
    return g_array_index(snapshots, Snapshot, index).totals.time_us;
}

/* Whether too long a stretch of the run would have no resident tree without this one. */
static bool is_needed_tree(const GArray *snapshots, unsigned index)
{
    if (!has_resident_tree(snapshots, index))
        return false;
    unsigned before = index - 1, after = index + 1, last = snapshots->len - 1;
    while (before > 0 && !has_resident_tree(snapshots, before))
        before--;
    while (after < last && !has_resident_tree(snapshots, after))
        after++;
    return wall_time_of(snapshots, after) - wall_time_of(snapshots, before) >
           wall_time_of(snapshots, last) / TREE_STRETCHES;
}

/* 0 when all are spared. */
static unsigned find_narrowest(const GArray *snapshots, bool spare_trees)
{
    unsigned narrowest = 0;
    uint64_t least = UINT64_MAX;
    for (unsigned i = 1; i + 1 < snapshots->len; i++) {
        uint64_t span = time_of(snapshots, i + 1) - time_of(snapshots, i - 1);
        if (span < least && !(spare_trees && is_needed_tree(snapshots, i))) {
            least = span;
            narrowest = i;
        }
    }
    return narrowest;
}

void snapshots_cull(GArray *snapshots, unsigned count)
{
    while (snapshots->len > MAX(count, 2))
        g_array_remove_index(snapshots,
                             find_narrowest(snapshots, true) ?: find_narrowest(snapshots, false));
}

void timeline_init(Timeline *timeline, unsigned capacity)
{
    *timeline = (Timeline){.snapshots = snapshots_create(), .capacity = capacity};
}

void timeline_deinit(Timeline *timeline)
{
    g_array_unref(timeline->snapshots);
}

bool timeline_is_due(const Timeline *timeline, uint64_t time)
{
    unsigned count = timeline->snapshots->len;
    return count == 0 || time - time_of(timeline->snapshots, count - 1) >= timeline->pace;
}

void timeline_add(Timeline *timeline, const Snapshot *snapshot)
{
    GArray *snapshots = timeline->snapshots;
    g_array_append_vals(snapshots, snapshot, 1);
    timeline->taken++;
    if (snapshots->len < timeline->capacity)
        return;
    snapshots_cull(snapshots, timeline->capacity / 2);
    uint64_t least = UINT64_MAX;
    for (unsigned i = 1; i < snapshots->len; i++)
        least = MIN(least, time_of(snapshots, i) - time_of(snapshots, i - 1));
    timeline->pace = MAX(least, timeline->pace + 1);
}
