#include "tracer/transfer.h"

#include "tracer/deadline.h"
#include "tracer/remainder.h"

#include <errno.h>
#include <sys/ptrace.h>

enum { KERNEL_RESTART = -512 }; /* ERESTARTSYS */
/* Signals may come faster than the whole call can be made. */
enum { STARTS_OVER_MAX = 16 };

static void start_part(Task *task)
{
    Transfer *transfer = &task->transfer;
    Cpu cpu = transfer->original;
    cpu_make_call(&cpu, transfer->part.number, transfer->part.arguments);
    transfer->in_part = cpu_write(task->tid, &cpu);
}

void transfer_give_back(Task *task)
{
    Transfer *transfer = &task->transfer;
    if (!transfer->in_part)
        return;
    Cpu cpu = transfer->original;
    cpu_set_result(&cpu, (int64_t)transfer->done);
    cpu_write(task->tid, &cpu);
    transfer->in_part = false;
}

/* After a part, aarch64 shows that part's first argument, so the call is read only once. */
void transfer_go_on(const Session *session, Task *task, const Cpu *cpu, uint64_t done)
{
    Transfer *transfer = &task->transfer;
    const Interruptible *call = interruptible_find(cpu_call_number(cpu));
    if (transfer->call != call || transfer->done != done) {
        *transfer = (Transfer){call, *cpu, .done = done};
        if (!remainder_set_goal(session, task, transfer))
            transfer->call = NULL;
    }
    if (!transfer->call || !remainder_next_part(task->tid, transfer, &transfer->part)) {
        transfer->call = NULL;
        return;
    }
    if ((session->attached || session->detaching) &&
        (transfer->starts_over++ >= STARTS_OVER_MAX ||
         !remainder_start_over(session, task, transfer, &transfer->part)))
        return;
    if (!transfer->deadline.time_us)
        transfer->deadline = deadline_of_call(session, task, &transfer->original);
    transfer->may_retry = true;
    if (!deadline_has_passed(transfer->deadline))
        start_part(task);
}

static void count_result(Task *task, uint64_t result)
{
    Transfer *transfer = &task->transfer;
    uint64_t address = transfer->part.length_address;
    if (transfer->part.starts_over) {
        transfer->done = result;
        return;
    }
    if (address)
        ptrace(PTRACE_POKEDATA, task->tid, address, stop_peek(task->tid, address) + result);
    else
        transfer->done += result;
    if (transfer->call->timeout == TIMEOUT_OF_SOCKET)
        transfer->deadline = (Deadline){0};
}

/* If another signal has cut this part short, its own stop comes next. recvmmsg keeps the news of
 * its interruption for the next call, which so fails without one. */
static void end_part(Task *task, int64_t result)
{
    Transfer *transfer = &task->transfer;
    Part *part = &transfer->part;
    if (result > 0 && !part->only_waits)
        count_result(task, result);
    bool retries = transfer->may_retry && (result == -EINTR || result == KERNEL_RESTART);
    transfer->may_retry &= !retries;
    bool is_whole = !part->starts_over && !part->only_waits && (uint64_t)result == part->amount;
    if (retries || (is_whole && remainder_next_part(task->tid, transfer, part)))
        start_part(task);
    else
        transfer_give_back(task);
}

void transfer_follow_call(Task *task, bool at_exit, int64_t result)
{
    if (!task->transfer.in_part)
        task->transfer.call = NULL;
    else if (at_exit)
        end_part(task, result);
}
