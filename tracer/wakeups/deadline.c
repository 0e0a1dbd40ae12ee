#include "tracer/wakeups/deadline.h"

#include "tracer/wakeups/descriptor.h"

#include <errno.h>

/* io_uring_enter's flags, and where its timeout lies among its extended arguments. */
enum { RING_EXTENDED = 8, RING_ABSOLUTE = 32, RING_REGISTERED = 64, RING_TIMEOUT_OFFSET = 16 };

enum { UNKNOWN_TIMEOUT_US = 5 * G_USEC_PER_SEC };

/* These give UINT64_MAX for no timeout, and 0 for one that cannot be read. */
static uint64_t timespec_timeout_us(int tid, uint64_t address)
{
    if (!address)
        return UINT64_MAX;
    uint64_t seconds = stop_peek(tid, address),
             nanoseconds = stop_peek(tid, address + sizeof seconds);
    return seconds > UINT32_MAX ? UINT64_MAX
                                : seconds * G_USEC_PER_SEC + (nanoseconds + 999) / 1000;
}

static uint64_t ring_timeout_us(int tid, const Cpu *cpu)
{
    uint64_t flags = cpu_argument(cpu, 3), extended = cpu_argument(cpu, 4);
    if (!(flags & RING_EXTENDED) || flags & RING_ABSOLUTE)
        return UINT64_MAX;
    if (flags & RING_REGISTERED)
        return 0;
    return timespec_timeout_us(tid, stop_peek(tid, extended + RING_TIMEOUT_OFFSET));
}

/* The socket of a copy is at either end. */
static uint64_t socket_timeout_us(const Wakeup *thread, const Cpu *cpu, const Interruptible *call,
                                  int *timed_out)
{
    bool sends = call->sends;
    Descriptor file = descriptor_inspect(thread, cpu_argument(cpu, call->output_argument));
    if (!descriptor_is_socket(&file) &&
        (call->work == WORK_SPLICE || call->work == WORK_SENDFILE)) {
        file = descriptor_inspect(thread, cpu_argument(cpu, call->work == WORK_SENDFILE));
        sends = false;
    }
    if (!descriptor_is_socket(&file))
        return file.kind ? UINT64_MAX : 0;
    if (file.is_local)
        *timed_out = -EAGAIN;
    if (!file.knows_options)
        return 0;
    return (sends ? file.send_timeout_us : file.receive_timeout_us) ?: UINT64_MAX;
}

static uint64_t timeout_us(const Wakeup *thread, const Cpu *cpu, const Interruptible *call,
                           int *timed_out)
{
    uint64_t given = cpu_argument(cpu, call->timeout_argument);
    switch (call->timeout) {
    case TIMEOUT_MS:
        return (int)given < 0 ? UINT64_MAX : (uint64_t)(int)given * 1000;
    case TIMEOUT_TIMESPEC:
        return timespec_timeout_us(thread->tid, given);
    case TIMEOUT_OF_SOCKET:
        return socket_timeout_us(thread, cpu, call, timed_out);
    case TIMEOUT_OF_RING:
        return ring_timeout_us(thread->tid, cpu);
    default:
        return call->timeout == TIMEOUT_NONE ? UINT64_MAX : 0;
    }
}

Deadline deadline_of_call(const Wakeup *thread, const Cpu *cpu)
{
    const Interruptible *call = interruptible_find(cpu_call_number(cpu));
    int timed_out = call->timed_out;
    uint64_t wait_us = timeout_us(thread, cpu, call, &timed_out);
    uint64_t now_us = g_get_monotonic_time();
    if (!wait_us)
        return (Deadline){now_us + UNKNOWN_TIMEOUT_US, -EINTR};
    return (Deadline){wait_us == UINT64_MAX ? wait_us : now_us + wait_us, timed_out};
}

bool deadline_has_passed(Deadline deadline)
{
    return (uint64_t)g_get_monotonic_time() >= deadline.time_us;
}
