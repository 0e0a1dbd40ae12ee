#include "tracer/self/timer.h"

#include <errno.h>
#include <signal.h>
#include <sys/time.h>

/* A signal that comes just before the wait does not end it, so the timer repeats. */
enum { REPEAT_US = 2000 };

static volatile sig_atomic_t woken, termination_asked;

static void set_timer(uint64_t delay_us)
{
    struct itimerval timer = {.it_value = {delay_us / G_USEC_PER_SEC, delay_us % G_USEC_PER_SEC},
                              .it_interval = {0, delay_us ? REPEAT_US : 0}};
    setitimer(ITIMER_REAL, &timer, NULL);
}

static void on_signal(int signal)
{
    int saved_errno = errno;
    woken = true;
    if (signal != SIGALRM && signal != SIGIO)
        termination_asked = true;
    if (signal != SIGALRM)
        set_timer(REPEAT_US);
    errno = saved_errno;
}

static void catch_signal(int signal)
{
    sigaction(signal, &(struct sigaction){.sa_handler = on_signal}, NULL);
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, signal);
    pthread_sigmask(SIG_UNBLOCK, &set, NULL);
}

void timer_install(void)
{
    catch_signal(SIGALRM);
    catch_signal(SIGIO);
}

void timer_catch_termination(void)
{
    const int signals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
    for (size_t i = 0; i < G_N_ELEMENTS(signals); i++)
        catch_signal(signals[i]);
}

bool timer_termination_asked(void)
{
    return termination_asked;
}

void timer_wake_soon(void)
{
    set_timer(REPEAT_US);
}

void timer_stop(void)
{
    signal(SIGIO, SIG_IGN);
    set_timer(0);
}

bool timer_has_rung(void)
{
    return woken;
}

void timer_set(uint64_t delay_us)
{
    woken = false;
    set_timer(delay_us);
}
