#include "profile/record/census.h"
#include "profile/record/recorder.h"
#include "tests/support/run.h"

enum { UNOBSERVED = 9 };

static Scan *scan_of(Ledger *ledger, Mapping mapping, PageRun run, uint64_t anon_pss_bytes)
{
    MemoryMap *map = memory_map_create(ledger);
    memory_map_map(map, &mapping);
    g_autoptr(GArray) runs = g_array_new(false, false, sizeof run);
    g_array_append_val(runs, run);
    Scan *scan = scan_create(map, &(ResidentPages){.runs = runs, .anon_pss_bytes = anon_pss_bytes},
                             &(Fallbacks){.unobserved = UNOBSERVED});
    memory_map_destroy(map);
    return scan;
}

Test(census, shared_pages_count_once)
{
    Recorder *recorder = recorder_create(profile_create(), (Accounting){.max_snapshots = 10});
    g_autoptr(GPtrArray) scans = g_ptr_array_new_with_free_func((GDestroyNotify)scan_destroy);
    Range range = {MIB, 9 * MIB};
    for (uint64_t i = 0; i < 2; i++) {
        Mapping file = {.range = range, .object = 5, .offset = i * 2 * MIB, .map_stack = 1};
        g_ptr_array_add(scans,
                        scan_of(recorder->whole, file, (PageRun){range, 8 * MIB, PAGES_OBJECT}, 0));
        g_ptr_array_add(scans, scan_of(recorder->whole, (Mapping){.range = range, .map_stack = 2},
                                       (PageRun){range, 8 * MIB, PAGES_COW}, 4 * MIB));
    }
    g_auto(Census) census;
    census_of_tree(&census, &recorder->accounting, scans);
    assert_equal(census.bytes[METRIC_RESIDENT], 18 * MIB);
    assert_equal(census.bytes[METRIC_ANON], 8 * MIB);
    assert_equal(tree_bytes(census.trees[METRIC_RESIDENT]), 18 * MIB);
    recorder_destroy(recorder);
}

Test(census, pages_outside_the_model_are_listed)
{
    Recorder *recorder = recorder_create(profile_create(), (Accounting){.max_snapshots = 10});
    Scan *scan = scan_of(recorder->whole, (Mapping){.range = {MIB, 2 * MIB}, .map_stack = 1},
                         (PageRun){{0, 3 * MIB}, 1000, PAGES_PRIVATE}, 0);
    g_auto(Census) census;
    census_of_process(&census, &recorder->accounting, scan);
    assert_equal(census.bytes[METRIC_ANON], 1000);
    const GArray *tree = census.trees[METRIC_ANON];
    for (unsigned i = 0; i < tree->len; i++) {
        Share share = g_array_index(tree, Share, i);
        assert_equal(share.bytes, share.stack == UNOBSERVED ? 667 : 333);
    }
    scan_destroy(scan);
    recorder_destroy(recorder);
}
