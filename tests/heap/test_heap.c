#include "tests/tracer/expect.h"

#include <signal.h>
#include <unistd.h>

#define BUILT(name) (TESTS_BUILD_DIR "/heap/" name)
#define SOURCE(name) (SOURCE_DIR "/tests/heap/fixtures/" name)
#define FLAGS                                                                                      \
    "-O1", "-g", "-w", "-fno-builtin", "-fno-optimize-sibling-calls", "-D_GNU_SOURCE", "-I",       \
        SOURCE_DIR
#define compile(compiler, ...)                                                                     \
    (skip_without(compiler), output_of(run(compiler, FLAGS, __VA_ARGS__)))

static const char *folded_heap(const char *file)
{
    return output_of(pagetrace("report", "--format", "folded", "--metric", "heap", file));
}

static int64_t allocation_count(void)
{
    json_t *site, *sites = json_at(report_json("--view", "sites", "--metric", "heap"), "sites");
    size_t index;
    int64_t count = 0;
    json_array_foreach (sites, index, site)
        count += json_int_at(site, "acquisitions");
    return count;
}

static int64_t number_after(const char *text, const char *key)
{
    assert_contains(text, key);
    return strtoll(g_strrstr(text, key) + strlen(key), NULL, 10);
}

Test(heap, every_c_function_is_counted_and_failures_are_not)
{
    check("--heap", BUILT("c_forms"));
    assert_equal(allocation_count(), 12);
}

Test(heap, new_and_delete_are_counted_once_also_in_a_plugin)
{
    check("--heap", BUILT("new_forms"));
    int64_t count = allocation_count();
    check("--heap", BUILT("host"), BUILT("libnew_forms.so"));
    check("--heap", BUILT("new_forms"), "without failures");
    cr_assert(allocation_count() < count, "the exception is a block too");
}

Test(heap, blocks_are_counted_once_over_other_allocators)
{
    const char *const allocators[] = {"LD_PRELOAD=libjemalloc.so.2", "LD_PRELOAD=libmimalloc.so"};
    for (size_t i = 0; i < G_N_ELEMENTS(allocators); i++) {
        if (*run("env", allocators[i], "true").err)
            cr_skip_test("%s is not installed", allocators[i]);
        check("--heap", "env", allocators[i], BUILT("new_forms"), "without failures");
        check("--heap", "env", allocators[i], BUILT("c_forms"));
        assert_contains(report("--view", "kinds"), strchr(allocators[i], '=') + 1);
    }
}

Test(heap, bytes_per_stack_equal_massifs)
{
    skip_without("valgrind");
    output_of(run("valgrind", "--tool=massif", "--peak-inaccuracy=0", "--threshold=0",
                  "--massif-out-file=theirs", BUILT("c_forms"), "plain"));
    output_of(record("--pages-as-heap=no", "--threshold=0", "--massif-out-file=ours",
                     BUILT("c_forms"), "plain"));
    assert_contains(folded_heap("theirs"), "main;by_realloc 700007\n");
    g_auto(GStrv) lines = g_strsplit(folded_heap("theirs"), "\n", -1);
    for (char **line = lines; *line; line++) {
        if (g_str_has_prefix(*line, "main")) {
            assert_contains(folded_heap("p.json"), text_of("%s\n", *line));
            assert_contains(folded_heap("ours"), text_of("%s\n", *line));
        }
    }
    assert_equal(folded_bytes(folded_heap("p.json"), ""),
                 folded_bytes(folded_heap("theirs"), "main"));
}

/* heaptrack brings in libstdc++, which allocates once. */
Test(heap, allocation_counts_equal_heaptracks)
{
    skip_without("heaptrack");
    const char *theirs =
        output_of(run("sh", "-c", "heaptrack -o theirs \"$0\" 2>&1", BUILT("handover")));
    output_of(record("--heap", BUILT("handover")));
    assert_equal(allocation_count() + 1, number_after(theirs, "\tallocations:"));
}

Test(heap, addresses_reused_across_threads_are_never_confused)
{
    check("--heap", BUILT("handover"));
    check("--heap", BUILT("handover"), "200");
}

Test(heap, children_inherit_blocks_and_exec_needs_no_environment)
{
    check("--heap", BUILT("family"));
    assert_equal(json_int_at(report_json("--view", "processes"), "processes.1.peak.heap"), 5 * MIB);
    output_of(record("--heap", "--trace-children=no", BUILT("family")));
    assert_equal(bytes_of("heap", "peak", "in_child"), 0);
    assert_equal(bytes_of("heap", "exit", "in_parent"), 4 * MIB);
}

Test(heap, plugins_at_one_address_keep_their_own_frames)
{
    output_of(record("--heap", BUILT("host"), BUILT("libfirst.so"), BUILT("libother.so")));
    assert_equal(bytes_of("heap", "exit", "main;plugin_run;in_first"), 1000);
    assert_equal(bytes_of("heap", "exit", "main;plugin_run;in_other"), 1000);
}

Test(heap, calls_at_odd_moments_have_their_stacks)
{
    check("--heap", BUILT("odd_moments"));
}

Test(heap, nothing_is_lost_to_sigkill)
{
    Result result = record("--heap", BUILT("killed"));
    assert_equal(result.signal, SIGKILL);
    check_expectations(result.out);
}

Test(heap, a_daemon_outlives_the_recording)
{
    Child child = child_start(RECORD, "--heap", BUILT("daemon"));
    await_condition(access(scratch_path("p.json"), F_OK) == 0);
    cr_assert_str_eq(child_ask(&child, 'g'), "done");
    output_of(child_finish(&child));
}

Test(heap, marks_phases_scopes_and_pauses_see_every_earlier_block)
{
    check("--heap", BUILT("spans"));
    json_t *spans = json_at(report_json("--view", "phases", "--metric", "heap"), "phases");
    assert_equal(json_int_at(spans, "0.acquired_bytes"), 1000);
    assert_equal(json_int_at(spans, "1.acquired_bytes"), 234);
    assert_equal(json_int_at(spans, "2.acquired_bytes"), 200);
}

Test(heap, ignored_functions_are_left_out)
{
    output_of(record("--heap", "--ignore-fn", "by_realloc", BUILT("c_forms")));
    assert_equal(bytes_of("heap", "peak", "by_realloc"), 0);
    assert_equal(json_int_at(report_json("--metric", "heap"), "ignored.heap"), 700007);
}

Test(heap, custom_allocators_report_under_their_own_name)
{
    check("--heap", BUILT("pool"));
    assert_contains(report("--view", "kinds", "--metric", "heap"), "nodes");
    output_of(record(BUILT("pool")));
    output_of(run(BUILT("pool")));
}

Test(heap, sampling_is_unbiased_and_labelled)
{
    check("--heap-sample", "4K", BUILT("mixture"));
    assert_contains(report("--metric", "heap"), "estimate");
    check("--heap-sample", "1", BUILT("handover"));
}

Test(heap, overhead_fills_massifs_extra_column)
{
    output_of(record("--heap", "--heap-admin=0", "--massif-out-file=bare", BUILT("c_forms")));
    output_of(record("--heap", "--heap-admin=100", "--massif-out-file=more", BUILT("c_forms")));
    assert_equal(number_after(scratch_read("bare"), "mem_heap_B="), 90009);
    int64_t slack = number_after(scratch_read("bare"), "mem_heap_extra_B=");
    cr_assert(slack > 0 && slack < 32);
    assert_equal(number_after(scratch_read("more"), "mem_heap_extra_B="), slack + 100);
    output_of(record("--heap", "--pages-as-heap=yes", "--massif-out-file=pages", BUILT("c_forms")));
    assert_contains(scratch_read("pages"), "page allocation");
}

Test(heap, the_agent_is_left_out_of_the_page_metrics)
{
    const char *const metrics[] = {"mapped", "committed", "anon"};
    uint64_t without[3];
    output_of(record(BUILT("odd_moments")));
    for (int i = 0; i < 3; i++)
        without[i] = bytes_of(metrics[i], "exit", "");
    output_of(record("--heap", BUILT("odd_moments")));
    for (int i = 0; i < 3; i++)
        assert_near(bytes_of(metrics[i], "exit", ""), without[i], 8 * getpagesize());
    assert_lacks(report("--view", "kinds", "--metric", "mapped", "--threshold", "0"),
                 "[pagetrace]");
    assert_lacks(report("--format", "folded", "--metric", "mapped"), "reported");
}

Test(heap, the_program_sees_its_own_environment)
{
    const char *const settings[] = {"A=1", "LD_PRELOAD=libm.so.6", "LD_PRELOAD="};
    for (size_t i = 0; i < G_N_ELEMENTS(settings); i++)
        cr_assert_str_eq(output_of(record("--heap", "env", "-i", settings[i], "B=2", "env")),
                         text_of("%s\nB=2\n", settings[i]));
}

static void check_has_no_heap(const char *reason)
{
    Result result = pagetrace("--heap", "-o", "p.json", "./program");
    output_of(result);
    assert_contains(result.err, text_of("heap is unavailable: program %s", reason));
    assert_contains(result.err, "Peak resident");
    result = record("--heap", "env", "./program");
    output_of(result);
    cr_assert_str_empty(result.err);
    assert_contains(report("--metric", "heap"), text_of("program %s", reason));
    assert_equal(pagetrace("check", "--max", "heap=1G", "p.json").code, 2);
}

Test(heap, a_static_program_is_recorded)
{
    compile("cc", "-static", "-o", "program", SOURCE("c_forms.c"));
    check("--heap", "./program");
}

Test(heap, a_stripped_static_program_has_pages_only)
{
    compile("cc", "-static", "-s", "-o", "program", SOURCE("pool.c"));
    check_has_no_heap("has no allocator that can be found");
}

Test(heap, a_32_bit_program_has_pages_only)
{
    if (run("cc", "-m32", scratch_write("empty.c", "#include <errno.h>\nint main() {}\n")).code)
        cr_skip_test("there is no compiler for 32-bit programs");
    compile("cc", "-m32", "-o", "program", SOURCE("pool.c"));
    check_has_no_heap("is a 32-bit program");
}

Test(heap, a_sanitized_program_has_pages_only)
{
    compile("gcc", "-fsanitize=address", "-o", "program", SOURCE("pool.c"));
    g_setenv("LSAN_OPTIONS", "detect_leaks=0", true);
    check_has_no_heap("runs under a sanitizer");
}

Test(heap, a_program_short_of_address_space_is_left_alone)
{
    output_of(record("--heap", "sh", "-c", "ulimit -v 20000; exec \"$0\"", BUILT("pool")));
    assert_contains(report("--metric", "heap"), "has too low a limit");
}

Test(heap, a_program_of_another_user_is_recorded)
{
    if (getuid() != 0)
        cr_skip_test("only root can change its user");
    Result result = record("--heap", "setpriv", "--reuid=65534", copy_for_anyone(BUILT("pool")));
    output_of(result);
    cr_assert_str_empty(result.err);
    check_expectations(result.out);
}

Test(heap, a_sandbox_that_refuses_madvise_is_recorded)
{
    output_of(record("--heap", BUILT("sandboxed")));
    assert_lacks(report("--metric", "heap"), "partial");
}

Test(heap, musl_programs_are_recorded)
{
    compile("musl-gcc", "-o", "program", SOURCE("c_forms.c"));
    check("--heap", "./program");
}

Test(heap, options_that_contradict_it_are_refused)
{
    assert_contains(pagetrace("--heap=no", "--heap-sample=4K", "true").err, "drop --heap=no");
    assert_contains(pagetrace("--heap", "--agent=no", "true").err, "drop --agent=no");
}
