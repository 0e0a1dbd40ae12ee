/* The program behaves as it does without us. */
#include "tests/tracer/expect.h"

#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

Test(unharmed, children_of_every_kind)
{
    check(fixture("children"));
}

Test(unharmed, exec_from_a_second_thread)
{
    check("--stacks", fixture("exec_from_thread"));
}

Test(unharmed, the_main_thread_ends_first)
{
    check("--stacks", fixture("leader_exits"));
}

Test(unharmed, an_untraced_clone_can_map)
{
    check(fixture("untraced_clone"));
}

Test(unharmed, ignored_signals_end_no_wait)
{
    check(fixture("ignored_signals"));
}

Test(unharmed, with_its_own_seccomp_filter)
{
    check(fixture("confined"), "seccomp");
}

Test(unharmed, in_its_own_namespaces_and_root)
{
    check(fixture("confined"), "namespaces");
}

Test(unharmed, exit_status_and_streams)
{
    Result result =
        run("sh", "-c", "echo in | \"$@\"", "sh", RECORD, "sh", "-c", "cat; echo err >&2; exit 42");
    assert_equal(result.code, 42);
    cr_assert_str_eq(result.out, "in\n");
    cr_assert_str_eq(result.err, "err\n");
    assert_equal(json_int_at(report_json("--at", "exit"), "exit.code"), 42);
    assert_equal(record("sh", "-c", "kill -TERM $$").signal, SIGTERM);
}

Test(unharmed, all_that_it_inherits)
{
    const char *launcher = fixture("launcher"), *program = fixture("inherited_state");
    cr_assert_str_eq(output_of(run(launcher, "odd-state", RECORD, program, "-o", "")),
                     output_of(run(launcher, "odd-state", program, "-o", "")));
}

Test(unharmed, job_control)
{
    Child server = child_start(RECORD, fixture("server"));
    assert_equal(strtol(child_line(server.out), NULL, 10), server.pid);
    for (int round = 0; round < 3; round++) {
        int status = 0;
        kill(server.pid, round ? SIGSTOP : SIGTSTP);
        cr_assert(waitpid(server.pid, &status, WUNTRACED) == server.pid && WIFSTOPPED(status));
        assert_equal(WSTOPSIG(status), round ? SIGSTOP : SIGTSTP);
        kill(server.pid, SIGCONT);
        cr_assert(waitpid(server.pid, &status, WCONTINUED) == server.pid && WIFCONTINUED(status));
        child_ask(&server, 'm');
    }
    output_of(child_finish(&server));
    assert_equal(bytes_of("resident", "exit", "on_request"), 12 * MIB);
}

Test(unharmed, it_keeps_its_terminal)
{
    skip_without("script");
    const char *command =
        text_of("%s -o p.json sh -c 'test -t 0 && echo ok >/dev/tty'", PAGETRACE_PATH);
    const char *screen = output_of(run("script", "-qec", command, "/dev/null"));
    assert_contains(screen, "ok\r\n");
    assert_contains(screen, "Peak resident");
}

Test(unharmed, a_daemon_goes_on)
{
    Child launcher = child_start(RECORD, fixture("server"), "daemon");
    int daemon = (int)strtol(child_line(launcher.out), NULL, 10);
    siginfo_t ended;
    cr_assert(waitid(P_PID, launcher.pid, &ended, WEXITED | WNOWAIT) == 0);
    assert_equal(fgetc(launcher.err), EOF);
    for (int i = 0; i < 3; i++)
        cr_assert_str_eq(child_ask(&launcher, 'm'), "done");
    int supervisor = (int)status_number(daemon, "TracerPid");
    output_of(child_finish(&launcher));
    await_condition(!status_number(supervisor, "VmSize"));
    assert_contains(report("--view", "tree"), "still running");
}

Test(unharmed, an_interrupt_leaves_nothing_stopped)
{
    Child storm = child_start(RECORD, fixture("crowd"), "storm", "3");
    child_line(storm.out);
    int supervisor = (int)status_number(storm.pid, "TracerPid");
    kill(-storm.pid, SIGINT);
    assert_equal(fgetc(storm.out), EOF);
    assert_equal(child_finish(&storm).signal, SIGINT);
    await_condition(!status_number(supervisor, "VmSize"));
    assert_equal(json_int_at(report_json("--at", "exit"), "exit.signal"), SIGINT);
}

Test(unharmed, a_sanitized_program)
{
    const char *program = build_fixture("wrappers", "gcc", "-fsanitize=address");
    Result direct = record(program);
    output_of(direct);
    assert_contains(direct.err, "leak checking is off");
    assert_equal(strchr(direct.err, '\n') + 1 - direct.err, strlen(direct.err));
    assert_contains(record("sh", "-c", "\"$0\"; true", program).err, "detect_leaks=0");
}

Test(unharmed, a_setuid_helper)
{
    if (geteuid() != 0)
        cr_skip_test("only root can make a setuid program");
    const char *helper = copy_for_anyone("/usr/bin/id"), *launcher = fixture("launcher");
    cr_assert(chmod(helper, 04755) == 0);
    if (strcmp(output_of(run(launcher, "user", helper, "-u")), "0\n") != 0)
        cr_skip_test("the scratch folder is mounted nosuid");
    cr_assert_str_eq(output_of(record(launcher, "user", helper, "-u")), "0\n");
    Result result = run(launcher, "user", copy_for_anyone(PAGETRACE_PATH), "-q", helper, "-u");
    cr_assert_str_eq(output_of(result), "65534\n");
    assert_contains(result.err, "is setuid");
}

Test(unharmed, ignored_signals_cut_no_write_short)
{
    check(fixture("whole_writes"));
}

Test(unharmed, a_userfaultfd_handler_can_map)
{
    check("--stacks", fixture("user_faults"));
}

Test(unharmed, a_thread_that_its_filter_kills)
{
    check(fixture("killed_thread"));
}

Test(unharmed, an_exec_that_dies_half_way)
{
    Result result = record(fixture("doomed_exec"), "/bin/bash");
    if (!result.signal)
        output_or_skip(result);
    check_expectations(result.out);
    assert_equal(json_int_at(report_json("--at", "exit"), "exit.signal"), SIGSEGV);
}

Test(unharmed, low_limits_do_not_crash_the_supervisor)
{
    skip_if_sanitized();
    check_expectations(
        output_of(run("sh", "-c", "ulimit -s 64; ulimit -v 200000; exec \"$@\"", "sh", RECORD,
                      "--ignore-fn", "nothing", fixture("last_peak"))));
}
