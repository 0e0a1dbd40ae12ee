#include "tracer/wakeups/partial_io.h"

#include "tracer/wakeups/deadline.h"
#include "tracer/wakeups/remainder.h"

#include <errno.h>
#include <sys/ptrace.h>

enum { KERNEL_RESTART = -512 }; /* ERESTARTSYS */
/* Signals may come faster than the whole call can be made. */
enum { STARTS_OVER_MAX = 16 };

static void start_part(Wakeup *thread)
{
    PartialIo *io = &thread->io;
    Cpu cpu = io->original;
    cpu_make_call(&cpu, io->part.number, io->part.arguments);
    io->in_part = cpu_write(thread->tid, &cpu);
}

void partial_io_give_back(Wakeup *thread)
{
    PartialIo *io = &thread->io;
    if (!io->in_part)
        return;
    Cpu cpu = io->original;
    cpu_set_result(&cpu, (int64_t)io->done);
    cpu_write(thread->tid, &cpu);
    io->in_part = false;
}

/* After a part, aarch64 shows that part's first argument, so the call is read only once. */
void partial_io_go_on(Wakeup *thread, const Cpu *cpu, uint64_t done)
{
    PartialIo *io = &thread->io;
    const Interruptible *call = interruptible_find(cpu_call_number(cpu));
    if (io->call != call || io->done != done) {
        *io = (PartialIo){call, *cpu, .done = done};
        if (!remainder_set_goal(thread, io))
            io->call = NULL;
    }
    if (!io->call || !remainder_next_part(thread->tid, io, &io->part)) {
        io->call = NULL;
        return;
    }
    if (thread->may_outlive_us &&
        (io->starts_over++ >= STARTS_OVER_MAX || !remainder_start_over(thread, io, &io->part)))
        return;
    if (!io->deadline.time_us)
        io->deadline = deadline_of_call(thread, &io->original);
    io->may_retry = true;
    if (!deadline_has_passed(io->deadline))
        start_part(thread);
}

static void count_result(Wakeup *thread, uint64_t result)
{
    PartialIo *io = &thread->io;
    uint64_t address = io->part.length_address;
    if (io->part.starts_over) {
        io->done = result;
        return;
    }
    if (address)
        ptrace(PTRACE_POKEDATA, thread->tid, address, stop_peek(thread->tid, address) + result);
    else
        io->done += result;
    if (io->call->timeout == TIMEOUT_OF_SOCKET)
        io->deadline = (Deadline){0};
}

/* If another signal has cut this part short, its own stop comes next. recvmmsg keeps the news of
 * its interruption for the next call, which so fails without one. */
static void end_part(Wakeup *thread, int64_t result)
{
    PartialIo *io = &thread->io;
    Part *part = &io->part;
    if (result > 0 && !part->only_waits)
        count_result(thread, result);
    bool retries = io->may_retry && (result == -EINTR || result == KERNEL_RESTART);
    io->may_retry &= !retries;
    bool is_whole = !part->starts_over && !part->only_waits && (uint64_t)result == part->amount;
    if (retries || (is_whole && remainder_next_part(thread->tid, io, part)))
        start_part(thread);
    else
        partial_io_give_back(thread);
}

void partial_io_follow_call(Wakeup *thread, bool at_exit, int64_t result)
{
    if (!thread->io.in_part)
        thread->io.call = NULL;
    else if (at_exit)
        end_part(thread, result);
}
