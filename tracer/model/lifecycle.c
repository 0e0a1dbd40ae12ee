#include "tracer/model/lifecycle.h"

#include "base/units.h"
#include "profile/record/labels.h"
#include "tracer/model/counters.h"
#include "tracer/model/in_flight.h"
#include "tracer/model/reconcile.h"
#include "tracer/model/residency.h"

#include <signal.h>

#define COMMAND_BYTES_MAX (4 * KIB)
#define BARE_FORK_GROWTH_BYTES (2 * MIB)

AddressSpace *tracee_add_space(Model *model, Tracee *owner, int tid, const AddressSpace *parent)
{
    AddressSpace *space = space_create(model, owner, tid, parent);
    in_flight_begin(space);
    estimate_begin(space);
    counters_begin(space);
    return space;
}

void tracee_load(Model *model, Tracee *owner, int tid, const char *pseudo_frame)
{
    AddressSpace *space = tracee_add_space(model, owner, tid, NULL);
    model_notify(model, load, space);
    reconcile_load(space, pseudo_frame);
    space_find_brk(space);
    residency_begin(space, NULL);
}

void task_fork(Task *parent, Task *child)
{
    AddressSpace *origin = task_space(parent);
    Tracee *tracee = child->tracee;
    labels_note_fork(origin->map);
    residency_refresh(origin);
    AddressSpace *space = tracee_add_space(origin->model, tracee, child->tid, origin);
    drift_fork(origin, space);
    tracee->at_fork = counters_read(space);
    reconcile_if_off(space, tracee->at_fork, true); /* MADV_DONTFORK ranges are gone */
    ledger_settle(tracee->ledger);
    residency_begin(space, origin);
    model_notify(space->model, fork, parent, child);
}

static void hand_over(AddressSpace *space, Tracee *heir)
{
    MemoryMap *map = memory_map_fork(space->map, heir->ledger);
    memory_map_destroy(space->map);
    space->map = map;
    space->owner = heir;
    space->state = SPACE_LIVE;
    model_notify(space->model, hand_over, space);
    proc_files_move(&space->files, heir->pid, heir->pid);
    ledger_settle(heir->ledger);
}

static void leave_space(Tracee *user)
{
    AddressSpace *space = g_steal_pointer(&user->space);
    if (!space)
        return;
    g_queue_unlink(&space->users, &user->space_link);
    if (space->owner != user)
        return;
    for (Metric metric = METRIC_MAPPED; metric <= METRIC_COMMITTED; metric++)
        memory_map_set_unexplained(space->map, metric, 0,
                                   model_pseudo_stack(space->model, FRAME_UNOBSERVED));
    if (space->users.length) {
        hand_over(space, g_queue_peek_head(&space->users));
        return;
    }
    model_notify(space->model, space_end, space);
    estimate_end(space);
    in_flight_end(space);
    g_free(space->drift);
    space_destroy(space);
}

static void end_main(Model *model, Ending ending)
{
    unsigned others = model->tracees.length - 1;
    if (model->spaces.length && (model->spaces.length > 1 || !model->census_is_current))
        residency_take_census(model);
    if (others && model->options->trace_children)
        profile_add_note(model->recorder->facts,
                         "%u %s still running when the main one ended; the profile ends there.",
                         others, others == 1 ? "process was" : "processes were");
    model->recorder->facts->ending = ending;
}

static void tracee_end(Model *model, Tracee *tracee, Ending ending)
{
    if (tracee->record)
        tracee->record->ending = ending;
    if (tracee == model->main) {
        end_main(model, ending);
        return;
    }
    model->execed_count -= tracee->has_execed;
    /* The history ends with the memory still there; only then does the address space take it out.
     */
    if (tracee->record)
        recorder_close_process(model->recorder, tracee->record, tracee->ledger);
    leave_space(tracee);
    if (tracee->record) {
        ledger_destroy(tracee->ledger);
        process_log_add(&model->recorder->log, tracee->record);
    }
    g_queue_unlink(&model->tracees, &tracee->link);
    g_free(tracee);
}

/* Threads that race a group exit can lose their exit stops, so the first that has one measures. */
static void measure_at_exit(Task *task, Ending ending)
{
    AddressSpace *space = task_space(task);
    if (!space || space->owner != task->tracee || space->state != SPACE_LIVE)
        return;
    /* A seccomp filter can kill one thread and leave the others. */
    bool is_final =
        task->tracee->tasks.length == 1 || ending.kind != END_SIGNALED || ending.value != SIGSYS;
    if (is_final) {
        queue_for_each (other, Task, &task->tracee->tasks)
            task_end_call(other);
    }
    if (space->files.tid != task->tid && task->tracee->tasks.length > 1)
        proc_files_move(&space->files, task->tracee->pid, task->tid);
    model_notify(space->model, before_exit, task);
    residency_before_loss(space, true);
    space->state = is_final ? SPACE_EXITING : SPACE_LIVE;
}

void task_leave(Model *model, Task *task, Ending ending, Leaving how)
{
    Tracee *tracee = task->tracee;
    if (!tracee)
        return;
    task_end_call(task);
    if (how == LEAVE_PROCESS)
        measure_at_exit(task, ending);
    model_notify(model, task_end, task, &ending, how != LEAVE_DEAD);
    spans_end_thread(&model->recorder->spans, &task->scopes);
    g_queue_unlink(&tracee->tasks, &task->link);
    task->tracee = NULL;
    task->left_others = task->tid == tracee->pid && tracee->tasks.length > 0;
    if (tracee->tasks.length == 0)
        tracee_end(model, tracee, ending);
}

/* A leader's death is reported last. A thread that is still listed then had taken over its id in an
 * exec, and died before it could say so. */
void task_die(Model *model, Task *task, Ending ending)
{
    task_leave(model, task, ending, LEAVE_DEAD);
    Tracee *tracee = task->left_others ? tracee_find(model, task->tid) : NULL;
    for (unsigned left = tracee ? tracee->tasks.length : 0; left > 0; left--) {
        Task *lost = g_queue_peek_head(&tracee->tasks);
        task_leave(model, lost, ending, LEAVE_DEAD);
        g_hash_table_remove(model->tasks, GINT_TO_POINTER(lost->tid));
    }
}

static bool tracee_is_bare_fork(const Tracee *tracee)
{
    if (tracee->has_execed || !tracee->record->parent_pid)
        return false;
    const Ledger *ledger = tracee->ledger;
    const uint64_t *at_fork = tracee->at_fork.bytes;
    uint64_t anon =
        MAX(ledger->high[METRIC_ANON], ledger->peaks[METRIC_ANON].totals.bytes[METRIC_ANON]);
    if (tracee->space && tracee->space->owner == tracee)
        anon = MAX(anon, counters_read(tracee->space).bytes[METRIC_ANON]);
    return anon <= at_fork[METRIC_ANON] + BARE_FORK_GROWTH_BYTES &&
           ledger->trackers[METRIC_MAPPED]->peak_bytes <=
               at_fork[METRIC_MAPPED] + BARE_FORK_GROWTH_BYTES;
}

bool task_before_exec(Task *task)
{
    AddressSpace *space = task_space(task);
    if (space->owner != task->tracee)
        return false;
    model_notify(space->model, drain, space->model);
    residency_before_loss(space, !tracee_is_bare_fork(task->tracee));
    space->state = SPACE_EXECING;
    return task->call.is_exec = true;
}

static void read_command(Model *model, Tracee *tracee)
{
    ProcDir dir = procfs_dir(&model->procfs, tracee->pid, tracee->pid);
    g_auto(GStrv) command = proc_dir_command(&dir, COMMAND_BYTES_MAX);
    g_strfreev(tracee->record->command);
    tracee->record->command =
        g_strdupv(command[0] || tracee != model->main ? command : model->recorder->facts->command);
}

void task_exec(Model *model, Task *task)
{
    Tracee *tracee = task->tracee;
    tracee->lender_pid = 0;
    if (!tracee->record)
        return;
    bool bare = tracee_is_bare_fork(tracee);
    task_end_call(task);
    model_notify(model, task_end, task, NULL, false);
    spans_end_thread(&model->recorder->spans, &task->scopes);
    leave_space(tracee);
    if (bare) {
        ledger_destroy(tracee->ledger);
        tracee->ledger = ledger_create(&model->recorder->accounting, model->recorder->whole);
    }
    read_command(model, tracee);
    model->execed_count += !tracee->has_execed;
    model->recorder->facts->concurrent |= model->execed_count > 1;
    tracee->has_execed = true;
    tracee->paused = 0;
    tracee_load(model, tracee, task->tid, FRAME_EXEC);
    model_notify(model, exec, task);
}
