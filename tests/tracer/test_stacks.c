/* --stacks, against what the fixture measures itself. */
#include "tests/tracer/expect.h"

#include <signal.h>
#include <unistd.h>

static json_t *thread_named(json_t *threads, const char *name)
{
    size_t i;
    json_t *thread;
    json_array_foreach (threads, i, thread) {
        if (g_str_equal(json_string_value(json_at(thread, "name")), name))
            return thread;
    }
    cr_assert_fail("no thread is named %s", name);
    return NULL;
}

static void check_depths(Result result)
{
    g_auto(GStrv) lines = g_strsplit(output_or_skip(result), "\n", -1);
    json_t *threads = json_at(report_json("--view", "threads"), "processes.0.threads");
    assert_equal(json_array_size(threads), g_strv_length(lines));
    for (char **line = lines; **line; line++) {
        g_auto(GStrv) words = g_strsplit(*line, " ", 3);
        json_t *thread = thread_named(threads, words[0]);
        assert_near(json_int_at(thread, "stack_size"), strtoll(words[1], NULL, 10), getpagesize());
        assert_near(json_int_at(thread, "stack_used"), strtoll(words[2], NULL, 10), getpagesize());
    }
    assert_near(json_int_at(threads, "0.stack_used"), 2 * MIB + 32 * KIB, 32 * KIB);
    assert_equal(json_int_at(threads, "0.altstack_size"), 128 * KIB);
    assert_near(json_int_at(threads, "0.altstack_used"), 48 * KIB, 8 * KIB);
    const char *view = report("--view", "threads");
    assert_contains(view, "worker");
    assert_contains(view, "spawn");
}

static const char *const ways[] = {"plain", "sparse", "huge", "painted"};

Test(stacks, on_glibc)
{
    for (size_t i = 0; i < G_N_ELEMENTS(ways); i++)
        check_depths(record("--stacks", fixture("stack_depths"), ways[i]));
}

Test(stacks, on_glibc_without_clone3)
{
    check_depths(run(fixture("launcher"), "container", RECORD, "--stacks", fixture("stack_depths"),
                     "painted"));
}

Test(stacks, on_musl)
{
    const char *program = build_fixture("stack_depths", "musl-gcc", "-static");
    for (size_t i = 0; i < G_N_ELEMENTS(ways); i++)
        check_depths(record("--stacks", program, ways[i]));
}

Test(stacks, in_locked_memory)
{
    const char *musl = build_fixture("stack_depths", "musl-gcc", "-static");
    check_depths(record("--stacks", fixture("stack_depths"), "locked"));
    check_depths(record("--stacks", musl, "locked"));
}

Test(stacks, massif_counts_them_once)
{
    output_of(record("--stacks", "--massif-out-file=m.out", fixture("stack_depths"), "plain"));
    const char *massif = scratch_read("m.out");
    const char *last = g_strrstr(massif, "mem_heap_B=") + strlen("mem_heap_B=");
    uint64_t stacks =
        strtoull(g_strrstr(massif, "mem_stacks_B=") + strlen("mem_stacks_B="), NULL, 10);
    assert_near(stacks, 2 * MIB + 32 * KIB, 32 * KIB);
    assert_equal(strtoull(last, NULL, 10) + stacks, bytes_of("mapped", "exit", ""));
}

Test(stacks, an_overflow_is_named)
{
    Result results[] = {pagetrace("--stacks", fixture("overflow"), "lexer"),
                        pagetrace(fixture("overflow"), "lexer"),
                        pagetrace("--stacks", fixture("overflow"))};
    for (size_t i = 0; i < G_N_ELEMENTS(results); i++) {
        assert_equal(results[i].signal, SIGSEGV);
        assert_contains(results[i].err, "overflow");
        assert_contains(results[i].err, i < 2 ? "'lexer'" : "'main'");
        assert_contains(results[i].err, "descend");
    }
}

Test(stacks, another_crash_is_no_overflow)
{
    Result result = pagetrace("--stacks", "sh", "-c", "ulimit -c 0; kill -SEGV $$");
    assert_equal(result.signal, SIGSEGV);
    assert_lacks(result.err, "overflow");
}

static void check_guarded_stacks(void)
{
    json_t *threads = json_at(report_json("--view", "threads"), "processes.0.threads");
    assert_equal(json_int_at(thread_named(threads, "lower"), "stack_size"), MIB);
    assert_equal(json_int_at(thread_named(threads, "lower"), "stack_used"), 300 * KIB);
    assert_equal(json_int_at(thread_named(threads, "upper"), "stack_size"), MIB);
    assert_equal(json_int_at(thread_named(threads, "upper"), "stack_used"), 100 * KIB);
}

Test(stacks, a_guard_region_is_not_part_of_the_size)
{
    output_or_skip(record("--stacks", fixture("guarded_stacks")));
    check_guarded_stacks();
    output_of(run(fixture("launcher"), "container", RECORD, "--stacks", fixture("guarded_stacks")));
    check_guarded_stacks();
}

Test(stacks, guard_regions_divide_the_stacks_of_a_running_process)
{
    output_or_skip(run(fixture("guarded_stacks")));
    Child child = child_start(fixture("guarded_stacks"));
    child_line(child.out);
    child_line(child.out);
    Child tracer = child_start(RECORD, "--stacks", "--pid", text_of("%d", child.pid));
    await_condition(pagetrace("mark", text_of("%d", child.pid), "attached").code == 0);
    output_of(child_finish(&child));
    output_of(child_finish(&tracer));
    check_guarded_stacks();
}

Test(stacks, an_overflow_into_a_guard_region_is_named)
{
    output_or_skip(run(fixture("guarded_stacks")));
    Result results[] = {pagetrace(fixture("guarded_stacks"), "64"),
                        pagetrace(fixture("guarded_stacks"), "50000"),
                        pagetrace("--stacks", fixture("guarded_stacks"), "64")};
    for (size_t i = 0; i < G_N_ELEMENTS(results); i++) {
        assert_equal(results[i].signal, SIGSEGV);
        assert_contains(results[i].err, "overflow");
        assert_contains(results[i].err, "'upper'");
        assert_contains(results[i].err, "descend");
    }
}
