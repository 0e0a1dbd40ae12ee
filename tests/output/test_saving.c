/* Where a recording's output cannot simply be written. */
#include "tests/support/child.h"

#include <signal.h>
#include <sys/stat.h>

#define FAILING_SYNC (TESTS_BUILD_DIR "/output/failing_sync")

static void assert_is_profile(const char *text)
{
    assert_equal(json_int_at(json_of(text), "version"), 1);
}

Test(saving, what_did_not_reach_the_disk_replaces_nothing)
{
    scratch_write("p.json", "earlier");
    Result result = run(FAILING_SYNC, PAGETRACE_PATH, "-o", "p.json", "true");
    assert_contains(result.err, "cannot write p.json: Input/output error");
    cr_assert_str_eq(scratch_read("p.json"), "earlier");
}

Test(saving, a_fifo_without_a_reader_leaves_a_file_and_the_exit_status)
{
    cr_assert_eq(mkfifo(scratch_path("fifo"), 0600), 0);
    Child child =
        child_start(PAGETRACE_PATH, "-q", "-o", "fifo", "sh", "-c", "echo ready; read line");
    child_line(child.out);
    kill(child.pid, SIGTERM);
    Result result = child_finish(&child);
    assert_equal(result.signal, SIGTERM);
    assert_contains(result.err, "has no reader; the output is in fifo.");
    assert_is_profile(output_of(run("sh", "-c", "cat fifo.*")));
}

Test(saving, a_fifo_takes_a_reader_that_comes_after_the_start)
{
    cr_assert_eq(mkfifo(scratch_path("fifo"), 0600), 0);
    Child child =
        child_start(PAGETRACE_PATH, "-q", "-o", "fifo", "sh", "-c", "echo ready; head -c1");
    child_line(child.out);
    Child reader = child_start("sh", "-c", "echo ready; exec cat fifo");
    child_line(reader.out);
    cr_assert_str_empty(child_finish(&child).err);
    assert_is_profile(output_of(child_finish(&reader)));
}
