#include "tracer/tasks.h"

#include "profile/units.h"
#include "tracer/calls.h"
#include "tracer/filter.h"
#include "tracer/heap.h"
#include "tracer/image.h"
#include "tracer/residency.h"
#include "tracer/stack_watch.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define COMMAND_BYTES_MAX (4 * KIB)
#define BARE_FORK_GROWTH_BYTES (2 * MIB)

Task *task_find(const Session *session, int tid)
{
    return g_hash_table_lookup(session->tasks, GINT_TO_POINTER(tid));
}

Task *task_create(Session *session, int tid)
{
    Task *task = g_new0(Task, 1);
    task->tid = tid;
    task->link.data = task;
    g_hash_table_insert(session->tasks, GINT_TO_POINTER(tid), task);
    return task;
}

void task_join(Task *task, Tracee *tracee)
{
    task->tracee = tracee;
    g_queue_push_tail_link(&tracee->tasks, &task->link);
}

void task_destroy(Session *session, Task *task)
{
    session->held_count -= task->is_held;
    if (task->files_link.data)
        g_queue_unlink(&session->awaiting_files, &task->files_link);
    session->recorder->books.thread_flow = NULL;
    g_hash_table_remove(session->tasks, GINT_TO_POINTER(task->tid));
}

int task_copy_fd(const Session *session, const Task *task, int fd)
{
    ProcDir dir = procfs_dir(&session->procfs, task->tid, task->tid);
    g_autofree char *status = task->tracee ? NULL : proc_dir_read(&dir, "status", NULL);
    int pid = task->tracee ? task->tracee->pid : (int)proc_number(status, "Tgid", 10);
    int process = (int)syscall(SYS_pidfd_open, pid, 0);
    if (process < 0)
        return -1;
    int copy = (int)syscall(SYS_pidfd_getfd, process, fd, 0);
    close(process);
    return copy;
}

Tracee *tracee_find(const Session *session, int pid)
{
    queue_for_each (tracee, Tracee, &session->tracees) {
        if (tracee->pid == pid)
            return tracee;
    }
    return NULL;
}

Tracee *tracee_create(Session *session, int pid, const Tracee *parent)
{
    Tracee *tracee = g_new0(Tracee, 1);
    tracee->pid = pid;
    tracee->link.data = tracee;
    g_queue_push_tail_link(&session->tracees, &tracee->link);
    if (session->main && (!session->options->trace_children || (parent && !parent->record)))
        return tracee;
    tracee->ledger = ledger_create(&session->recorder->books, session->recorder->whole);
    tracee->record = process_create();
    tracee->record->pid = pid;
    if (session->main)
        tracee->record->start_us = MAX(session_now_us(session), 1);
    if (parent) {
        tracee->record->parent_pid = parent->pid;
        tracee->record->command = g_strdupv(parent->record->command);
        tracee->paused = parent->paused;
    }
    return tracee;
}

static void end_main(Session *session, Ending ending)
{
    unsigned others = session->tracees.length - 1;
    if (session->started && (session->images.length > 1 || !session->residency.is_current))
        residency_take_census(session);
    if (others && session->options->trace_children)
        profile_add_note(session->recorder->facts,
                         "%u %s still running when the main one ended; the profile ends there.",
                         others, others == 1 ? "process was" : "processes were");
    session_end(session, ending);
}

static void tracee_end(Session *session, Tracee *tracee, Ending ending)
{
    if (tracee->record)
        tracee->record->ending = ending;
    if (tracee == session->main) {
        end_main(session, ending);
        return;
    }
    session->execed_count -= tracee->has_execed;
    /* The history ends with the memory still there; only then does the image take it out. */
    if (tracee->record)
        recorder_close_process(session->recorder, tracee->record, tracee->ledger);
    image_leave(tracee);
    if (tracee->record) {
        ledger_destroy(tracee->ledger);
        roster_add_process(&session->recorder->roster, tracee->record);
    }
    g_queue_unlink(&session->tracees, &tracee->link);
    g_free(tracee);
}

static bool ends_alone(const Task *task)
{
    Cpu cpu;
    return task->tracee->tasks.length > 1 && cpu_read(task->tid, &cpu) &&
           call_identify(cpu_audit_arch(&cpu), cpu_call_number(&cpu)) == CALL_EXIT_THREAD;
}

/* Threads that race a group exit can lose their exit stops, so the first that has one measures. */
static void measure_at_exit(Task *task, Ending ending)
{
    Image *image = task_image(task);
    if (!image || image->owner != task->tracee || image->measured_at_exit ||
        image->execs_in_flight || ends_alone(task))
        return;
    /* A seccomp filter can kill one thread and leave the others. */
    bool is_final =
        task->tracee->tasks.length == 1 || ending.kind != END_SIGNALED || ending.value != SIGSYS;
    if (is_final) {
        queue_for_each (other, Task, &task->tracee->tasks)
            call_abandon(other);
    }
    if (image->files.tid != task->tid && task->tracee->tasks.length > 1)
        proc_files_move(&image->files, task->tracee->pid, task->tid);
    stack_watch_measure_at_exit(task);
    residency_before_loss(image, true);
    image->measured_at_exit = is_final;
}

void task_leave(Session *session, Task *task, Ending ending, bool stopped)
{
    Tracee *tracee = task->tracee;
    if (!tracee)
        return;
    call_abandon(task);
    heap_forget_task(session, task);
    if (stopped)
        measure_at_exit(task, ending);
    stack_watch_end(session, task, ending, stopped);
    spans_end_thread(&session->recorder->spans, &task->scopes);
    g_queue_unlink(&tracee->tasks, &task->link);
    task->tracee = NULL;
    task->left_others = task->tid == tracee->pid && tracee->tasks.length > 0;
    if (tracee->tasks.length == 0)
        tracee_end(session, tracee, ending);
}

/* A leader's death is reported last. A thread that is still listed then had taken over its id in an
 * exec, and died before it could say so. */
void task_die(Session *session, Task *task, Ending ending)
{
    task_leave(session, task, ending, false);
    Tracee *tracee = task->left_others ? tracee_find(session, task->tid) : NULL;
    for (unsigned left = tracee ? tracee->tasks.length : 0; left > 0; left--) {
        Task *lost = g_queue_peek_head(&tracee->tasks);
        task_leave(session, lost, ending, false);
        task_destroy(session, lost);
    }
}

bool tracee_is_bare_fork(const Tracee *tracee)
{
    if (tracee->has_execed || !tracee->record->parent_pid)
        return false;
    const Ledger *ledger = tracee->ledger;
    const uint64_t *at_fork = tracee->at_fork.bytes;
    uint64_t anon =
        MAX(ledger->high[METRIC_ANON], ledger->peaks[METRIC_ANON].totals.bytes[METRIC_ANON]);
    if (tracee->image && tracee->image->owner == tracee)
        anon = MAX(anon, image_read_counters(tracee->image).bytes[METRIC_ANON]);
    return anon <= at_fork[METRIC_ANON] + BARE_FORK_GROWTH_BYTES &&
           ledger->tallies[METRIC_MAPPED]->peak_bytes <=
               at_fork[METRIC_MAPPED] + BARE_FORK_GROWTH_BYTES;
}

/* Without CAP_SYS_ADMIN the filter needs no_new_privs, and a tracer without CAP_SYS_PTRACE has the
 * same effect. */
static void warn_of_lost_privilege(Session *session, const Tracee *tracee)
{
    ProcDir dir = tracee->image ? tracee->image->files.dir
                                : procfs_dir(&session->procfs, tracee->pid, tracee->pid);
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

void tracee_exec(Session *session, Task *task)
{
    Tracee *tracee = task->tracee;
    if (tracee->record) {
        bool bare = tracee_is_bare_fork(tracee);
        call_abandon(task);
        heap_forget_task(session, task);
        stack_watch_drop(task);
        spans_end_thread(&session->recorder->spans, &task->scopes);
        image_leave(tracee);
        if (bare) {
            ledger_destroy(tracee->ledger);
            tracee->ledger = ledger_create(&session->recorder->books, session->recorder->whole);
        }
        ProcDir dir = procfs_dir(&session->procfs, tracee->pid, tracee->pid);
        g_strfreev(tracee->record->command);
        tracee->record->command = proc_dir_command(&dir, COMMAND_BYTES_MAX);
        if (!tracee->record->command[0] && tracee == session->main) {
            g_strfreev(tracee->record->command);
            tracee->record->command = g_strdupv(session->recorder->facts->command);
        }
        session->execed_count += !tracee->has_execed;
        session->recorder->facts->concurrent |= session->execed_count > 1;
        tracee->has_execed = true;
        tracee->paused = 0;
        image_load(session, tracee, task->tid, FRAME_EXEC);
        heap_exec(task);
        stack_watch_begin_running(task);
    }
    warn_of_lost_privilege(session, tracee);
}
