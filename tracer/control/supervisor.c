#include "tracer/control/supervisor.h"

#include "tracer/agent/agent.h"
#include "tracer/agent/inside/protocol.h"
#include "tracer/control/clone.h"
#include "tracer/control/mark_socket.h"
#include "tracer/control/recording.h"
#include "tracer/control/tick.h"
#include "tracer/kernel/filter.h"
#include "tracer/model/calls.h"
#include "tracer/model/in_flight.h"
#include "tracer/model/lifecycle.h"
#include "tracer/model/snapshots.h"
#include "tracer/model/unwind.h"
#include "tracer/thread_stacks/thread_stacks.h"
#include "tracer/wakeups/wakeup.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>

enum { UNANNOUNCED_WAIT_US = 200 * 1000, SAVE_SLICE_US = 1000 };

static bool is_recording(const Session *session)
{
    return session->phase != AFTER_RECORDING;
}

static bool has_its_files(const TracedThread *thread, bool patient)
{
    AddressSpace *space = task_space(&thread->task);
    return !space || !is_recording(thread->session) || thread->session->mode == MODE_DETACHING ||
           process_code_is_ready(&space->code, patient);
}

/* A request can fail at any time, since the thread can be killed; its death is then the next that
 * we hear of it. */
static void resume(TracedThread *thread, int signal)
{
    const Session *session = thread->session;
    Task *task = &thread->task;
    if (!has_its_files(thread, true)) {
        thread_hold(thread, HOLD_FOR_FILES, &(Stop){.tid = task->tid, .signal = signal});
        return;
    }
    bool has_work =
        is_recording(session) && session->mode != MODE_DETACHING && agent_has_work(task);
    if (has_work && thread->can_make_calls && !agent_work(task))
        return;
    if (is_recording(session))
        agent_update(task);
    const Wakeup *wakeup = &thread->wakeup;
    bool every_call = session->mode == MODE_EVERY_CALL && task_space(task);
    bool needs_exit = task->call.awaits_result || (has_work && thread->at_call_entry);
    bool watched = wakeup->io.in_part || (is_recording(session) && (needs_exit || every_call)) ||
                   ((wakeup->restart.active || wakeup->io.call) && session->mode != MODE_DETACHING);
    thread->stops_at_next_call = watched && !thread->at_call_entry;
    ptrace(watched ? PTRACE_SYSCALL : PTRACE_CONT, task->tid, NULL, signal);
}

static Wakeup *wakeup_of(TracedThread *thread)
{
    const Session *session = thread->session;
    Wakeup *wakeup = &thread->wakeup;
    wakeup->procfs = &session->model.procfs;
    wakeup->tid = thread->task.tid;
    wakeup->pid = thread->task.tracee ? thread->task.tracee->pid : 0;
    wakeup->may_outlive_us = session->model.attached || session->mode == MODE_DETACHING;
    wakeup->is_polled = session->model.polling;
    return wakeup;
}

static Call read_call(const struct __ptrace_syscall_info *info)
{
    const Convention *convention = convention_find(info->arch);
    Call call = {.id = call_identify(info->arch, info->entry.nr),
                 .number = info->entry.nr,
                 .word_bytes = convention ? convention->word_bytes : 8};
    for (size_t i = 0; i < G_N_ELEMENTS(call.arguments); i++)
        call.arguments[i] =
            call.word_bytes == 4 ? (uint32_t)info->entry.args[i] : info->entry.args[i];
    return call;
}

static void on_futex(TracedThread *thread)
{
    bool asks = thread->call.arguments[5] >> 32 == AGENT_MARKER && is_recording(thread->session);
    uint64_t answer =
        asks ? agent_answer(&thread->session->model, &thread->task, &thread->call) : 0;
    if (answer)
        arch_skip_call(thread->task.tid, (int64_t)answer);
    resume(thread, 0);
}

/* An acquisition is unwound while the call runs: the exit stop keeps the stack still. */
static void on_call_entry(TracedThread *thread, uint64_t site)
{
    Session *session = thread->session;
    Task *task = &thread->task;
    Call *call = &thread->call;
    if (call->id == CALL_CLONE || call->id == CALL_CLONE3)
        clone_keep_traced(thread);
    if (!is_recording(session)) {
        resume(thread, 0);
        return;
    }
    task_end_call(task);
    agent_drain(&session->model);
    EntryOutcome outcome = agent_before_call(task, call, site, session->mode == MODE_FILTERED);
    thread->at_call_entry = outcome == ENTRY_GOES_ON;
    if (outcome == ENTRY_LOST)
        return;
    if (call->id == CALL_SIGALTSTACK)
        thread_stacks_set_altstack(task, call->arguments[0], call->word_bytes);
    call->is_sample = session->mode == MODE_FILTERED && !session->model.options->exact_commits;
    Cpu cpu = {0};
    bool unwinds = outcome == ENTRY_GOES_ON && call_enter(task, call) == NEED_RESULT_AND_STACK;
    /* The agent takes a release only on a stack that it knows. */
    bool teaches =
        !unwinds && task_space(task) && task_space(task)->has_unseen_calls && !agent_knows(task);
    if ((unwinds || teaches) && cpu_read(task->tid, &cpu) && teaches)
        task_unwind(task, &cpu, true);
    resume(thread, 0);
    if (unwinds)
        call_meanwhile(task, call, &cpu);
}

/* With such a result the kernel has more to do with the call, and with the signal mask. */
static bool is_interruption(int64_t result)
{
    enum { FIRST_RESTART = -516, LAST_RESTART = -512 };
    return result == -EINTR || (result >= FIRST_RESTART && result <= LAST_RESTART);
}

/* Returns whether the call was one that we account. */
static bool on_call(TracedThread *thread)
{
    const Session *session = thread->session;
    Task *task = &thread->task;
    struct __ptrace_syscall_info info = {0};
    ptrace(PTRACE_GET_SYSCALL_INFO, task->tid, sizeof info, &info);
    bool at_exit = info.op == PTRACE_SYSCALL_INFO_EXIT;
    thread->at_call_entry = !at_exit;
    wakeup_follow_call(wakeup_of(thread), at_exit, info.entry.nr, info.exit.rval);
    if (at_exit) {
        thread->can_make_calls = !thread->wakeup.io.call && !thread->wakeup.restart.active &&
                                 !is_interruption(info.exit.rval);
        if (is_recording(session))
            agent_drain(&thread->session->model);
        bool awaited = task->call.awaits_result && is_recording(session);
        uint64_t result = info.exit.rval;
        if (awaited)
            call_exit(task, &thread->call, thread->call.word_bytes == 4 ? (uint32_t)result : result,
                      info.exit.is_error);
        resume(thread, 0);
        return awaited;
    }
    bool filtered = info.op == PTRACE_SYSCALL_INFO_SECCOMP;
    CallId id = info.op ? call_identify(info.arch, info.entry.nr) : CALL_NONE;
    if (filtered && info.seccomp.ret_data != FILTER_DATA &&
        (id == CALL_NONE || id >= CALL_FORK || id == CALL_FUTEX))
        arch_skip_call(task->tid, -ENOSYS); /* the program's own filter, which expects no tracer */
    if (id == CALL_NONE || filtered != (session->mode == MODE_FILTERED)) {
        resume(thread, 0);
        return false;
    }
    thread->call = read_call(&info);
    if (id == CALL_FUTEX) {
        on_futex(thread);
        return false;
    }
    on_call_entry(thread, info.instruction_pointer);
    return !task->call.awaits_result;
}

static void go_on_from_trap(TracedThread *thread, const Stop *stop)
{
    if (stop->kind == STOP_GROUP)
        ptrace(PTRACE_LISTEN, stop->tid, NULL, 0);
    else
        resume(thread, stop->kind == STOP_TRAP ? 0 : stop->signal);
}

static void release(TracedThread *thread)
{
    if (thread->hold == HOLD_FOR_PARENT)
        clone_restore_flags(thread);
    thread_end_hold(thread);
    go_on_from_trap(thread, &thread->held_at);
}

/* A parent that was killed announces no child. */
static void release_those_due(Session *session)
{
    queue_for_each (thread, TracedThread, &session->held) {
        bool is_orphan = thread->hold == HOLD_FOR_PARENT && is_recording(session);
        if (is_orphan ? model_now_us(&session->model) - thread->held_since_us < UNANNOUNCED_WAIT_US
                      : !has_its_files(thread, false))
            continue;
        if (is_orphan)
            clone_adopt(thread);
        release(thread);
    }
}

static void on_clone(TracedThread *parent)
{
    TracedThread *child = clone_announce(parent);
    if (child && child->hold)
        release(child);
    resume(parent, 0);
}

/* The launcher writes a byte if it could not install the filter. */
static void begin_recording(Session *session)
{
    char refusal;
    if (recv(session->launch_fd, &refusal, 1, MSG_DONTWAIT) == 1) {
        session_set_mode(session, MODE_EVERY_CALL);
        profile_add_note(session->model.recorder->facts,
                         "Seccomp filters are refused here, so the program was stopped at every "
                         "system call, which is slower.");
    }
    close(session->launch_fd);
    recording_start(session);
}

/* Without CAP_SYS_ADMIN the filter needs no_new_privs, and a tracer without CAP_SYS_PTRACE has the
 * same effect. */
static void warn_of_lost_privilege(Session *session, const Task *task)
{
    ProcDir dir = task_dir(&session->model, task);
    g_autofree char *exe = g_strconcat(dir.path, "/exe", NULL);
    struct stat file;
    if (!proc_dir_stat_link(&dir, "exe", &file) || !(file.st_mode & (S_ISUID | S_ISGID)))
        return;
    g_autofree char *status = proc_dir_read(&dir, "status", NULL);
    const char *ids = proc_value(status, file.st_mode & S_ISUID ? "Uid" : "Gid");
    const char *effective = ids ? strchr(ids + 1, '\t') : NULL;
    if (!effective ||
        strtoul(effective, NULL, 10) == (file.st_mode & S_ISUID ? file.st_uid : file.st_gid))
        return;
    g_autofree char *path = g_file_read_link(exe, NULL);
    session_warn(session,
                 "%s is set%cid, but gains no privilege under a tracer that lacks it; run "
                 "pagetrace as root if it needs that",
                 path ?: "a program", file.st_mode & S_ISUID ? 'u' : 'g');
}

/* A thread that execs takes over the leader's id, and the leader's death is never reported. */
static TracedThread *on_exec(TracedThread *leader, const Stop *stop)
{
    Session *session = leader->session;
    Model *model = &session->model;
    stop_consume(stop);
    unsigned long former = stop->tid;
    stop_read_message(stop->tid, &former);
    TracedThread *thread = thread_find(session, (int)former) ?: leader;
    if (thread != leader) {
        if (is_recording(session))
            task_leave(model, &leader->task, (Ending){END_EXITED, 0}, LEAVE_DEAD);
        g_hash_table_steal(model->tasks, GINT_TO_POINTER(thread->task.tid));
        thread->task.tid = stop->tid;
        g_hash_table_insert(model->tasks, GINT_TO_POINTER(stop->tid), thread);
    }
    if (session->phase == BEFORE_RECORDING)
        begin_recording(session);
    if (is_recording(session) && thread->task.tracee) {
        task_exec(model, &thread->task);
        warn_of_lost_privilege(session, &thread->task);
        thread->at_call_entry = true; /* its exit is still to come */
    }
    resume(thread, 0);
    return thread;
}

static Ending ending_of_status(int status)
{
    return WIFSIGNALED(status) ? (Ending){END_SIGNALED, WTERMSIG(status)}
                               : (Ending){END_EXITED, WEXITSTATUS(status)};
}

static bool ends_alone(const Task *task)
{
    Cpu cpu;
    return task->tracee && task->tracee->tasks.length > 1 && cpu_read(task->tid, &cpu) &&
           call_identify(cpu_audit_arch(&cpu), cpu_call_number(&cpu)) == CALL_EXIT_THREAD;
}

/* Nobody learns of the main process's end before its profile is written. */
static void on_end(TracedThread *thread, const Stop *stop)
{
    Session *session = thread->session;
    Model *model = &session->model;
    unsigned long status;
    if (is_recording(session) && stop->kind == STOP_DEATH)
        task_die(model, &thread->task, ending_of_status(stop->status));
    else if (is_recording(session) && stop_read_message(stop->tid, &status))
        task_leave(model, &thread->task, ending_of_status((int)status),
                   ends_alone(&thread->task) ? LEAVE_ALONE : LEAVE_PROCESS);
    if (is_recording(session) && model->recorder->facts->ending.kind != END_RUNNING)
        supervisor_finish(session, stop->tid);
    if (stop->kind == STOP_EXIT) {
        ptrace(PTRACE_CONT, stop->tid, NULL, 0);
        return;
    }
    g_hash_table_remove(model->tasks, GINT_TO_POINTER(stop->tid));
    stop_consume(stop);
}

static void on_signal(TracedThread *thread, int signal)
{
    if (signal == SIGSEGV && is_recording(thread->session))
        overflow_check(&thread->task);
    wakeup_undo(wakeup_of(thread), signal);
    resume(thread, signal);
}

static void on_trap(TracedThread *thread, const Stop *stop)
{
    clone_restore_flags(thread);
    if (thread->is_seized && is_recording(thread->session))
        thread_stacks_begin_running(&thread->task);
    if ((thread->is_seized || thread->task.is_interrupted) && stop->kind == STOP_TRAP)
        wakeup_undo(wakeup_of(thread), 0);
    thread->is_seized = thread->task.is_interrupted = false;
    go_on_from_trap(thread, stop);
}

/* Returns the process whose figures may have changed, if it is still there. */
static Tracee *dispatch(TracedThread *thread, const Stop *stop)
{
    switch (stop->kind) {
    case STOP_CALL:
        return on_call(thread) ? thread->task.tracee : NULL;
    case STOP_CLONE:
        on_clone(thread);
        return thread->task.tracee;
    case STOP_EXEC:
        return on_exec(thread, stop)->task.tracee;
    case STOP_EXIT:
    case STOP_DEATH:
        on_end(thread, stop);
        return NULL;
    case STOP_SIGNAL:
        on_signal(thread, stop->signal);
        return NULL;
    default:
        on_trap(thread, stop);
        return NULL;
    }
}

/* A child's first stop can come before its parent's. It waits there until it has been entered. */
static void handle(Session *session, const Stop *stop)
{
    Model *model = &session->model;
    session_read_clocks(session);
    model->sequence++;
    session->stops++;
    TracedThread *known = thread_find(session, stop->tid);
    TracedThread *thread = known ?: thread_create(session, stop->tid);
    if (!known && is_recording(session) && (stop->kind == STOP_TRAP || stop->kind == STOP_GROUP)) {
        thread_hold(thread, HOLD_FOR_PARENT, stop);
        return;
    }
    thread_end_hold(thread); /* if it was held, it has been killed */
    thread->at_call_entry = thread->stops_at_next_call = thread->can_make_calls = false;
    if (is_recording(session)) {
        if (!thread->task.call.awaits_result)
            task_set_busy(&thread->task, false);
        if (stop->kind != STOP_CALL && stop->kind != STOP_SIGNAL) /* a call drains if it needs to */
            model_notify(model, drain, model);
    }
    Tracee *changed = dispatch(thread, stop);
    if (changed && session->phase == RECORDING) {
        model->changed_since_save = true;
        model_notify(model, drain, model); /* the next stop is least likely to be waiting now */
        snapshots_on_stop(model, changed);
    }
}

void supervisor_finish(Session *session, int held_tid)
{
    recording_end(session);
    release_those_due(session);
    while (session->saving && !job_await(session->saving, g_get_monotonic_time() + SAVE_SLICE_US)) {
        g_autoptr(GList) tids = g_hash_table_get_keys(session->model.tasks);
        for (const GList *tid = tids; tid; tid = tid->next) {
            Stop stop = stop_of(GPOINTER_TO_INT(tid->data));
            if (stop.tid && stop.tid != held_tid)
                handle(session, &stop);
        }
    }
    /* Whoever waits for the program may unmount its files at once. */
    queue_for_each (space, AddressSpace, &session->model.spaces)
        process_code_clear(&space->code);
    naming_end(session->model.library.naming);
    mark_socket_close(session);
}

/* Any other stop comes again. */
void supervisor_recover(Session *session)
{
    Stop stop = session->waiter.last;
    const TracedThread *thread = thread_find(session, stop.tid);
    if (stop.kind == STOP_EXEC && !(thread && thread->hold) && !stop_of(stop.tid).kind)
        ptrace(PTRACE_CONT, stop.tid, NULL, 0);
}

bool supervisor_step(Session *session)
{
    if (tick_is_due(session))
        tick(session);
    release_those_due(session);
    if (is_recording(session))
        agent_update_all(&session->model);
    while (is_recording(session) && agent_catch_up(&session->model) && !stop_of(0).tid)
        ;
    Stop stop = waiter_next(&session->waiter);
    if (stop.tid)
        handle(session, &stop);
    return stop.kind != STOP_ALL_GONE;
}
