/* --pid, and marks from outside. */
#include "tests/tracer/expect.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

static Child start_server(void)
{
    Child server = child_start(fixture("server"));
    child_line(server.out);
    return server;
}

static Result mark(const Child *server, const char *label)
{
    return pagetrace("mark", text_of("%d", server->pid), label);
}

/* A mark is answered only once every thread is being followed. */
static Child attach(const Child *server, const char *option)
{
    Child tracer = child_start(RECORD, option, "--pid", text_of("%d", server->pid));
    await_condition(mark(server, "attached").code == 0);
    return tracer;
}

/* Attaching must not end its epoll_wait. */
static void assert_undisturbed(Child *server)
{
    cr_assert_str_eq(child_ask(server, '.'), "done");
}

Test(attach, lists_what_is_there_and_follows_what_comes)
{
    Child server = start_server();
    uint64_t before = status_number(server.pid, "RssAnon") * KIB;
    Child tracer = attach(&server, "--stacks");
    assert_undisturbed(&server);
    child_ask(&server, 'm');
    kill(tracer.pid, SIGINT);
    output_of(child_finish(&tracer));
    assert_equal(status_number(server.pid, "TracerPid"), 0);
    assert_equal(bytes_of("mapped", "exit", ""), status_number(server.pid, "VmSize") * KIB);
    assert_equal(bytes_of("resident", "exit", "serve;on_request"), 4 * MIB);
    assert_near(bytes_of("anon", "exit", "[before attach]"), before, 16LL * getpagesize());
    assert_equal(json_array_size(json_at(report_json("--at", "exit"), "processes.0.threads")), 2);
    output_of(child_finish(&server));
}

Test(attach, again_and_again_leaves_it_as_it_was)
{
    Child server = start_server();
    const char *pid = text_of("%d", server.pid);
    for (int i = 0; i < 10; i++) {
        output_of(record("--pid", pid, "--duration", "1ms"));
        assert_undisturbed(&server);
    }
    kill(server.pid, SIGSTOP);
    cr_assert(waitpid(server.pid, NULL, WUNTRACED) == server.pid);
    output_of(record("--pid", pid, "--duration", "1ms"));
    await_condition(strstr(run("cat", text_of("/proc/%s/stat", pid)).out, ") T "));
    kill(server.pid, SIGCONT);
    output_of(child_finish(&server));
}

Test(attach, our_death_leaves_it_running)
{
    Child server = start_server(), tracer = attach(&server, "-q");
    assert_undisturbed(&server);
    kill(tracer.pid, SIGKILL);
    child_finish(&tracer);
    /* If it was stopped at the entry of epoll_wait just then, the kernel has made that fail. */
    child_ask(&server, '.');
    cr_assert_str_eq(child_ask(&server, 'm'), "done");
    output_of(child_finish(&server));
}

Test(attach, ends_with_the_process)
{
    Child server = start_server(), tracer = attach(&server, "-q");
    output_of(child_finish(&server));
    output_of(child_finish(&tracer));
    assert_equal(json_int_at(report_json("--at", "exit"), "exit.code"), 0);
}

static Result grow_while_busy(const char *option)
{
    Child server = start_server(), tracer = attach(&server, option);
    child_ask(&server, 'b');
    child_ask(&server, 'm');
    kill(tracer.pid, SIGTERM);
    Result result = child_finish(&tracer);
    output_of(result);
    assert_equal(bytes_of("mapped", "exit", ""), status_number(server.pid, "VmSize") * KIB);
    output_of(child_finish(&server));
    return result;
}

Test(attach, polls_a_busy_process)
{
    assert_contains(grow_while_busy("-q").err, "polling");
    assert_equal(bytes_of("resident", "exit", "[unobserved]"), 4 * MIB);
}

Test(attach, can_keep_stopping)
{
    cr_assert_str_empty(grow_while_busy("--keep-stopping").err);
    assert_equal(bytes_of("resident", "exit", "on_request"), 4 * MIB);
}

Test(attach, refusals_name_their_cause)
{
    Child server = child_start(RECORD, fixture("server"));
    const char *pid = child_line(server.out);
    assert_contains(pagetrace("--pid", pid).err, "already traced");
    output_of(child_finish(&server));
    Result result = pagetrace("--pid", pid);
    assert_equal(result.code, 125);
    assert_contains(result.err, "no process");
}

Test(attach, marks_from_outside_show_what_grew)
{
    Child server = child_start(RECORD, fixture("server"));
    child_line(server.out);
    output_of(mark(&server, "before"));
    child_ask(&server, 'm');
    output_of(mark(&server, "after"));
    cr_assert(json_is_null(json_at(report_json("--at", "after"), "exit")));
    Result comparison = pagetrace("compare", "p.json@before", "p.json@after");
    assert_equal(comparison.code, 1);
    assert_contains(comparison.out, "on_request");
    output_of(child_finish(&server));
}

Test(attach, another_user_cannot_mark)
{
    if (geteuid() != 0)
        cr_skip_test("only root can change its user");
    Child server = child_start(RECORD, fixture("server"));
    const char *pid = child_line(server.out);
    Result result =
        run(fixture("launcher"), "user", copy_for_anyone(PAGETRACE_PATH), "mark", pid, "theirs");
    assert_equal(result.code, 125);
    assert_contains(result.err, "another user");
    output_of(child_finish(&server));
    assert_lacks(scratch_read("p.json"), "theirs");
}

Test(attach, a_mark_needs_a_recording)
{
    Child server = start_server();
    assert_contains(mark(&server, "lost").err, "not recording");
    output_of(child_finish(&server));
}

Test(attach, a_rewritten_title_still_names_the_program)
{
    Child server =
        child_start("bash", "-c", "exec -a 'server unix:/run/s.sock' \"$0\"", fixture("server"));
    Result result = pagetrace("--pid", child_line(server.out), "--duration", "1ms");
    assert_contains(result.err, "pagetrace: server ");
    output_of(child_finish(&server));
}
