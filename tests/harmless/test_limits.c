/* The supervisor inherits the user's limits. It lives within them, or refuses to start. */
#include "tests/tracer/expect.h"

#include <signal.h>
#include <unistd.h>

#define MANY_STACKS fixture("../harmless/many_stacks")
#define under(limit, ...) run("sh", "-c", "ulimit $0 && exec \"$@\"", limit, __VA_ARGS__)

static void assert_ran_or_refused(const char *option, int value)
{
    unlink(scratch_path("p.json"));
    Result result = under(text_of("%s %d", option, value), RECORD, MANY_STACKS, "3");
    if (result.code == 125) {
        assert_contains(result.err, text_of("ulimit %s", option));
        cr_assert_str_empty(result.out);
        return;
    }
    cr_assert_eq(result.code, 7, "ulimit %s %d: %s", option, value, result.err);
    assert_contains(report("--format", "folded", "--metric", "mapped"), "[main stack]");
}

Test(limits, on_memory)
{
    skip_if_sanitized();
    for (int kib = 20000; kib <= 100000; kib += 8000)
        assert_ran_or_refused("-v", kib);
    for (int kib = 4000; kib <= 40000; kib += 4000)
        assert_ran_or_refused("-d", kib);
    assert_equal(under("-d 24000", RECORD, MANY_STACKS, "3").code, 7);
}

Test(limits, on_descriptors)
{
    for (int count = 8; count <= 26; count += 2)
        assert_ran_or_refused("-n", count);
}

Test(limits, on_file_size)
{
    assert_ran_or_refused("-f", 0);
    assert_ran_or_refused("-f", 2000);
}

Test(limits, too_many_stacks_for_the_memory_cost_only_stacks)
{
    skip_if_sanitized();
    assert_equal(under("-d 24000", RECORD, "--depth", "200", MANY_STACKS, "5000").code, 7);
    assert_equal(json_int_at(report_json("--at", "exit"), "exit.code"), 7);
    assert_contains(report("--view", "tree"), "too little memory for all call stacks");
}

Test(limits, running_out_of_memory_ends_only_the_recording)
{
    skip_if_sanitized();
    Result result = under("-d 20000", RECORD, fixture("../harmless/many_mappings"));
    assert_equal(result.code, 7);
    assert_contains(result.err, "ulimit -d");
    assert_contains(report("--view", "tree"), "the program went on");
}

/* As if a library had asked for a large block. */
Test(limits, so_does_a_failure_without_warning)
{
    skip_if_sanitized();
    Child server = child_start("sh", "-c", "ulimit -v 4000000 && exec \"$@\"", "sh", RECORD,
                               fixture("server"));
    child_line(server.out);
    int tracing_thread = (int)status_number(server.pid, "TracerPid");
    cr_assert(tgkill((int)status_number(tracing_thread, "Tgid"), tracing_thread, SIGSEGV) == 0);
    assert_contains(child_line(server.err), "ran out of memory");
    cr_assert_str_eq(child_ask(&server, 'm'), "done");
    output_of(child_finish(&server));
    assert_contains(report("--view", "tree"), "the program went on");
}

/* Each child gets the whole allowance, but the supervisor works for them all. It goes on until it
 * is no longer traced. */
Test(limits, running_out_of_cpu_time_ends_only_the_recording)
{
    const char *script = "until grep -q 'TracerPid:.0$' /proc/self/status; do $0 2000; done; $0 5";
    Result result = under("-t 2", RECORD, "sh", "-c", script, MANY_STACKS);
    assert_equal(result.code, 7);
    assert_contains(result.err, "about to exceed 'ulimit -t'");
    assert_contains(report("--view", "tree"), "the program went on");
}

Test(limits, a_run_within_its_cpu_time_is_recorded_whole)
{
    check_expectations(output_of(under("-t 600", RECORD, fixture("children"))));
}

Test(limits, a_mark_socket_that_cannot_be_bound_is_reported)
{
    Result result = run(fixture("../harmless/refusing"), "bind", RECORD, "true");
    output_of(result);
    assert_contains(result.err, "'pagetrace mark' will not work");
}
