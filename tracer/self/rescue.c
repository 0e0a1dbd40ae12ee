#include "tracer/self/rescue.h"

#include <glib.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

enum { PATIENCE_S = 10, SIGNAL_STACK_BYTES = 64 * 1024 };

typedef struct Attempt {
    sigjmp_buf place;
    struct Attempt *outer;
    bool is_isolated;
} Attempt;

static _Thread_local Attempt *innermost;
static _Thread_local bool is_tracing_thread;
static pthread_t tracing_thread;
static atomic_bool armed, lost_a_thread, has_failed;

/* The tracing thread may be waiting for this one, and then must be made to stop. */
G_GNUC_NORETURN static void lose_this_thread(void)
{
    lost_a_thread = true;
    pthread_kill(tracing_thread, SIGIO);
    sleep(1);
    pthread_kill(tracing_thread, SIGURG);
    for (;;)
        pause();
}

/* GLib's slice allocator aborts with its lock held, so isolated work cannot go on after that. */
G_GNUC_NORETURN static void abandon(bool may_hold_lock)
{
    while (innermost && innermost->is_isolated && may_hold_lock)
        innermost = innermost->outer;
    if (innermost)
        siglongjmp(innermost->place, 1);
    if (is_tracing_thread)
        _exit(EXIT_FAILURE);
    lose_this_thread();
}

static void on_signal(int signal)
{
    if (signal != SIGURG || (innermost && !has_failed))
        abandon(signal != SIGSEGV);
}

static void on_glib_error(const char *domain G_GNUC_UNUSED, GLogLevelFlags level G_GNUC_UNUSED,
                          const char *text G_GNUC_UNUSED, void *data G_GNUC_UNUSED)
{
    abandon(false);
}

/* libdw and libiberty call exit, which the supervisor itself never does. */
static void on_library_exit(void)
{
    atexit(on_library_exit);
    abandon(false);
}

void rescue_arm(void)
{
    is_tracing_thread = true;
    tracing_thread = pthread_self();
    const int signals[] = {SIGABRT, SIGTRAP, SIGSEGV, SIGURG};
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_NODEFER | SA_ONSTACK};
    for (size_t i = 0; i < G_N_ELEMENTS(signals); i++)
        sigaction(signals[i], &action, NULL);
    sigset_t urgent;
    sigemptyset(&urgent);
    sigaddset(&urgent, SIGURG);
    pthread_sigmask(SIG_UNBLOCK, &urgent, NULL);
    g_log_set_handler("GLib", G_LOG_LEVEL_ERROR | G_LOG_FLAG_FATAL | G_LOG_FLAG_RECURSION,
                      on_glib_error, NULL);
    atexit(on_library_exit);
    armed = true;
}

/* Stacks are small under a limit, and a handler cannot run on one that has overflowed. */
static void provide_signal_stack(void)
{
    static GPrivate kept = G_PRIVATE_INIT(free);
    void *stack = g_private_get(&kept) ? NULL : malloc(SIGNAL_STACK_BYTES);
    if (!stack)
        return;
    g_private_set(&kept, stack);
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = SIGNAL_STACK_BYTES}, NULL);
}

static bool run(void (*work)(void *data), void *data, bool is_isolated)
{
    if (armed)
        provide_signal_stack();
    Attempt attempt = {.outer = innermost, .is_isolated = is_isolated};
    if (sigsetjmp(attempt.place, false)) {
        innermost = attempt.outer;
        return false;
    }
    innermost = &attempt;
    work(data);
    innermost = attempt.outer;
    return true;
}

bool rescue_run(void (*work)(void *data), void *data)
{
    return run(work, data, false);
}

bool rescue_run_isolated(void (*work)(void *data), void *data)
{
    return run(work, data, true);
}

bool rescue_run_briefly(void (*work)(void *data), void *data)
{
    has_failed = true;
    struct sigaction before, action = {.sa_handler = on_signal, .sa_flags = SA_NODEFER};
    alarm(0);
    sigaction(SIGALRM, &action, &before);
    alarm(PATIENCE_S);
    bool done = rescue_run(work, data);
    alarm(0);
    sigaction(SIGALRM, &before, NULL);
    return done;
}

bool rescue_lost_a_thread(void)
{
    return lost_a_thread;
}
