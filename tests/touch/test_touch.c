#include "tests/support/child.h"

#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

#define POOL (TESTS_BUILD_DIR "/touch/pool")
#define CONFINED (TESTS_BUILD_DIR "/touch/confined")
#define RECORD PAGETRACE_PATH, "--touch", "-o", "p.json"

/* The pages of code and stack that a toucher faults in on its way. */
#define STRAY_BYTES (16LL * getpagesize())

static void need_perf_events(void)
{
    struct perf_event_attr event = {
        .type = PERF_TYPE_SOFTWARE, .size = sizeof event, .exclude_kernel = true};
    int fd = (int)syscall(SYS_perf_event_open, &event, 0, -1, -1, 0);
    if (fd < 0)
        cr_skip_test("perf events are refused here");
    close(fd);
}

TestSuite(touch, .init = need_perf_events);

static const char *read_folded(void)
{
    return output_of(pagetrace("report", "--format=folded", "p.json"));
}

static json_t *read_report(void)
{
    return json_of(output_of(pagetrace("report", "--format=json", "p.json")));
}

/* The pool paces itself, so that no sample can be lost. */
static const char *whole(Result result)
{
    if (result.code == 77)
        cr_skip_test("%s", result.out);
    output_of(result);
    assert_equal(json_int_at(read_report(), "touch.lost"), 0);
    return read_folded();
}
#define record(...) whole(run(__VA_ARGS__))

static const char *fill(const char *way, const char *number)
{
    return record(RECORD, POOL, way, number);
}

static void assert_estimates(const char *folded, uint64_t alpha, uint64_t beta, uint64_t slack)
{
    assert_near(folded_bytes(folded, "alpha"), alpha, slack);
    assert_near(folded_bytes(folded, "beta"), beta, slack);
}

static void assert_shares(const char *folded, uint64_t alpha, uint64_t beta)
{
    assert_estimates(folded, alpha, beta, STRAY_BYTES);
}

Test(touch, runs_go_to_their_touchers_and_the_total_stays)
{
    output_of(pagetrace("-o", "p.json", POOL, "runs"));
    int64_t by_mapping = json_int_at(read_report(), "peak.anon");
    const char *folded = fill("runs", "0");
    assert_shares(folded, 48 * MIB, 32 * MIB);
    assert_near(folded_bytes(folded, "main;runs;gamma_;fill "), 16 * MIB, STRAY_BYTES);
    json_t *report = read_report();
    assert_near(json_int_at(report, "peak.anon"), by_mapping, STRAY_BYTES);
    assert_equal(folded_bytes(folded, ""), json_int_at(report, "peak.resident"));
    assert_near(json_int_at(report, "touch.samples"), 96 * MIB / getpagesize(), 200);
}

Test(touch, runs_are_told_apart_far_from_the_fault)
{
    assert_estimates(fill("far-runs", "0"), 48 * MIB, 32 * MIB, MIB);
}

Test(touch, no_stride_misleads_it)
{
    const int strides[] = {2, 16, 17};
    for (size_t i = 0; i < G_N_ELEMENTS(strides); i++) {
        uint64_t alpha = 96 * MIB / strides[i];
        assert_shares(fill("interleaved", text_of("%d", strides[i])), alpha, 96 * MIB - alpha);
    }
}

/* These are estimates from thousands of samples. An even share has twice the standard error of a
 * small one; each slack is about five of them. */
Test(touch, no_stride_biases_an_estimate)
{
    const struct {
        int stride;
        uint64_t slack;
    } cases[] = {{2, 12 * MIB}, {16, 6 * MIB}, {17, 6 * MIB}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        const char *folded = fill("far-interleaved", text_of("%d", cases[i].stride));
        assert_near(folded_bytes(folded, "far_alpha"), 384 * MIB / cases[i].stride, cases[i].slack);
        assert_near(folded_bytes(folded, "main;far_interleaved;far_"), 384 * MIB, STRAY_BYTES);
    }
}

Test(touch, scattered_pages)
{
    assert_shares(fill("scattered", "0"), 32 * MIB, 64 * MIB);
}

Test(touch, threads)
{
    assert_shares(fill("threads", "8"), 24 * MIB, 72 * MIB);
}

Test(touch, an_ordinary_user_with_few_descriptors_and_two_thousand_threads)
{
    const char *limit =
        text_of("ulimit -n %ld && exec \"$@\"", 64 + 16 * sysconf(_SC_NPROCESSORS_CONF));
    record(CONFINED, "ordinary", "sh", "-c", limit, "sh", RECORD, POOL, "threads", "2000");
    /* The peak can come before the last threads have run. */
    assert_shares(output_of(pagetrace("report", "--format=folded", "--at=exit", "p.json")),
                  24 * MIB, 72 * MIB);
}

Test(touch, a_second_touch_after_madvise)
{
    assert_shares(fill("again", "0"), 32 * MIB, 64 * MIB);
}

Test(touch, the_writer_owns_a_page_that_was_read_first)
{
    assert_shares(fill("read-first", "0"), 32 * MIB, 0);
}

Test(touch, labels_move_with_mremap)
{
    assert_shares(fill("moved", "0"), 32 * MIB, 16 * MIB);
}

Test(touch, a_copy_after_fork_goes_to_its_writer)
{
    assert_shares(fill("copied", "0"), 64 * MIB, 16 * MIB);
}

Test(touch, a_write_after_the_child_has_gone_changes_nothing)
{
    assert_shares(fill("outlived", "0"), 32 * MIB, 16 * MIB);
}

Test(touch, a_program_that_a_shell_starts)
{
    record(RECORD, "sh", "-c", "\"$0\" runs; true", POOL);
    assert_shares(read_folded(), 48 * MIB, 32 * MIB);
}

Test(touch, huge_pages_are_charged_whole)
{
    assert_shares(fill("huge", "0"), 20 * MIB, 40 * MIB);
}

Test(touch, fault_around_is_charged_whole)
{
    assert_near(folded_bytes(fill("file", "0"), "main;file;look "), 32 * MIB, STRAY_BYTES);
}

Test(touch, shared_memory)
{
    assert_shares(fill("shared", "4"), 24 * MIB, 72 * MIB);
}

Test(touch, malloc_is_shown_by_its_caller)
{
    assert_near(folded_bytes(fill("malloc", "0"), "main;small_blocks "), 32 * MIB, STRAY_BYTES);
}

Test(touch, paused)
{
    assert_near(folded_bytes(fill("paused", "0"), "[paused] "), 8 * MIB, STRAY_BYTES);
}

Test(touch, pages_without_a_fault_are_marked_at_any_depth)
{
    record(RECORD, "--depth=1", POOL, "populated");
    assert_near(folded_bytes(read_folded(), "[by mapping];map_pool "), 32 * MIB, STRAY_BYTES);
    assert_lacks(read_folded(), "[by mapping];[");
}

Test(touch, ignore_fn_holds_for_touchers_and_for_mappings)
{
    record(RECORD, "--ignore-fn=populated", POOL, "populated");
    int64_t rest = json_int_at(read_report(), "peak.anon");
    assert_near(rest, 0, 64LL * getpagesize()); /* the C library's own */
    record(RECORD, "--ignore-fn=far_beta", POOL, "far-runs");
    assert_near(json_int_at(read_report(), "peak.anon"), 64 * MIB + rest, MIB);
}

Test(touch, reports_say_so_and_compare_does_not_mix)
{
    assert_contains(run(RECORD, POOL, "read-first").err, "first touch");
    assert_contains(output_of(pagetrace("report", "p.json")), "first touch");
    output_of(pagetrace("-o", "base.json", POOL, "read-first"));
    assert_equal(pagetrace("compare", "base.json", "p.json").code, 2);
}

/* Returns how many bytes had no sample. A few of the lost faults are not the pool's. */
static uint64_t check_losses(Result result)
{
    output_of(result);
    const char *folded = read_folded();
    uint64_t lost = json_int_at(read_report(), "touch.lost") * getpagesize();
    uint64_t unsampled = folded_bytes(folded, "[by mapping];main;map_pool ");
    assert_equal(folded_bytes(folded, "alpha") + unsampled, 96 * MIB);
    assert_near(unsampled, lost, STRAY_BYTES);
    assert_equal(strstr(result.err, "samples were lost") != NULL, lost > 0);
    return lost;
}

Test(touch, at_full_speed_every_page_is_sampled_or_counted_as_lost)
{
    check_losses(run(RECORD, POOL, "unpaced"));
}

/* The supervisor cannot empty the rings while it is stopped. */
Test(touch, lost_samples_are_counted_and_their_pages_kept)
{
    cr_assert_gt(check_losses(run(RECORD, POOL, "unattended")), 0);
}

/* A mark is answered once pagetrace has attached, and has emptied its buffers. */
Test(touch, attaching_gives_stacks_for_growth)
{
    Child pool = child_start(POOL, "on-request");
    child_line(pool.out);
    const char *pid = text_of("%d", pool.pid);
    uint64_t before = status_number(pool.pid, "RssAnon") * KIB;
    Child tracer = child_start(RECORD, "--pid", pid);
    await_condition(pagetrace("mark", pid, "attached").code == 0);
    child_ask(&pool, '.');
    output_of(pagetrace("mark", pid, "grown"));
    child_ask(&pool, '.');
    output_of(child_finish(&pool));
    assert_shares(whole(child_finish(&tracer)), MIB / 2, 2 * MIB + 3 * MIB / 2);
    const char *anon = output_of(pagetrace("report", "--format=folded", "--metric=anon", "p.json"));
    assert_near(folded_bytes(anon, "[before attach] "), before, STRAY_BYTES);
}

Test(touch_refused, it_fails_before_the_program_starts)
{
    Result result = run(CONFINED, "no-perf", RECORD, "echo", "started");
    assert_equal(result.code, 125);
    assert_contains(result.err, "seccomp");
    assert_contains(result.err, "kernel.perf_event_paranoid");
    cr_assert_str_empty(result.out);
    cr_assert_not(g_file_test(scratch_path("p.json"), G_FILE_TEST_EXISTS));
}

/* The setting is only imitated, by a file mounted over it in a namespace of the test's own. */
static const char *advice_at_level(const char *level)
{
    if (run("unshare", "-m", "true").code)
        cr_skip_test("namespaces need root here");
    const char *script = "mount --bind \"$0\" /proc/sys/kernel/perf_event_paranoid && exec \"$@\"";
    return run("unshare", "-m", "sh", "-c", script, scratch_write("level", level), CONFINED,
               "no-perf", RECORD, "true")
        .err;
}

Test(touch_refused, a_container_is_told_the_capability_that_will_do)
{
    assert_contains(advice_at_level("2\n"), "--cap-add=PERFMON");
    assert_contains(advice_at_level("3\n"), "--cap-add=SYS_ADMIN");
    assert_lacks(advice_at_level("4\n"), "PERFMON");
}
