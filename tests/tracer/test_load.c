/* Crowds and faults. PAGETRACE_TEST_SCALE=10 gives the full sizes; scripts/stress sets it. */
#include "tests/tracer/expect.h"

#include <signal.h>
#include <sys/stat.h>

#define OPTION (g_getenv("PAGETRACE_OPTIONS") ?: "--agent=yes")

static int scaled(int count)
{
    return count * (int)strtol(g_getenv("PAGETRACE_TEST_SCALE") ?: "1", NULL, 10);
}

static size_t count_in_report(const char *path)
{
    return json_array_size(json_at(report_json("--at", "exit"), path));
}

Test(load, threads)
{
    check(OPTION, "--stacks", fixture("crowd"), "threads", text_of("%d", scaled(200)));
    assert_equal(count_in_report("processes.0.threads"), scaled(200) + 1);
}

Test(load, mappings)
{
    check(OPTION, fixture("crowd"), "mappings", text_of("%d", scaled(6000)));
}

Test(load, short_processes)
{
    check(OPTION, fixture("crowd"), "processes", text_of("%d", scaled(1000)));
    assert_equal(count_in_report("processes"), scaled(1000) + 1);
    cr_assert(strlen(scratch_read("p.json")) < 20 * MIB);
}

Test(load, more_processes_than_descriptors)
{
    check_expectations(output_of(run(fixture("launcher"), "few-fds", RECORD, OPTION,
                                     fixture("crowd"), "siblings", text_of("%d", scaled(50)))));
    assert_equal(count_in_report("processes"), scaled(50) + 1);
    assert_lacks(report("--view", "tree"), "could not be read");
}

Test(load, a_full_disk_keeps_the_earlier_profile)
{
    cr_assert(mkdir(scratch_path("disk"), 0700) == 0);
    const char *script = "echo earlier >disk/p.json; \"$0\" -q -o disk/p.json sh -c 'cat /dev/zero "
                         ">disk/filler; exit 7'; echo $?; cat disk/p.json; ls -A disk";
    Result result = run(fixture("launcher"), "small-disk", "sh", "-c", script, PAGETRACE_PATH);
    cr_assert_str_eq(output_or_skip(result), "7\nearlier\nfiller\np.json\n");
    assert_contains(result.err, "disk/p.json");
}

Test(load, sigkill_at_random_moments)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    output_of(record("true"));
    for (int i = 0; i < scaled(scaled(10)); i++) {
        Child storm = child_start(RECORD, OPTION, "--stacks", "--save-every", "3ms",
                                  fixture("crowd"), "storm", "2");
        if (i % 4)
            child_line(storm.out);
        g_usleep(g_rand_int_range(random, 0, 8000)); /* the random moment */
        int supervisor = (int)status_number(storm.pid, "TracerPid");
        bool kills_us = supervisor && i % 3 == 0;
        kill(kills_us ? supervisor : storm.pid, SIGKILL);
        child_finish(&storm);
        await_condition(!status_number(supervisor, "VmSize"));
        json_t *root = report_json("--metric", "mapped");
        if (i % 4 && !kills_us)
            assert_equal(json_int_at(root, "exit.signal"), SIGKILL);
    }
}
