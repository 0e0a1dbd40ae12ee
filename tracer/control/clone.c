#include "tracer/control/clone.h"

#include "tracer/kernel/filter.h"
#include "tracer/model/lifecycle.h"
#include "tracer/thread_stacks/thread_stacks.h"
#include "tracer/touch/touch.h"

#include <errno.h>
#include <linux/sched.h>
#include <signal.h>
#include <sys/ptrace.h>

static void set_flags_register(int tid, uint64_t flags)
{
    Cpu cpu;
    if (!cpu_read(tid, &cpu))
        return;
    cpu_set_first_argument(&cpu, flags);
    cpu_write(tid, &cpu);
}

void clone_keep_traced(TracedThread *thread)
{
    Session *session = thread->session;
    if (session->mode != MODE_FILTERED)
        return;
    uint64_t first = thread->call.arguments[0], flags = first;
    if (thread->call.id == CALL_CLONE3) {
        errno = 0;
        flags = ptrace(PTRACE_PEEKDATA, thread->task.tid, first, NULL);
        if (!errno && flags & CLONE_UNTRACED)
            ptrace(PTRACE_POKEDATA, thread->task.tid, first, flags & ~(uint64_t)CLONE_UNTRACED);
    } else if (flags & CLONE_UNTRACED) {
        set_flags_register(thread->task.tid, flags & ~(uint64_t)CLONE_UNTRACED);
        thread->untraced_flags = flags;
    }
    if (flags == (CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_UNTRACED))
        session_warn(session, "LeakSanitizer cannot check a traced program, and will fail it; set "
                              "LSAN_OPTIONS=detect_leaks=0 for this run");
}

/* On aarch64 that register takes the result, and the write is lost or must not be made. */
void clone_restore_flags(TracedThread *thread)
{
    Cpu cpu;
    uint64_t flags = thread->untraced_flags;
    thread->untraced_flags = 0;
    if (flags && cpu_read(thread->task.tid, &cpu) &&
        cpu_argument(&cpu, 0) == (flags & ~(uint64_t)CLONE_UNTRACED) && cpu_argument(&cpu, 0))
        set_flags_register(thread->task.tid, flags);
}

/* The kind of event does not tell what the child shares; only the flags do. */
static bool read_request(Task *parent, const Cpu *cpu, CloneRequest *request)
{
    struct clone_args arguments = {0};
    switch (call_identify(cpu_audit_arch(cpu), cpu_call_number(cpu))) {
    case CALL_FORK:
        return true;
    case CALL_VFORK:
        request->flags = CLONE_VM | CLONE_VFORK;
        return true;
    case CALL_CLONE:
        request->flags = cpu_argument(cpu, 0);
        request->stack.end = cpu_argument(cpu, 1);
        request->parent_tid_address = cpu_argument(cpu, 2);
        return true;
    case CALL_CLONE3:
        if (!task_space(parent) || space_read(parent, cpu_argument(cpu, 0), &arguments,
                                              CLONE_ARGS_SIZE_VER0) < CLONE_ARGS_SIZE_VER0)
            return false;
        request->flags = arguments.flags;
        request->stack = (Range){arguments.stack, arguments.stack + arguments.stack_size};
        request->parent_tid_address = arguments.parent_tid;
        return true;
    default:
        return false;
    }
}

/* Signal 0 to a thread of a group only says whether it is one. */
static bool is_thread_of(const Tracee *tracee, int tid)
{
    return tgkill(tracee->pid, tid, 0) == 0 || errno == EPERM;
}

static void adopt_process(Model *model, Task *task, const Tracee *parent)
{
    Tracee *tracee = tracee_create(model, task->tid, parent);
    task_join(task, tracee);
    if (tracee->record)
        tracee_load(model, tracee, task->tid, FRAME_UNOBSERVED);
}

void clone_adopt(TracedThread *thread)
{
    Model *model = &thread->session->model;
    Task *task = &thread->task;
    queue_for_each (tracee, Tracee, &model->tracees) {
        if (is_thread_of(tracee, task->tid)) {
            task_join(task, tracee);
            return;
        }
    }
    ProcDir dir = procfs_dir(&model->procfs, task->tid, task->tid);
    g_autofree char *status = proc_dir_read(&dir, "status", NULL);
    if (proc_number(status, "Tgid", 10) != proc_number(status, "Pid", 10))
        return; /* a thread of a process that has ended */
    adopt_process(model, task, tracee_find(model, (int)proc_number(status, "PPid", 10)));
}

static void enter_child(Model *model, Task *parent, Task *child)
{
    Cpu cpu;
    CloneRequest request = {0};
    AddressSpace *space = task_space(parent);
    if (!cpu_read(parent->tid, &cpu) || !read_request(parent, &cpu, &request)) {
        if (is_thread_of(parent->tracee, child->tid))
            task_join(child, parent->tracee);
        else
            adopt_process(model, child, parent->tracee);
        return;
    }
    if (request.flags & CLONE_THREAD) {
        task_join(child, parent->tracee);
        if (space)
            thread_stacks_begin_thread(child, parent, &cpu, &request);
        return;
    }
    Tracee *tracee = tracee_create(model, child->tid, parent->tracee);
    task_join(child, tracee);
    if (!tracee->record && request.flags & CLONE_VM)
        tracee->lender_pid = parent->tracee->pid;
    if (!tracee->record || !space)
        return;
    if (request.flags & CLONE_VM)
        space_share(space, tracee);
    else
        task_fork(parent, child);
}

TracedThread *clone_announce(TracedThread *parent)
{
    Session *session = parent->session;
    unsigned long tid;
    if (!stop_read_message(parent->task.tid, &tid))
        return NULL;
    TracedThread *child = thread_find(session, (int)tid);
    if (child ? child->hold != HOLD_FOR_PARENT : !thread_is_traced((int)tid))
        return NULL;
    child = child ?: thread_create(session, (int)tid);
    child->untraced_flags = parent->untraced_flags;
    if (parent->is_seized && session->phase == RECORDING)
        touch_follow(&session->model, &child->task);
    if (parent->task.tracee && session->phase != AFTER_RECORDING)
        enter_child(&session->model, &parent->task, &child->task);
    clone_restore_flags(parent);
    return child;
}
