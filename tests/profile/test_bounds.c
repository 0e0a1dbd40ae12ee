/* What keeps a profile's size from growing with the run. */
#include "profile/record/process_log.h"
#include "profile/record/timeline.h"
#include "tests/support/run.h"

Test(bounds, a_timeline_stays_even_and_slows_down)
{
    Timeline timeline;
    timeline_init(&timeline, 100);
    enum { END = 1000000 };
    for (uint64_t time = 0; time < END; time++) {
        if (timeline_is_due(&timeline, time))
            timeline_add(&timeline, &(Snapshot){.totals.time = time});
    }
    assert_near(timeline.snapshots->len, 75, 25);
    cr_assert(timeline.taken < 2000);
    uint64_t previous = 0;
    for (unsigned i = 0; i < timeline.snapshots->len; i++) {
        uint64_t time = g_array_index(timeline.snapshots, Snapshot, i).totals.time;
        cr_assert(time - previous < END / 20);
        previous = time;
    }
    cr_assert(END - previous < END / 20);
    timeline_deinit(&timeline);
}

Test(bounds, culling_keeps_resident_trees_all_over_the_run)
{
    Timeline timeline;
    timeline_init(&timeline, 100);
    enum { END = 1000000 };
    for (uint64_t time = 0, last_tree = 0; time < END; time++) {
        if (!timeline_is_due(&timeline, time))
            continue;
        Snapshot snapshot = {.totals = {.time = time, .time_us = time}};
        if (time - last_tree > time / 20) {
            snapshot.trees[METRIC_RESIDENT] = tree_create();
            last_tree = time;
        }
        timeline_add(&timeline, &snapshot);
    }
    unsigned tenths = 0;
    for (unsigned i = 0; i < timeline.snapshots->len; i++) {
        const Snapshot *snapshot = &g_array_index(timeline.snapshots, Snapshot, i);
        if (snapshot->trees[METRIC_RESIDENT])
            tenths |= 1U << snapshot->totals.time * 10 / END;
    }
    assert_equal(tenths, (1 << 10) - 1);
    timeline_deinit(&timeline);
}

Test(bounds, a_roster_counts_every_process_and_keeps_the_largest)
{
    enum { COUNT = 25000 };
    ProcessLog log;
    process_log_init(&log);
    for (unsigned i = 0; i < COUNT; i++) {
        Process *process = process_create();
        process->command = g_strsplit(i == 3 ? "rare" : "cc1 -O2", " ", -1);
        process->peak[METRIC_RESIDENT] = i * 7919 % COUNT;
        process->history = history_create();
        process_log_add(&log, process);
    }
    unsigned count = 0, histories = 0;
    for (unsigned i = 0; i < log.ended->len; i++) {
        const Process *process = log.ended->pdata[i];
        count += process->count;
        histories += process->history != NULL;
        cr_assert(process->history || (i != 3 && process->peak[METRIC_RESIDENT] != COUNT - 1));
    }
    assert_equal(count, COUNT);
    cr_assert(log.ended->len < COUNT && histories <= 128);
    process_log_deinit(&log);
}
