#include "tracer/ticker.h"

#include "tracer/forecast.h"
#include "tracer/heap.h"
#include "tracer/mark_socket.h"
#include "tracer/residency.h"
#include "tracer/snapshots.h"
#include "tracer/touch.h"

#include <errno.h>
#include <signal.h>
#include <sys/time.h>

enum {
    TICK_MIN_US = 2000,
    TICK_MAX_US = G_USEC_PER_SEC,
    TICK_POLLING_MAX_US = 50 * 1000,
    /* A signal that comes just before the wait does not end it, so the timer repeats. */
    REPEAT_US = 2000,
};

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

void ticker_install(void)
{
    catch_signal(SIGALRM);
    catch_signal(SIGIO);
}

void ticker_catch_termination(void)
{
    const int signals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
    for (size_t i = 0; i < G_N_ELEMENTS(signals); i++)
        catch_signal(signals[i]);
}

bool ticker_termination_asked(void)
{
    return termination_asked;
}

bool ticker_is_due(const Session *session)
{
    return session->started && !session->ended && !session->detaching &&
           (woken || !session->next_tick_us);
}

void ticker_wake_soon(void)
{
    set_timer(REPEAT_US);
}

void ticker_stop(void)
{
    signal(SIGIO, SIG_IGN);
    set_timer(0);
}

static void save_if_due(Session *session)
{
    uint64_t every_us = session->options->save_every_us;
    if (!every_us || session_now_us(session) < session->next_save_us)
        return;
    session->next_save_us = session_now_us(session) + every_us;
    if (!session->changed_since_save || scribe_is_saving(session->scribe))
        return;
    if (!session->residency.is_current)
        residency_take_census(session);
    session_save(session, NULL, NULL);
}

/* As often as the timeline can show, which is ever less often. */
static uint64_t next_delay_us(const Session *session)
{
    const TraceOptions *options = session->options;
    uint64_t now_us = session_now_us(session);
    uint64_t longest = session->mode == MODE_POLLING ? TICK_POLLING_MAX_US : TICK_MAX_US;
    uint64_t next_us = now_us + CLAMP(now_us / options->max_snapshots, TICK_MIN_US, longest);
    if (options->save_every_us)
        next_us = MIN(next_us, session->next_save_us);
    if (options->duration_us)
        next_us = MIN(next_us, options->duration_us);
    return next_us > now_us + TICK_MIN_US ? next_us - now_us : TICK_MIN_US;
}

void ticker_tick(Session *session)
{
    session_read_clocks(session);
    forecast_check(session, NULL);
    session->recorder->books.thread_flow = NULL;
    session->budget = &session->timer_budget;
    touch_drain(session);
    heap_drain(session);
    residency_poll(session);
    snapshots_on_tick(session);
    scribe_prepare(session->scribe, &session->stacks);
    save_if_due(session);

    uint64_t delay_us = next_delay_us(session);
    session->next_tick_us = session_now_us(session) + delay_us;
    woken = false;
    set_timer(delay_us);
    mark_socket_serve(session);
    session->budget = &session->stop_budget;
}
