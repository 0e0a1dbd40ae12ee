/* `resident` and `anon`, of one process and of a tree. */
#include "tests/tracer/expect.h"

#include <signal.h>

Test(residency, a_rising_sawtooth)
{
    check(fixture("sawtooth"));
}

Test(residency, huge_pages)
{
    check(fixture("huge_pages"));
}

Test(residency, swapped_pages_are_not_resident)
{
    check(fixture("swapped_out"));
}

Test(residency, a_peak_that_truncation_ends)
{
    check(fixture("truncated_spike"));
    check(fixture("truncated_spike"), "unseen");
}

Test(residency, copy_on_write_is_seen)
{
    check(fixture("copy_on_write"));
}

Test(residency, a_spike_is_caught_however_it_ends)
{
    const char *ends[] = {"munmap",    "pieces", "madvise", "mremap",
                          "overwrite", "brk",    "exec",    "exit"};
    for (size_t i = 0; i < G_N_ELEMENTS(ends); i++)
        check(fixture("spike"), ends[i]);
}

Test(residency, the_profile_is_whole_after_sigkill)
{
    Result result = record(fixture("spike"), "kill");
    assert_equal(result.signal, SIGKILL);
    check_expectations(result.out);
    assert_equal(json_int_at(report_json("--at", "exit"), "exit.signal"), SIGKILL);
}

Test(residency, all_three_methods_agree)
{
    const char *methods[] = {"scan", "pagemap"};
    for (size_t i = 0; i < G_N_ELEMENTS(methods); i++) {
        check("--residency", methods[i], fixture("page_states"));
        check("--residency", methods[i], fixture("huge_reservation"));
        check("--residency", methods[i], fixture("prefork"));
    }
    /* smaps cannot tell apart the owners of one mapping, so here only totals are compared. */
    const char *names[] = {"page_states", "prefork"};
    const unsigned percent[] = {1, 5}; /* the stated accuracy of a process, and of a tree */
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        output_of(record(fixture(names[i])));
        uint64_t scanned = bytes_of("anon", "peak", "");
        output_of(record("--residency", "smaps", fixture(names[i])));
        assert_near(bytes_of("anon", "peak", ""), scanned, scanned * percent[i] / 100);
    }
}

static int64_t bytes_of_kind(json_t *kinds, const char *class, const char *name)
{
    size_t i;
    json_t *kind;
    json_array_foreach (kinds, i, kind) {
        if (g_str_equal(json_string_value(json_at(kind, "kind")), class) &&
            g_strcmp0(json_string_value(json_at(kind, "name")), name) == 0)
            return json_int_at(kind, "bytes");
    }
    return 0;
}

Test(residency, kinds_explain_the_figure)
{
    output_of(record(fixture("page_states")));
    json_t *kinds = json_at(report_json("--view", "kinds"), "kinds");
    assert_equal(bytes_of_kind(kinds, "named", "index"), 6 * MIB);
    assert_equal(bytes_of_kind(kinds, "shared", "memfd:ledger"), 4 * MIB);
    assert_equal(bytes_of_kind(kinds, "shared", NULL), 3 * MIB);
    assert_near(bytes_of_kind(kinds, "freed", NULL), 5 * MIB, MIB / 4);
    cr_assert(bytes_of_kind(kinds, "file", fixture("page_states")) > 0);
    kinds = json_at(report_json("--view", "kinds", "--metric", "mapped"), "kinds");
    assert_equal(bytes_of_kind(kinds, "reserved", NULL), 2 * MIB);
}

Test(residency, each_process_has_its_own_peak)
{
    check(fixture("prefork"));
    json_t *processes = json_at(report_json("--view", "processes"), "processes");
    assert_equal(json_array_size(processes), 5);
    const char *worker = text_of("%d", (int)json_int_at(processes, "2.pid"));
    const char *folded = report("--format", "folded", "--process", worker);
    assert_equal(folded_bytes(folded, "own_pages"), 10 * MIB);
    assert_equal(folded_bytes(folded, "inherited"), 40 * MIB);
    assert_equal(folded_bytes(folded, ""), json_int_at(processes, "2.peak.resident"));
}

static const char *ask_redis(const char *command)
{
    return run("sh", "-c", text_of("redis-cli -s redis.sock %s", command)).out;
}

Test(residency, a_redis_save_shares_the_data)
{
    skip_without("redis-server");
    Child redis = child_start(RECORD, "redis-server", "--port", "0", "--unixsocket", "redis.sock",
                              "--save", "", "--enable-debug-command", "yes");
    while (!strstr(child_line(redis.out), "eady to accept"))
        ;
    ask_redis("debug populate 300000 key 200");
    const char *rollup = output_of(run("cat", text_of("/proc/%d/smaps_rollup", redis.pid)));
    assert_contains(rollup, "Anonymous:");
    long before = strtol(strchr(strstr(rollup, "Anonymous:"), ':') + 1, NULL, 10) * (long)KIB;
    assert_contains(ask_redis("bgsave"), "started");
    while (!strstr(child_line(redis.out), "Background saving terminated"))
        ;
    ask_redis("shutdown nosave");
    output_of(child_finish(&redis));
    json_t *root = report_json("--view", "processes");
    assert_near(json_int_at(root, "processes.1.peak.anon"), before, before / 100);
    assert_near(json_int_at(root, "peak.anon"), before, before / 20);
}

/* Each job holds its spike until the input ends, so the two are sure to overlap. */
Test(residency, a_parallel_build)
{
    skip_without("make");
    scratch_write("Makefile", text_of("all: a b\na b:\n\t%s wait <&7\n", fixture("spike")));
    Child make = child_start(RECORD, "sh", "-c", "exec make -s -j2 7<&0");
    for (int spikes = 0; spikes < 2;)
        spikes += g_str_has_prefix(child_line(make.out), "expect anon");
    output_of(child_finish(&make));
    assert_equal(folded_bytes(report("--format", "folded", "--process", "spike"), "main;spike"),
                 48 * MIB);
    assert_near(bytes_of("anon", "peak", "main;spike"), 96 * MIB, 96 * MIB / 20);
}
