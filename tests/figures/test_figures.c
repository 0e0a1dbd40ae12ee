/* Figures that the kernel's counters, or the order of stops, would get wrong. */
#include "output/file/profile_file.h"
#include "tests/tracer/expect.h"

#define OWN(name) text_of("%s/figures/%s", TESTS_BUILD_DIR, name)
#define ON_OLD_KERNEL "env", text_of("LD_PRELOAD=%s", OWN("libold_kernel.so"))
#define check_on_old_kernel(...)                                                                   \
    check_expectations(output_or_skip(run(ON_OLD_KERNEL, RECORD, __VA_ARGS__)))

Test(figures, a_non_dumpable_family_shares_its_pages)
{
    const char *writers[] = {"nobody", "parent", "children"}, *methods[] = {"scan", "pagemap"};
    const char *tool = copy_for_anyone(PAGETRACE_PATH);
    const char *program = copy_for_anyone(OWN("secret_family"));
    for (size_t i = 0; i < G_N_ELEMENTS(writers) * G_N_ELEMENTS(methods); i++)
        check_expectations(output_of(run(fixture("launcher"), "user", tool, "-q", "-o", "p.json",
                                         "--residency", methods[i % 2], program, writers[i / 2])));
}

Test(figures, a_non_dumpable_child_keeps_its_calls)
{
    check_expectations(output_of(run(fixture("launcher"), "user", copy_for_anyone(PAGETRACE_PATH),
                                     "-q", "-o", "p.json", copy_for_anyone(OWN("secret_break")))));
}

Test(figures, pages_that_replace_shared_ones_are_seen)
{
    check(OWN("swapped_files"));
}

Test(figures, racing_threads_reach_the_kernels_peak)
{
    for (int i = 0; i < 15; i++)
        check(OWN("racing_mappers"));
}

Test(figures, company_does_not_change_how_repeated_views_count)
{
    check(OWN("repeated_views"), "alone");
    check(OWN("repeated_views"), "idle");
    check(OWN("repeated_views"), "twin");
}

Test(figures, no_truncation_loses_the_peak)
{
    const char *ways[] = {"truncate", "open", "creat", "openat2", "child"};
    for (size_t i = 0; i < G_N_ELEMENTS(ways); i++)
        check(OWN("truncations"), ways[i]);
}

Test(old_kernel, the_huge_zero_page_is_not_resident)
{
    check_on_old_kernel(OWN("zero_pages"));
    check_on_old_kernel(OWN("zero_pages"), "fork");
}

Test(old_kernel, peaks_that_the_counters_hold_back)
{
    check_on_old_kernel(OWN("twin_peaks"), "anon", "14336", "20480", "20480");
    check_on_old_kernel(OWN("twin_peaks"), "anon", "14336", "20480", "64");
    check_on_old_kernel(OWN("twin_peaks"), "anon", "110592", "122880", "1024");
    check_on_old_kernel(OWN("twin_peaks"), "file", "14336", "20480", "64");
    check_on_old_kernel(OWN("truncations"), "open");
    check_on_old_kernel(fixture("sawtooth"));
}

Test(old_kernel, a_trees_peak)
{
    output_of(run(ON_OLD_KERNEL, RECORD, fixture("prefork")));
    assert_near(bytes_of("anon", "peak", "main;"), 104 * MIB, 104 * MIB / 20);
    output_of(run(ON_OLD_KERNEL, RECORD, fixture("copy_on_write")));
    assert_near(bytes_of("anon", "peak", "database"), 96 * MIB, 96 * MIB / 20);
}

static const GArray *load_snapshots(void)
{
    const Profile *profile = profile_file_load(scratch_path("p.json"), NULL);
    cr_assert(profile);
    return profile->history->snapshots;
}

/* From the mark on, the file is all there and nothing else of any size is. */
static void check_readers(Child child)
{
    enum { RUN_US = 2 * G_USEC_PER_SEC, PARTS = 10 };
    child_line(child.out);
    output_of(pagetrace("mark", text_of("%d", child.pid), "steady"));
    fputc('\n', child.in);
    fflush(child.in);
    g_usleep(RUN_US); /* the length of the run is what is promised ten trees */
    output_of(child_finish(&child));
    const GArray *snapshots = load_snapshots();
    uint64_t steady = 0, points = 0, trees = 0;
    for (unsigned i = 0; i < snapshots->len; i++) {
        const Snapshot *snapshot = &g_array_index(snapshots, Snapshot, i);
        uint64_t resident = snapshot->totals.bytes[METRIC_RESIDENT];
        steady = snapshot->label ? resident : steady;
        if (!steady)
            continue;
        cr_assert(llabs((int64_t)(resident - steady)) <= (int64_t)steady / 20,
                  "%zu, not %zu, at %zu us with peaks %u", resident, steady,
                  snapshot->totals.time_us, snapshot->peaks);
        points++;
        trees += snapshot->trees[METRIC_RESIDENT] != NULL;
    }
    cr_assert(trees >= PARTS, "%d trees in %d points", (int)trees, (int)points);
}

Test(timeline, readers_of_one_file_count_it_once)
{
    check_readers(child_start(RECORD, OWN("file_readers")));
}

Test(timeline, readers_of_one_file_on_an_old_kernel)
{
    check_readers(child_start(ON_OLD_KERNEL, RECORD, OWN("file_readers")));
}

Test(timeline, an_idle_run_has_trees_in_any_time_unit)
{
    output_of(record("--time-unit=B", "sh", "-c", "sleep 2; :"));
    const GArray *snapshots = load_snapshots();
    unsigned trees = 0;
    for (unsigned i = 0; i < snapshots->len; i++) {
        const Snapshot *snapshot = &g_array_index(snapshots, Snapshot, i);
        trees += snapshot->trees[METRIC_RESIDENT] && snapshot->totals.time_us > G_USEC_PER_SEC / 10;
    }
    cr_assert(trees >= 10, "%u trees", trees);
}

Test(timeline, resident_is_never_above_mapped)
{
    output_of(record("--max-snapshots=1000", OWN("large_free")));
    const GArray *snapshots = load_snapshots();
    unsigned falls = 0;
    for (unsigned i = 1; i < snapshots->len; i++) {
        const uint64_t *bytes = g_array_index(snapshots, Snapshot, i).totals.bytes;
        const uint64_t *before = g_array_index(snapshots, Snapshot, i - 1).totals.bytes;
        cr_assert(bytes[METRIC_RESIDENT] <= bytes[METRIC_MAPPED]);
        falls += bytes[METRIC_MAPPED] + 32 * MIB < before[METRIC_MAPPED];
    }
    assert_equal(falls, 4);
}
