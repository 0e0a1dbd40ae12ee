#include "tracer/supervisor.h"

#include "tracer/calls.h"
#include "tracer/clone.h"
#include "tracer/code_files.h"
#include "tracer/error_stream.h"
#include "tracer/filter.h"
#include "tracer/forecast.h"
#include "tracer/heap.h"
#include "tracer/image.h"
#include "tracer/overflow.h"
#include "tracer/signals.h"
#include "tracer/snapshots.h"
#include "tracer/stack_watch.h"
#include "tracer/tasks.h"
#include "tracer/ticker.h"
#include "tracer/touch.h"

#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

enum { UNANNOUNCED_WAIT_US = 200 * 1000 };

/* A request can fail at any time, since the thread can be killed; its death is then the next that
 * we hear of it. */
static void resume(Session *session, Task *task, int signal)
{
    if (!session->ended && !session->detaching && !code_files_ready(task_image(task), true)) {
        stop_consume(&(Stop){.tid = task->tid});
        task->resume_signal = signal;
        task->files_link.data = task;
        g_queue_push_tail_link(&session->awaiting_files, &task->files_link);
        return;
    }
    bool every_call = session->mode == MODE_EVERY_CALL && task_image(task);
    bool needs_exit = task->awaits_exit && task != session->forecaster;
    bool watched = (task->restart.active && !session->detaching) || task->transfer.in_part ||
                   (task->transfer.call && !session->detaching) ||
                   (!session->ended && (needs_exit || every_call));
    task->stops_at_next_call = watched && !task->at_call_entry;
    ptrace(watched ? PTRACE_SYSCALL : PTRACE_CONT, task->tid, NULL, signal);
}

static void stop_awaiting_files(Session *session, Task *task)
{
    if (task->files_link.data)
        g_queue_unlink(&session->awaiting_files, &task->files_link);
    task->files_link.data = NULL;
}

static void resume_those_with_files(Session *session)
{
    queue_for_each (task, Task, &session->awaiting_files) {
        if (session->ended || session->detaching || code_files_ready(task_image(task), false)) {
            stop_awaiting_files(session, task);
            resume(session, task, task->resume_signal);
        }
    }
}

static void read_call(Task *task, const struct __ptrace_syscall_info *info)
{
    const Convention *convention = convention_find(info->arch);
    task->call = (Call){.id = call_identify(info->arch, info->entry.nr),
                        .word_bytes = convention ? convention->word_bytes : 8};
    for (size_t i = 0; i < G_N_ELEMENTS(task->call.arguments); i++) {
        uint64_t argument = info->entry.args[i];
        task->call.arguments[i] = task->call.word_bytes == 4 ? (uint32_t)argument : argument;
    }
}

/* An acquisition is unwound while the call runs: the exit stop keeps the stack still. */
static void on_call_entry(Session *session, Task *task, const struct __ptrace_syscall_info *info)
{
    if (!session->ended)
        call_abandon(task);
    read_call(task, info);
    if (task->call.id == CALL_CLONE || task->call.id == CALL_CLONE3)
        clone_keep_traced(session, task);
    CallNeeds needs = session->ended ? NEED_NOTHING : call_enter(task);
    Cpu cpu = {0};
    bool unwinds = needs == NEED_RESULT_AND_STACK;
    if (unwinds)
        cpu_read(task->tid, &cpu);
    bool foreseen = needs != NEED_NOTHING && forecast_make(task);
    if (unwinds && foreseen)
        call_meanwhile(task, &cpu);
    resume(session, task, 0);
    if (unwinds && !foreseen)
        call_meanwhile(task, &cpu);
}

/* Returns whether the call was one that we account. */
static bool on_call(Session *session, Task *task)
{
    struct __ptrace_syscall_info info = {0};
    ptrace(PTRACE_GET_SYSCALL_INFO, task->tid, sizeof info, &info);
    bool at_exit = info.op == PTRACE_SYSCALL_INFO_EXIT;
    task->at_call_entry = !at_exit;
    signal_follow_call(task, at_exit, info.entry.nr, info.exit.rval);
    if (at_exit) {
        bool awaited = task->awaits_exit && !session->ended;
        if (awaited) {
            bool narrow = task->call.word_bytes == 4;
            call_exit(task, narrow ? (uint32_t)info.exit.rval : (uint64_t)info.exit.rval,
                      info.exit.is_error);
        }
        resume(session, task, 0);
        return awaited;
    }
    bool filtered = info.op == PTRACE_SYSCALL_INFO_SECCOMP;
    CallId id = info.op ? call_identify(info.arch, info.entry.nr) : CALL_NONE;
    if (filtered && info.seccomp.ret_data != FILTER_DATA && (id == CALL_NONE || id >= CALL_FORK))
        arch_refuse_call(task->tid); /* the program's own filter, which expects no tracer */
    if (id == CALL_NONE || filtered != (session->mode == MODE_FILTERED)) {
        resume(session, task, 0);
        return false;
    }
    on_call_entry(session, task, &info);
    return !task->awaits_exit;
}

static void release_held(Session *session, Task *task)
{
    task->is_held = false;
    session->held_count--;
    clone_restore_flags(task);
    if (task->held_in_group_stop)
        ptrace(PTRACE_LISTEN, task->tid, NULL, 0);
    else
        resume(session, task, 0);
}

static void on_clone(Session *session, Task *parent)
{
    Task *child = clone_announce(session, parent);
    if (child && child->is_held)
        release_held(session, child);
    resume(session, parent, 0);
}

/* The launcher writes a byte if it could not install the filter. */
static void begin_recording(Session *session)
{
    char refusal;
    if (recv(session->launch_fd, &refusal, 1, MSG_DONTWAIT) == 1) {
        session->mode = MODE_EVERY_CALL;
        profile_add_note(session->recorder->facts,
                         "Seccomp filters are refused here, so the program was stopped at every "
                         "system call, which is slower.");
    }
    close(session->launch_fd);
    session_start(session);
}

/* A thread that execs takes over the leader's id, and the leader's death is never reported. */
static Task *on_exec(Session *session, Task *leader, const Stop *stop)
{
    stop_consume(stop);
    unsigned long former = stop->tid;
    stop_read_message(stop->tid, &former);
    Task *task = task_find(session, (int)former) ?: leader;
    if (task != leader) {
        if (!session->ended)
            task_leave(session, leader, (Ending){END_EXITED, 0}, false);
        task_destroy(session, leader);
        g_hash_table_steal(session->tasks, GINT_TO_POINTER(task->tid));
        task->tid = stop->tid;
        g_hash_table_insert(session->tasks, GINT_TO_POINTER(task->tid), task);
    }
    if (!session->started)
        begin_recording(session);
    if (!session->ended && task->tracee)
        tracee_exec(session, task);
    resume(session, task, 0);
    return task;
}

static void on_exit_stop(Session *session, Task *task)
{
    unsigned long status;
    if (!session->ended && stop_read_message(task->tid, &status))
        task_leave(session, task, ending_of_status((int)status), true);
    ptrace(PTRACE_CONT, task->tid, NULL, 0);
}

static void on_signal_stop(Session *session, Task *task, int signal)
{
    if (signal == SIGSEGV && !session->ended)
        overflow_check(task);
    signal_undo_interruption(session, task, signal);
    resume(session, task, signal);
}

static void on_trap(Session *session, Task *task, const Stop *stop)
{
    clone_restore_flags(task);
    if (task->is_seized) {
        task->is_seized = false;
        if (!session->ended)
            stack_watch_begin_running(task);
        if (stop->kind == STOP_TRAP)
            signal_undo_interruption(session, task, 0);
    }
    if (stop->kind == STOP_GROUP)
        ptrace(PTRACE_LISTEN, task->tid, NULL, 0);
    else
        resume(session, task, 0);
}

/* Returns the process whose figures may have changed, if it is still there. */
static Tracee *dispatch(Session *session, Task *task, const Stop *stop)
{
    switch (stop->kind) {
    case STOP_CALL:
        return on_call(session, task) ? task->tracee : NULL;
    case STOP_CLONE:
        on_clone(session, task);
        return task->tracee;
    case STOP_EXEC:
        return on_exec(session, task, stop)->tracee;
    case STOP_EXIT:
        on_exit_stop(session, task);
        return NULL;
    case STOP_DEATH:
        if (!session->ended)
            task_die(session, task, stop->ending);
        task_destroy(session, task);
        stop_consume(stop);
        return NULL;
    case STOP_SIGNAL:
        on_signal_stop(session, task, stop->signal);
        return NULL;
    default:
        on_trap(session, task, stop);
        return NULL;
    }
}

/* A child's first stop can come before its parent's. It waits there until it has been entered. */
static bool hold_if_unannounced(Session *session, const Stop *stop)
{
    Task *task = task_create(session, stop->tid);
    if (session->ended || (stop->kind != STOP_TRAP && stop->kind != STOP_GROUP))
        return false;
    stop_consume(stop);
    task->is_held = true;
    task->held_in_group_stop = stop->kind == STOP_GROUP;
    task->held_since_us = session_now_us(session);
    session->held_count++;
    return true;
}

static void release_orphans(Session *session)
{
    GHashTableIter tasks;
    Task *task;
    g_hash_table_iter_init(&tasks, session->tasks);
    while (session->held_count && g_hash_table_iter_next(&tasks, NULL, (void **)&task)) {
        if (!task->is_held)
            continue;
        if (!session->ended && session_now_us(session) - task->held_since_us < UNANNOUNCED_WAIT_US)
            continue;
        if (!session->ended)
            clone_adopt(session, task);
        release_held(session, task);
    }
}

static void handle(Session *session, const Stop *stop)
{
    session_read_clocks(session);
    session->stops++;
    if (stop->kind != STOP_CALL && stop->kind != STOP_SIGNAL)
        touch_drain(session);
    if (!task_find(session, stop->tid) && hold_if_unannounced(session, stop))
        return;
    Task *task = task_find(session, stop->tid);
    if (task->is_held) { /* it was killed */
        task->is_held = false;
        session->held_count--;
    }
    stop_awaiting_files(session, task); /* if so, it was killed */
    task->at_call_entry = task->stops_at_next_call = false;
    if (!session->ended)
        forecast_check(session, task);
    if (!task->awaits_exit && !session->ended)
        image_set_busy(task, false);
    session->recorder->books.thread_flow = task->scopes.flow;
    if (stop->kind != STOP_CALL) /* a call drains first if it needs to */
        heap_drain(session);
    Tracee *changed = dispatch(session, task, stop);
    if (changed)
        heap_drain(session);
    if (changed && session->started && !session->ended) {
        session->changed_since_save = true;
        touch_drain(session); /* the next stop is least likely to be waiting now */
        snapshots_on_stop(session, changed);
    }
}

/* Any other stop comes again. */
void supervisor_recover(Session *session)
{
    Stop stop = session->waiter.last;
    const Task *task = task_find(session, stop.tid);
    if (stop.kind == STOP_EXEC && !(task && task->files_link.data) && !stop_is_pending(stop.tid))
        ptrace(PTRACE_CONT, stop.tid, NULL, 0);
}

bool supervisor_step(Session *session)
{
    if (ticker_is_due(session)) {
        ticker_tick(session);
        error_stream_check(session->error_stream, session);
        release_orphans(session);
    }
    resume_those_with_files(session);
    Stop stop = waiter_next(&session->waiter);
    if (stop.tid)
        handle(session, &stop);
    if (session->ended)
        release_orphans(session);
    return stop.kind != STOP_ALL_GONE;
}
