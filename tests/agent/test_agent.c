/* The agent gives the figures that stops give, and never disturbs the program. */
#include "tests/tracer/expect.h"

#include <signal.h>

#define BUILT(name) (TESTS_BUILD_DIR "/agent/" name)
#define SOURCE(name) (SOURCE_DIR "/tests/agent/fixtures/" name)

static void assert_same_as_stops(const char *program, const char *seed, const char *threads)
{
    const char *const modes[] = {"--agent=no", "--agent=eager", "--agent=yes"}, *seen[3];
    for (size_t i = 0; i < G_N_ELEMENTS(modes); i++) {
        const char *output = output_of(record(modes[i], "--exact-commits", program, seed, threads));
        cr_assert_str_eq(output, i ? "placed\n" : "absent\n");
        seen[i] = text_of("%s%s%s", report("--format", "folded", "--metric", "mapped"),
                          report("--format", "folded", "--metric", "committed"),
                          report("--format", "folded", "--metric", "mapped", "--at", "exit"));
        cr_assert_str_eq(seen[i], seen[0], "%s:\n%s\nwith stops:\n%s", modes[i], seen[i], seen[0]);
    }
}

Test(agent, random_calls_have_the_figures_and_stacks_of_stops)
{
    assert_same_as_stops(BUILT("seeded"), "1", "0");
    assert_same_as_stops(BUILT("seeded"), "2", "3");
}

Test(agent, likewise_in_a_static_program)
{
    skip_without("cc");
    output_of(run("cc", "-O1", "-g", "-w", "-D_GNU_SOURCE", "-I", SOURCE_DIR, "-static", "-o",
                  "program", SOURCE("seeded.c")));
    assert_same_as_stops("./program", "3", "1");
}

Test(agent, likewise_under_musl)
{
    skip_without("musl-gcc");
    output_of(run("musl-gcc", "-O1", "-g", "-w", "-D_GNU_SOURCE", "-I", SOURCE_DIR, "-o", "program",
                  SOURCE("seeded.c")));
    assert_same_as_stops("./program", "4", "1");
}

Test(agent, racing_threads_keep_their_owners)
{
    check("--agent=eager", fixture("random_calls"), "6", "7");
}

Test(agent, a_peak_released_in_small_pieces_has_its_tree)
{
    check(BUILT("hot_spike"));
}

Test(agent, a_peak_includes_what_the_main_stack_had_grown)
{
    check(BUILT("grown_stack"));
}

Test(agent, calls_that_had_returned_survive_sigkill)
{
    Result result = record(BUILT("hot_spike"), "kill");
    assert_equal(result.signal, SIGKILL);
    check_expectations(result.out);
}

/* Returns the report of the heap. */
static const char *survive(const char *name)
{
    const char *const modes[] = {"--agent=yes", "--heap-sample=4K", "--heap"};
    for (size_t i = 0; i < G_N_ELEMENTS(modes); i++)
        cr_assert_str_eq(output_of(record(modes[i], BUILT("in_the_way"), name)), "ok\n");
    const char *heap = report("--metric", "heap", "--at", "exit", "--threshold", "0");
    assert_lacks(heap, "[pagetrace]");
    return heap;
}

static void survive_recorded(const char *name)
{
    assert_lacks(survive(name), "partial");
    assert_equal(bytes_of("heap", "exit", "main;afterwards"), 7777);
}

static void survive_noted(const char *name, const char *reason)
{
    assert_contains(survive(name), reason);
    assert_equal(pagetrace("check", "--max", "heap=1G", "p.json").code, 2);
}

Test(agent, a_filter_that_refuses_its_looks_costs_no_block)
{
    survive_recorded("filter_looks");
}

Test(agent, a_filter_that_would_refuse_its_marker_costs_no_block)
{
    survive_recorded("filter_descriptors");
}

Test(agent, syscall_user_dispatch_is_noted)
{
    survive_noted("user_dispatch", "refuses the agent's calls");
}

Test(agent, no_patch_lands_inside_an_instruction)
{
    survive_recorded("lookalike_sites");
}

Test(agent, children_forked_while_it_is_placed_run_on)
{
    cr_assert_str_eq(output_of(record(BUILT("forks_meanwhile"))), "ok\n");
}

Test(agent, a_filter_that_refuses_its_questions_is_noted)
{
    survive_noted("filter_futex", "seccomp filter");
}

Test(agent, it_fits_a_stack_of_two_kibibytes)
{
    survive_recorded("small_stack");
}

Test(agent, it_reads_no_stack_that_has_been_unmapped)
{
    survive_recorded("shrinking_stack");
}

Test(agent, the_auxiliary_vector_follows_the_environment)
{
    survive_recorded("auxiliary_vector");
}

Test(agent, it_leaves_before_a_tight_limit)
{
    survive_noted("address_limit", "too low a limit");
    survive_noted("locked", "too low a limit");
}

Test(agent, a_scribbled_ring_is_noted)
{
    survive_noted("scribble", "wrote over");
}

Test(agent, it_gives_its_addresses_to_the_program)
{
    survive_noted("take_its_place", "addresses");
}

Test(agent, code_may_be_discarded_or_moved)
{
    survive_recorded("discard_code");
    assert_lacks(survive("copy_code"), "partial");
    assert_equal(bytes_of("heap", "exit", ""), 7777); /* the copy has no unwind tables */
}

Test(agent, handlers_may_map_fork_and_jump_out_of_it)
{
    survive_recorded("interrupted");
}

Test(agent, threads_may_be_cancelled_in_it)
{
    survive_recorded("cancelled");
}

Test(agent, neither_vfork_nor_landlock_ends_the_recording)
{
    Result result = record("--heap", "--trace-children=no", BUILT("family"), "env", "-i", "env");
    cr_assert_str_empty(output_of(result));
    cr_assert_str_empty(result.err);
    assert_equal(bytes_of("heap", "peak", "main;after"), 50 * MIB);
    assert_lacks(report("--metric", "heap"), "partial");
}

/* Each interval has just one sample, so an estimate is off by a few of them at most. */
static void check_interface(const char *library, const char *allocate, const char *release)
{
    const char *preload = text_of("LD_PRELOAD=%s", strstr(library, "libc.") ? "" : library);
    const char *const modes[] = {"--heap", "--heap-sample=4K"};
    for (size_t i = 0; i < G_N_ELEMENTS(modes); i++) {
        output_or_skip(
            record(modes[i], "env", preload, BUILT("interfaces"), library, allocate, release));
        assert_near(bytes_of("heap", "exit", "main;culprit"), 20000 * 1000, i ? 200 * KIB : 0);
        assert_equal(bytes_of("heap", "exit", "main;decoy"), 0);
    }
    assert_contains(report("--metric", "heap"), "impossible sizes");
    assert_lacks(report("--metric", "heap"), "partial");
}

Test(agent, glibc_is_seen_by_any_route)
{
    check_interface("libc.so.6", "__libc_malloc", "__libc_free");
}

Test(agent, jemallocs_own_functions)
{
    check_interface("libjemalloc.so.2", "mallocx", "sdallocx");
}

Test(agent, tcmallocs_own_functions)
{
    check_interface("libtcmalloc_minimal.so.4", "tc_new", "tc_free_sized");
}

Test(agent, mimallocs_own_functions)
{
    check_interface("libmimalloc.so", "mi_zalloc", "mi_free");
}

Test(agent, an_exception_passes_through_a_replaced_operator_new)
{
    skip_without("c++");
    output_of(run("c++", "-O2", "-g", "-o", "program", SOURCE("replaced_new.cc")));
    check("--heap", "./program");
}

Test(agent, a_rust_global_allocator_is_seen_or_said_to_be_unseen)
{
    skip_without("rustc");
    output_of(run("rustc", "-g", "-o", "program", SOURCE("global.rs")));
    output_of(record("--heap", "./program"));
    assert_equal(bytes_of("heap", "exit", "culprit"), 30000 * 1000);
    output_of(run("rustc", "-O", "-Clto", "-Cstrip=symbols", "-o", "program", SOURCE("global.rs")));
    output_of(record("--heap", "./program"));
    assert_equal(pagetrace("check", "--max", "heap=1M", "p.json").code, 2);
}

Test(agent, a_running_process_gets_heap_figures_and_runs_on)
{
    Child service = child_start(BUILT("service"));
    cr_assert_str_eq(child_ask(&service, 'a'), "absent");
    Child tracer = child_start(RECORD, "--heap", "--pid", text_of("%d", service.pid));
    await_condition(strcmp(child_ask(&service, 'n'), "placed") == 0);
    child_ask(&service, 'a');
    kill(tracer.pid, SIGINT);
    output_of(child_finish(&tracer));
    assert_equal(bytes_of("heap", "exit", "main;culprit"), 5000);
    child_ask(&service, 'a');
    output_of(child_finish(&service));
}

#define PROGRAM(name) (SOURCE_DIR "/tests/bench/programs/" name)

static void assert_undisturbed(const char *program, const char *argument)
{
    const char *native = output_of(run(program, argument));
    cr_assert_str_eq(output_of(record("--agent=eager", "--heap", program, argument)), native);
}

Test(agent, sanitized_programs_run_as_they_would)
{
    skip_without("gcc");
    g_setenv("LSAN_OPTIONS", "detect_leaks=0", true);
    scratch_write(
        "p.c",
        "#include <stdio.h>\n#include <stdlib.h>\n"
        "int main() { for (int i = 0; i < 200; i++) free(malloc(1 << 20)); puts(\"ok\"); }\n");
    output_of(run("gcc", "-fsanitize=address", "-o", "program", "p.c"));
    cr_assert_str_eq(output_of(record("--agent=eager", "./program")), "ok\n");
    assert_undisturbed("./program", "");
}

Test(agent, a_jvm_runs_as_it_would)
{
    skip_without("java");
    assert_undisturbed("java", PROGRAM("Maps.java"));
}

Test(agent, go_runs_as_it_would)
{
    skip_without("go");
    assert_undisturbed("go", "version");
}
