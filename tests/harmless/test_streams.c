/* The supervisor keeps nobody waiting on a stream that the program has closed. */
#include "tests/tracer/expect.h"

#include <fcntl.h>
#include <unistd.h>

Test(streams, a_reader_sees_the_end_of_closed_output)
{
    Child child = child_start(PAGETRACE_PATH, "-o", "p.json", "sh", "-c", "exec >&- 2>&-; read x");
    assert_equal(fgetc(child.out), EOF);
    assert_equal(fgetc(child.err), EOF);
    fputs("\n", child.in);
    fflush(child.in);
    clearerr(child.err);
    await_condition(!status_number(child.pid, "VmSize"));
    Result result = child_finish(&child);
    output_of(result);
    assert_contains(result.err, "Peak resident"); /* this reader has stayed */
}

Test(streams, the_summary_follows_a_program_that_closes_its_output_at_the_exit)
{
    Result result = pagetrace("-o", "p.json", "sh", "-c", "exec 2>&-");
    assert_contains(result.err, "Peak resident");
}

Test(streams, a_profile_on_standard_error_is_waited_for)
{
    Result result = pagetrace("-q", "-o", "/dev/stderr", "sh", "-c", "exec 2>&-; sleep 0.5");
    scratch_write("p.json", result.err);
    assert_equal(json_int_at(report_json("--at", "exit"), "exit.code"), 0);
}

Test(streams, a_terminal_is_let_go_too)
{
    int master = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
    cr_assert(master >= 0 && unlockpt(master) == 0);
    Child child = child_start("sh", "-c", "exec \"$@\" 2>$0", ptsname(master), RECORD, "sh", "-c",
                              "echo open; exec 2>&-; exec cat");
    child_line(child.out);
    char byte;
    assert_equal(read(master, &byte, 1), -1);
    output_of(child_finish(&child));
}
