/* The options of a recording, and what it refuses. */
#include "tests/tracer/expect.h"

#include <linux/perf_event.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

Test(options, bad_input_is_refused_before_the_program_starts)
{
    const struct {
        const char *option, *cause;
    } cases[] = {
        {"--bogus", "unknown option"},
        {"--depth=0", "1 to 200"},
        {"--max-snapshots=9", "10 to 1000"},
        {"--threshold=101", "0 to 100"},
        {"--time-unit=years", "ms, B, i"},
        {"--save-every=soon", "not a duration"},
        {"--stacks=maybe", "no, yes"},
        {"--duration=1s", "need --pid"},
        {"--output=missing/p.json", "missing"},
        {"--output=.", "directory"},
        {"--output=%q{PAGETRACE_UNSET}", "PAGETRACE_UNSET"},
        {"--massif-out-file=%z", "%p"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        Result result = pagetrace(cases[i].option, "echo", "ran");
        assert_equal(result.code, 125);
        assert_contains(result.err, cases[i].cause);
        cr_assert_str_empty(result.out);
    }
}

Test(options, programs_that_cannot_run)
{
    scratch_write("p.json", "earlier");
    assert_equal(record("pagetrace-no-such-program").code, 127);
    assert_equal(record(scratch_write("plain", "")).code, 126);
    assert_equal(record("/").code, 126);
    scratch_write("script", "#!/no/such/interpreter\n");
    output_of(run("chmod", "+x", "script"));
    Result result = record("./script");
    assert_equal(result.code, 127);
    assert_contains(result.err, "interpreter");
    cr_assert_str_eq(scratch_read("p.json"), "earlier");
}

Test(options, help_opens_with_an_example)
{
    cr_assert(g_str_has_prefix(output_of(pagetrace("--help")), "Example:"));
    assert_contains(output_of(pagetrace("--version")), PAGETRACE_VERSION);
}

Test(options, output_names_are_expanded)
{
    g_setenv("RANK", "secret-7", true);
    const char *pid = output_of(pagetrace("-o", "%q{RANK}.%p.%%", "sh", "-c", "printf $$; cd /"));
    assert_lacks(scratch_read(text_of("secret-7.%s.%%", pid)), "secret-7");
    json_t *piped = json_of(output_of(pagetrace("-o", "/dev/stdout", "true")));
    assert_equal(json_int_at(piped, "version"), 1);
}

Test(options, the_summary_names_the_owner)
{
    Result result = pagetrace(fixture("wrappers"));
    g_auto(GStrv) lines = g_strsplit(result.err, "\n", -1);
    assert_contains(lines[0], "wrappers exited 0");
    assert_contains(lines[2], "scratch");
    cr_assert(g_strv_length(lines) <= 24);
}

Test(options, depth_counts_below_allocation_functions)
{
    output_of(record("--alloc-fn", "wrap*", "--depth", "1", fixture("wrappers")));
    assert_contains(text_of("\n%s", report("--format", "folded")), "\nscratch 41943040\n");
}

Test(options, ignored_memory_is_in_no_peak)
{
    Result result = pagetrace("-o", "p.json", "--ignore-fn", "scr?tch", fixture("wrappers"));
    assert_contains(result.err, "40.0 MiB");
    const char *metrics[] = {"mapped", "committed", "resident", "anon"};
    for (size_t i = 0; i < G_N_ELEMENTS(metrics); i++) {
        assert_equal(bytes_of(metrics[i], "peak", "results"), 6 * MIB);
        assert_equal(bytes_of(metrics[i], "peak", "scratch"), 0);
    }
}

static unsigned count_of(const char *text, const char *part)
{
    unsigned count = 0;
    for (; (text = strstr(text, part)); text++)
        count++;
    return count;
}

Test(options, snapshots_follow_massifs_options)
{
    output_of(record("--pages-as-heap=yes", "--time-unit=B", "--max-snapshots=20",
                     "--detailed-freq=1", "--massif-out-file=m.out", fixture("wrappers")));
    const char *massif = scratch_read("m.out");
    assert_contains(massif, "time_unit: B");
    assert_near(count_of(massif, "snapshot="), 15, 5);
    assert_equal(count_of(massif, "heap_tree=peak"), 1);
    cr_assert(strtoull(g_strrstr(massif, "time=") + 5, NULL, 10) > 2 * 46 * MIB);
}

Test(options, ms_print_reads_a_recordings_massif_file)
{
    skip_without("ms_print");
    output_of(record("--massif-out-file=m.out", fixture("wrappers")));
    assert_contains(output_of(run("ms_print", "m.out")), "scratch");
}

/* Virtual machines often have no such counter. */
Test(options, instructions_are_counted_where_the_kernel_can)
{
    struct perf_event_attr event = {.type = PERF_TYPE_HARDWARE,
                                    .size = sizeof event,
                                    .config = PERF_COUNT_HW_INSTRUCTIONS,
                                    .exclude_kernel = true,
                                    .exclude_hv = true};
    bool can = syscall(SYS_perf_event_open, &event, 0, -1, -1, PERF_FLAG_FD_CLOEXEC) >= 0;
    Result result = record("--time-unit=i", "--massif-out-file=m.out", "true");
    assert_equal(result.code, can ? 0 : 125);
    assert_contains(can ? scratch_read("m.out") : result.err,
                    can ? "time_unit: i" : "instruction counter");
}

Test(options, children_can_be_left_out)
{
    output_of(record("--trace-children=no", fixture("children")));
    assert_equal(json_array_size(json_at(report_json("--at", "exit"), "processes")), 1);
    assert_equal(bytes_of("mapped", "peak", "in_child"), 0);
}

Test(options, a_forked_child_is_judged_by_what_it_execs)
{
    output_of(record(fixture("children")));
    json_t *processes = json_at(report_json("--at", "exit"), "processes");
    assert_equal(json_array_size(processes), 5);
    for (int i = 2; i < 5; i++) {
        cr_assert_str_eq(json_string_value(json_at(processes, text_of("%d.command.1", i))),
                         "child");
        assert_near(json_int_at(processes, text_of("%d.peak.anon", i)), 7 * MIB,
                    64LL * getpagesize()); /* the C library's own */
    }
}

Test(options, runs_replace_an_earlier_set)
{
    output_of(pagetrace("--runs", "4", "-o", "runs", "true"));
    scratch_write("runs/notes.txt", "mine");
    Result result = pagetrace("--runs", "2", "-o", "runs", "sh", "-c", "exit 3");
    assert_equal(result.code, 3);
    assert_contains(result.err, "run 2 of 2 exited 3");
    cr_assert_str_eq(run("ls", "runs").out, "notes.txt\nrun-001.json\nrun-002.json\n");
}

Test(options, runs_that_save_twice_can_be_repeated)
{
    for (int i = 0; i < 4; i++)
        output_of(
            pagetrace("--runs", "2", "-o", "runs", "--save-every", "1ms", fixture("wrappers")));
    cr_assert_str_eq(run("ls", "-A", "runs").out, "run-001.json\nrun-002.json\n");
    output_of(pagetrace("check", "--max=anon=1G", "runs"));
}

Test(options, a_periodic_save_outlives_us)
{
    Child server = child_start(RECORD, "--save-every", "10ms", fixture("server"));
    child_line(server.out);
    child_ask(&server, 'm');
    await_condition(folded_bytes(pagetrace("report", "--format", "folded", "p.json").out,
                                 "on_request") == 4 * MIB);
    kill((int)status_number(server.pid, "TracerPid"), SIGKILL);
    await_condition(!status_number(server.pid, "VmSize"));
    assert_equal(child_finish(&server).signal, SIGKILL);
    cr_assert(json_is_null(json_at(report_json("--at", "exit"), "exit")));
}
