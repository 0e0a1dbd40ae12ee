#include "tracer/kernel/remote.h"

#include "tracer/kernel/wait.h"

#include <errno.h>
#include <sched.h>
#include <sys/ptrace.h>

enum { PAUSE_MAX_US = 200 * 1000 };

static bool run_to_exit(Remote *remote)
{
    struct __ptrace_syscall_info info = {0};
    while (!remote->is_lost && info.op != PTRACE_SYSCALL_INFO_EXIT) {
        remote->is_lost = ptrace(PTRACE_SYSCALL, remote->tid, NULL, 0) < 0 ||
                          stop_await(remote->tid).kind != STOP_CALL ||
                          ptrace(PTRACE_GET_SYSCALL_INFO, remote->tid, sizeof info, &info) < 0;
    }
    return !remote->is_lost;
}

bool remote_begin(Remote *remote, int tid, uint64_t instruction, bool at_entry)
{
    *remote = (Remote){.tid = tid, .instruction = instruction};
    uint64_t all = UINT64_MAX, arguments[6];
    if (!cpu_read(tid, &remote->saved) || remote->saved.compat ||
        ptrace(PTRACE_GETSIGMASK, tid, sizeof all, &remote->blocked) < 0 ||
        ptrace(PTRACE_SETSIGMASK, tid, sizeof all, &all) < 0)
        return false;
    if (!at_entry)
        return true;
    for (unsigned i = 0; i < G_N_ELEMENTS(arguments); i++)
        arguments[i] = cpu_argument(&remote->saved, i);
    cpu_make_call(&remote->saved, cpu_call_number(&remote->saved), arguments);
    arch_skip_call(tid, -ENOSYS);
    run_to_exit(remote);
    return true;
}

int64_t remote_call(Remote *remote, long number, const uint64_t arguments[6])
{
    Cpu cpu = remote->saved;
    cpu_make_call(&cpu, number, arguments);
    cpu_set_pc(&cpu, remote->instruction);
    if (remote->is_lost || !cpu_write(remote->tid, &cpu) || !run_to_exit(remote) ||
        !cpu_read(remote->tid, &cpu))
        return -ESRCH;
    return (int64_t)cpu_registers(&cpu).general[0];
}

bool remote_end(Remote *remote)
{
    cpu_write(remote->tid, &remote->saved);
    ptrace(PTRACE_SETSIGMASK, remote->tid, sizeof remote->blocked, &remote->blocked);
    return !remote->is_lost;
}

static bool is_running(const ProcDir *dir)
{
    g_autofree char *stat = proc_dir_read(dir, "stat", NULL);
    const char *name_end = stat ? strrchr(stat, ')') : NULL;
    return name_end && g_str_has_prefix(name_end, ") R");
}

/* With an interrupt pending, a thread that is not running can run no more of the program. */
Pause remote_pause(int tid, const ProcDir *dir, bool even_asleep, bool *interrupted, Cpu *cpu)
{
    int64_t until_us = g_get_monotonic_time() + PAUSE_MAX_US;
    for (bool first = true; !cpu_read(tid, cpu); first = false) {
        bool runs = is_running(dir);
        if (first && (runs || even_asleep))
            *interrupted |= ptrace(PTRACE_INTERRUPT, tid, NULL, NULL) == 0;
        else if (!runs)
            return cpu_read(tid, cpu) ? PAUSE_STOPPED : PAUSE_ASLEEP;
        if (g_get_monotonic_time() > until_us)
            return PAUSE_FAILED;
        sched_yield();
    }
    return PAUSE_STOPPED;
}
