#include "tracer/self/setup.h"

#include "base/error.h"
#include "tracer/kernel/proc.h"
#include "tracer/self/rlimits.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#define OLDEST_KERNEL "5.3"

bool setup_check_kernel(GError **error)
{
    struct utsname system;
    return uname(&system) < 0 || strverscmp(system.release, OLDEST_KERNEL) >= 0 ||
           fail(error, "recording needs Linux " OLDEST_KERNEL " or later, and this is %s",
                system.release);
}

bool setup_explain_refusal(int pid, int code, bool attaching, GError **error)
{
    if (code == ESRCH)
        return fail(error, "there is no process %d", pid);
    ProcDir dir = procfs_dir(&(Procfs){0}, pid, pid);
    g_autofree char *status = proc_dir_read(&dir, "status", NULL);
    g_autofree char *own = proc_dir_read(&(ProcDir){"/proc/self"}, "status", NULL);
    g_autofree char *yama =
        proc_dir_read(&(ProcDir){"/proc/sys/kernel/yama"}, "ptrace_scope", NULL);
    long scope = yama ? strtol(yama, NULL, 10) : 0;
    int tracer = (int)proc_number(status, "TracerPid", 10);
    const char *lead = "ptrace is refused";
    if (tracer)
        return fail(error,
                    "%s: process %d is already traced by process %d; run it without the "
                    "other debugger or tracer",
                    lead, pid, tracer);
    if (geteuid() != 0 && status && proc_number(status, "Uid", 10) != geteuid())
        return fail(error,
                    "%s: process %d belongs to another user; run pagetrace as that user or "
                    "as root",
                    lead, pid);
    if (scope >= 3)
        return fail(error, "%s: kernel.yama.ptrace_scope is 3, which only a reboot lowers", lead);
    if (scope > !attaching && geteuid() != 0)
        return fail(error,
                    "%s: kernel.yama.ptrace_scope is %ld; run pagetrace as root, or lower it "
                    "with 'sysctl kernel.yama.ptrace_scope=%d'",
                    lead, scope, !attaching);
    if (proc_number(own, "Seccomp", 10))
        return fail(error,
                    "%s, probably by a seccomp profile; in a container, add "
                    "--cap-add=SYS_PTRACE",
                    lead);
    return fail(error,
                "%s (%s): the process may be non-dumpable, or a security module forbids it; "
                "try as root, with CAP_SYS_PTRACE",
                lead, g_strerror(code));
}

bool setup_prepare_process(GError **error)
{
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    /* While we are stopped, so is the program. */
    signal(SIGTSTP, SIG_IGN);
    signal(SIGTTOU, SIG_IGN);
    return rlimits_adopt(error);
}

static sigset_t block_signals(void)
{
    sigset_t blocked, before;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGBUS);
    sigdelset(&blocked, SIGSEGV);
    sigdelset(&blocked, SIGABRT);
    sigdelset(&blocked, SIGTRAP);
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    return before;
}

GThread *setup_start_thread(const char *name, GThreadFunc work, void *data)
{
    sigset_t before = block_signals();
    GThread *thread = g_thread_try_new(name, work, data, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return thread;
}

bool setup_run_tracing_thread(GThreadFunc trace, void *data, GError **error)
{
    block_signals();
    GThread *thread = setup_start_thread("pagetrace", trace, data);
    if (!thread)
        return fail(error, "cannot start a thread; check 'ulimit -u' and the limits on memory");
    g_thread_join(thread);
    return true;
}
