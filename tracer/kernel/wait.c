#include "tracer/kernel/wait.h"

#include <errno.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

enum {
    POLL_US = 40,     /* about a sleep and a wake-up across cores */
    SKIPPED_MAX = 64, /* waits without polling, after polls that found nothing */
    MANY_TASKS = 64,  /* asking for any thread costs the kernel a visit to each */
    SWEEP_MIN_STOPS = 32,
};

static StopKind kind_of_trap(int event, int signal)
{
    switch (event) {
    case 0:
        return signal == (SIGTRAP | 0x80) ? STOP_CALL : STOP_SIGNAL;
    case PTRACE_EVENT_SECCOMP:
        return STOP_CALL;
    case PTRACE_EVENT_FORK:
    case PTRACE_EVENT_VFORK:
    case PTRACE_EVENT_CLONE:
        return STOP_CLONE;
    case PTRACE_EVENT_EXEC:
        return STOP_EXEC;
    case PTRACE_EVENT_EXIT:
        return STOP_EXIT;
    default:
        return signal == SIGTRAP ? STOP_TRAP : STOP_GROUP;
    }
}

/* A `tid` of 0 means any. */
static Stop peek(int tid, int flags)
{
    siginfo_t info = {0};
    if (waitid(tid ? P_PID : P_ALL, tid, &info, WEXITED | WNOWAIT | __WALL | flags) < 0)
        return (Stop){.kind = errno == ECHILD && !tid ? STOP_ALL_GONE : STOP_NOTHING};
    Stop stop = {.tid = info.si_pid};
    if (!stop.tid)
        return stop;
    if (info.si_code == CLD_TRAPPED) {
        stop.signal = info.si_status & 0xff;
        stop.kind = kind_of_trap(info.si_status >> 8, stop.signal);
    } else {
        stop.kind = STOP_DEATH;
        stop.status = info.si_code == CLD_EXITED ? W_EXITCODE(info.si_status, 0) : info.si_status;
    }
    return stop;
}

void stop_consume(const Stop *stop)
{
    siginfo_t info;
    int state = stop->kind == STOP_DEATH ? WEXITED : WSTOPPED;
    waitid(P_PID, stop->tid, &info, state | WNOHANG | __WALL);
}

Stop stop_await(int tid)
{
    Stop stop = {0};
    for (int64_t until_us = g_get_monotonic_time() + POLL_US;
         !stop.kind && g_get_monotonic_time() < until_us;)
        stop = peek(tid, WNOHANG);
    /* A leader's death is not reported until the other threads', but its last stop is. */
    while (!stop.kind && thread_is_traced(tid))
        stop = peek(tid, 0);
    return stop;
}

Stop stop_of(int tid)
{
    return peek(tid, WNOHANG);
}

bool thread_is_traced(int tid)
{
    siginfo_t info;
    return waitid(P_PID, tid, &info, WEXITED | WNOWAIT | WNOHANG | __WALL) == 0;
}

bool stop_read_message(int tid, unsigned long *message)
{
    return ptrace(PTRACE_GETEVENTMSG, tid, NULL, message) == 0;
}

uint64_t stop_peek(int tid, uint64_t address)
{
    errno = 0;
    uint64_t word = ptrace(PTRACE_PEEKDATA, tid, address, NULL);
    return errno ? 0 : word;
}

void waiter_init(Waiter *waiter, GHashTable *tasks, bool can_poll)
{
    *waiter = (Waiter){.tasks = tasks, .can_poll = can_poll};
    waiter->sweep = g_array_new(false, false, sizeof(int));
}

/* The kernel always answers with the first stopped thread in its list. A few busy threads could
 * keep the others waiting for ever, so now and then each is asked in turn. */
static Stop sweep(Waiter *waiter)
{
    GArray *tids = waiter->sweep;
    unsigned count = g_hash_table_size(waiter->tasks);
    if (!tids->len && count > 2 && ++waiter->since_sweep > MAX(SWEEP_MIN_STOPS, count / 4)) {
        waiter->since_sweep = 0;
        GHashTableIter tasks;
        void *key;
        g_hash_table_iter_init(&tasks, waiter->tasks);
        while (g_hash_table_iter_next(&tasks, &key, NULL))
            g_array_append_val(tids, (int){GPOINTER_TO_INT(key)});
    }
    while (tids->len) {
        Stop stop = peek(g_array_index(tids, int, tids->len - 1), WNOHANG);
        g_array_set_size(tids, tids->len - 1);
        if (stop.kind)
            return stop;
    }
    return (Stop){0};
}

/* Stops come in bursts, and polling spares the next one the cost of waking us. Where they do not,
 * it backs off, so that a quiet program leaves us asleep. */
static Stop poll_briefly(Waiter *waiter)
{
    if (!waiter->can_poll || (waiter->polls_to_skip && waiter->polls_to_skip--))
        return (Stop){0};
    bool many = g_hash_table_size(waiter->tasks) > MANY_TASKS;
    int tid = many && waiter->since_sweep % 16 ? waiter->last.tid : 0;
    int64_t until_us = g_get_monotonic_time() + POLL_US;
    do {
        Stop stop = peek(tid, WNOHANG);
        if (stop.kind) {
            waiter->skip_after_miss /= 2;
            return stop;
        }
    } while (g_get_monotonic_time() < until_us);
    waiter->polls_to_skip = waiter->skip_after_miss / 4;
    waiter->skip_after_miss = MIN(waiter->skip_after_miss * 2 + 1, 4 * SKIPPED_MAX);
    return (Stop){0};
}

Stop waiter_next(Waiter *waiter)
{
    Stop stop = sweep(waiter);
    if (!stop.kind)
        stop = poll_briefly(waiter);
    if (!stop.kind)
        stop = peek(0, 0);
    waiter->last = stop;
    return stop;
}
