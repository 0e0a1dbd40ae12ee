/* Starts a program under a supervisor.
 *
 * The program takes over our process, so its pid, signals, job control and exit status need no
 * forwarding. The supervisor is a grandchild, left to init, so that the program has no child that
 * it did not make. They talk over a socket:
 *
 *     supervisor: its pid     launcher: go on (Yama now lets it attach)
 *     supervisor: an error, or an empty line once it traces     launcher: installs the filter,
 * execs
 *
 * A filter ties the program to the supervisor's life. So there is none under a hard limit on CPU
 * time, which the supervisor, working for every process of the tree, may be the first to reach.
 */
#include "base/error.h"
#include "tracer/agent/inside/protocol.h"
#include "tracer/control/early_end.h"
#include "tracer/control/mark_socket.h"
#include "tracer/control/recording.h"
#include "tracer/control/supervisor.h"
#include "tracer/control/tracer.h"
#include "tracer/kernel/filter.h"
#include "tracer/self/rescue.h"
#include "tracer/self/rlimits.h"
#include "tracer/self/setup.h"
#include "tracer/self/timer.h"
#include "tracer/touch/touch.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct {
    const TraceOptions *options;
    char **argv;
    int program_pid;
    int channel;
    bool has_stderr;
    bool can_leave; /* there is no filter, so the program can go on without us */
} Launch;

static bool is_output(const Launch *launch, int fd)
{
    for (const int *kept = launch->options->kept_fds; kept && *kept >= 0; kept++) {
        if (*kept == fd)
            return true;
    }
    return false;
}

static bool is_kept(const Launch *launch, int fd)
{
    return is_output(launch, fd) || fd == launch->channel ||
           (fd == STDERR_FILENO && launch->has_stderr);
}

/* A pipe's reader must see its end when the program closes it. `launch` is NULL to keep none. */
static void close_descriptors(const Launch *launch)
{
    int highest = STDERR_FILENO;
    for (const int *kept = launch ? launch->options->kept_fds : NULL; kept && *kept >= 0; kept++)
        highest = MAX(highest, *kept);
    highest = MAX(highest, launch ? launch->channel : 0);
    closefrom(highest + 1);
    for (int fd = 0; fd <= highest; fd++) {
        if (launch && is_kept(launch, fd))
            continue;
        close(fd);
        if (fd <= STDERR_FILENO)
            open("/dev/null", O_RDWR);
    }
}

/* A signal to the program's group or terminal must not end us: that would kill the program. */
static void stand_apart(const Launch *launch)
{
    const int ignored[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2};
    for (size_t i = 0; i < G_N_ELEMENTS(ignored); i++)
        signal(ignored[i], SIG_IGN);
    setsid();
    close_descriptors(launch);
}

/* Without EXITKILL, a program that outlived us would find its mmap calls failing. */
static bool seize(Session *session, const Launch *launch, GError **error)
{
    int pid = launch->program_pid;
    if (!recording_prepare(session, launch->options, pid, launch->argv, error))
        return false;
    task_join(&thread_create(session, pid)->task, session->model.main);
    mark_socket_open(session);
    if (!touch_follow_main(&session->model, error))
        return false;
    if (!is_output(launch, STDERR_FILENO))
        session->error_stream = error_stream_create();
    long options = SUPERVISOR_PTRACE_OPTIONS;
    if (launch->can_leave)
        session_set_mode(session, MODE_EVERY_CALL);
    else
        options |= PTRACE_O_TRACESECCOMP | PTRACE_O_EXITKILL;
    if (ptrace(PTRACE_SEIZE, pid, NULL, options) < 0)
        return setup_explain_refusal(pid, errno, false, error);
    session->launch_fd = launch->channel;
    return true;
}

static void let_go(const Launch *launch)
{
    silence_descriptor(STDERR_FILENO);
    for (const int *kept = launch->options->kept_fds; kept && *kept >= 0; kept++)
        silence_descriptor(*kept);
    if (chdir("/") < 0)
        return;
}

static void answer_launcher(const Launch *launch, const GError *error)
{
    const char *answer = error ? error->message : "";
    send(launch->channel, answer, strlen(answer) + 1, 0);
}

static void record(void *data)
{
    Session *session = data;
    while (session->phase != AFTER_RECORDING && !rescue_lost_a_thread() &&
           supervisor_step(session)) {
        if (early_end_is_forced(session))
            early_end_save(session);
    }
}

static void *supervise(void *data)
{
    const Launch *launch = data;
    timer_install();
    Session session;
    GError *error = NULL;
    seize(&session, launch, &error);
    answer_launcher(launch, error);
    if (error)
        _exit(STATUS_FAILED);
    if (rlimits_bound_memory())
        rescue_arm();
    if (!rescue_run(record, &session) ||
        (rescue_lost_a_thread() && session.phase != AFTER_RECORDING))
        early_end_salvage(&session);
    let_go(launch);
    if (launch->can_leave)
        early_end_prepare_to_detach(&session);
    /* The filter outlives the profile, so daemons need us until they end. */
    while (!launch->can_leave && supervisor_step(&session))
        ;
    _exit(0);
}

G_GNUC_NORETURN static void become_supervisor(const Launch *launch)
{
    stand_apart(launch);
    int pid = getpid();
    char go;
    GError *error = NULL;
    if (send(launch->channel, &pid, sizeof pid, 0) > 0 && recv(launch->channel, &go, 1, 0) > 0 &&
        (!setup_prepare_process(&error) ||
         !setup_run_tracing_thread(supervise, (void *)launch, &error)))
        answer_launcher(launch, error);
    _exit(STATUS_FAILED);
}

/* The go-between has no exit signal, so no SIGCHLD is left pending for the program. Where orphans
 * would come back to the program, it stays: a wait without __WALL does not see it. */
static bool start_supervisor(const Launch *launch)
{
    int reaper = 0;
    prctl(PR_GET_CHILD_SUBREAPER, &reaper);
    bool stays = reaper || getpid() == 1;
    int between = (int)syscall(SYS_clone, 0, NULL, NULL, NULL, 0);
    if (between != 0)
        return between > 0 && (stays || TEMP_FAILURE_RETRY(waitpid(between, NULL, __WALL)));
    int supervisor = fork();
    if (supervisor == 0)
        become_supervisor(launch);
    if (stays && supervisor > 0) {
        setsid();
        close_descriptors(NULL);
        TEMP_FAILURE_RETRY(waitpid(supervisor, NULL, 0));
    }
    _exit(0);
}

static bool await_supervisor(int channel, GError **error)
{
    int pid = 0;
    char answer[1024] = "";
    if (TEMP_FAILURE_RETRY(recv(channel, &pid, sizeof pid, 0)) == sizeof pid) {
        prctl(PR_SET_PTRACER, pid);
        if (send(channel, "", 1, MSG_NOSIGNAL) == 1 &&
            TEMP_FAILURE_RETRY(recv(channel, answer, sizeof answer - 1, 0)) > 0)
            return !*answer || fail(error, "%s", answer);
    }
    return fail(error,
                "the supervisor could not start; check 'ulimit -u' and the limits on memory");
}

/* LeakSanitizer uses ptrace itself, and fails the program when it cannot. */
static void turn_off_leak_checking(const TraceHooks *hooks)
{
    g_autofree char *options = g_strconcat(g_getenv("LSAN_OPTIONS") ?: "", ":detect_leaks=0", NULL);
    g_setenv("LSAN_OPTIONS", options + (options[0] == ':'), true);
    hooks->warn(hooks->context, "leak checking is off for this run: LeakSanitizer cannot work in a "
                                "traced program");
}

int tracer_launch(const TraceOptions *options, char **argv, GError **error)
{
    int status = STATUS_FAILED;
    g_autofree char *path = program_find(argv[0], &status, error);
    if (!path)
        return status;
    Launch launch = {options, argv, getpid(), .has_stderr = fcntl(STDERR_FILENO, F_GETFD) >= 0};
    launch.can_leave = rlimits_bound_cpu();
    int ends[2] = {-1, -1};
    bool connected = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0;
    launch.channel = connected ? fcntl(ends[1], F_DUPFD_CLOEXEC, STDERR_FILENO + 1) : -1;
    close(ends[1]);
    if (launch.channel < 0 || !start_supervisor(&launch)) {
        fail(error, "cannot start the supervisor: %s; check 'ulimit -a'", g_strerror(errno));
        return STATUS_FAILED;
    }
    close(launch.channel);
    g_autoptr(GArray) filter =
        filter_create((FilterOptions){options->exact_commits, options->settings.stacks,
                                      options->agent == AGENT_NO ? 0 : AGENT_MARKER});
    bool checks_leaks = program_checks_leaks(path);
    if (!await_supervisor(ends[0], error))
        return STATUS_FAILED;
    if (checks_leaks)
        turn_off_leak_checking(&options->hooks);
    if (launch.can_leave)
        options->hooks.warn(options->hooks.context,
                            "'ulimit -t' binds pagetrace too, so it must be able to leave early; "
                            "that means a stop at every system call, which is slower");
    else if (!filter_install(filter))
        send(ends[0], "", 1, MSG_NOSIGNAL);
    execvp(path, argv);
    int code = errno;
    fail(error, "cannot run '%s': %s", argv[0],
         code == ENOENT ? "its interpreter is missing; check its #! line or its loader"
                        : g_strerror(code));
    return code == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
}
