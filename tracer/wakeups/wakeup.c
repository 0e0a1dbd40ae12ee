#include "tracer/wakeups/wakeup.h"

#include "tracer/wakeups/deadline.h"
#include "tracer/wakeups/partial_io.h"

#include <errno.h>
#include <signal.h>
#include <sys/syscall.h>

static bool is_needless(const Wakeup *thread, int signal)
{
    if (!signal)
        return true;
    ProcDir dir = wakeup_dir(thread);
    g_autofree char *status = proc_dir_read(&dir, "status", NULL);
    uint64_t bit = UINT64_C(1) << (signal - 1);
    bool by_default =
        signal == SIGCHLD || signal == SIGWINCH || signal == SIGURG || signal == SIGCONT;
    return status && (proc_number(status, "SigIgn", 16) & bit ||
                      (by_default && !(proc_number(status, "SigCgt", 16) & bit)));
}

/* NULL unless the thread is just back from a call that a wake-up may have spoiled. */
static const Interruptible *read_suspect(int tid, Cpu *cpu, int64_t *result)
{
    if (!cpu_read_returned_call(tid, cpu, result))
        return NULL;
    const Interruptible *call = interruptible_find(cpu_call_number(cpu));
    return call && (*result == -EINTR || (call->work && *result >= 0)) ? call : NULL;
}

/* While polling, no return from a handler is seen. */
static bool may_be_back_from_handler(const Wakeup *thread, const Restart *restart, int signal)
{
    return arch_confuses_signal_returns &&
           ((restart->active && restart->number == SYS_rt_sigreturn) ||
            (signal && thread->is_polled));
}

static void start_again(Wakeup *thread, Cpu *cpu)
{
    Restart *restart = &thread->restart;
    if (!restart->active)
        *restart = (Restart){true, cpu_call_number(cpu), deadline_of_call(thread, cpu)};
    restart->active = !deadline_has_passed(restart->deadline);
    if (restart->active)
        cpu_restart_call(cpu);
    else
        cpu_set_result(cpu, restart->deadline.result);
    cpu_write(thread->tid, cpu);
}

void wakeup_undo(Wakeup *thread, int signal)
{
    Restart *restart = &thread->restart;
    partial_io_give_back(thread); /* a handler must find the thread as its own call left it */
    if (may_be_back_from_handler(thread, restart, signal))
        return;
    if (restart->active)
        arch_cancel_restart(thread->tid, restart->number);
    Cpu cpu;
    int64_t result;
    const Interruptible *call = read_suspect(thread->tid, &cpu, &result);
    if (!call)
        return;
    if (!is_needless(thread, signal))
        restart->active = false;
    else if (result == -EINTR)
        start_again(thread, &cpu);
    else if (signal != SIGPIPE && signal != SIGXFSZ) /* those come from the call itself */
        partial_io_go_on(thread, &cpu, result);
}

/* A connection that is still under way reports that differently to a second call. */
static void mend_result(int tid, uint64_t number, int64_t result)
{
    Cpu cpu;
    if (number != SYS_connect || result != -EALREADY || !cpu_read(tid, &cpu))
        return;
    cpu_set_result(&cpu, -EINPROGRESS);
    cpu_write(tid, &cpu);
}

void wakeup_follow_call(Wakeup *thread, bool at_exit, uint64_t number, int64_t result)
{
    Restart *restart = &thread->restart;
    partial_io_follow_call(thread, at_exit, result);
    Cpu cpu;
    if (!at_exit && arch_confuses_signal_returns && number == SYS_rt_sigreturn) {
        *restart = (Restart){true, .number = number};
    } else if (!at_exit) {
        restart->active &= number == restart->number;
    } else if (restart->active && restart->number == SYS_rt_sigreturn) {
        restart->active = read_suspect(thread->tid, &cpu, &result);
    } else if (restart->active) {
        mend_result(thread->tid, restart->number, result);
        restart->active = result == -EINTR;
    }
}
