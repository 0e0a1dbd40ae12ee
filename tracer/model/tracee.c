#include "tracer/model/tracee.h"

Task *task_find(const Model *model, int tid)
{
    return g_hash_table_lookup(model->tasks, GINT_TO_POINTER(tid));
}

void task_join(Task *task, Tracee *tracee)
{
    task->tracee = tracee;
    task->link.data = task;
    g_queue_push_tail_link(&tracee->tasks, &task->link);
}

ProcDir task_dir(const Model *model, const Task *task)
{
    return procfs_dir(&model->procfs, task->tracee ? task->tracee->pid : task->tid, task->tid);
}

Tracee *tracee_find(const Model *model, int pid)
{
    queue_for_each (tracee, Tracee, &model->tracees) {
        if (tracee->pid == pid)
            return tracee;
    }
    return NULL;
}

Tracee *tracee_create(Model *model, int pid, const Tracee *parent)
{
    Tracee *tracee = g_new0(Tracee, 1);
    tracee->pid = pid;
    tracee->bars = parent ? parent->bars : 0;
    tracee->link.data = tracee;
    g_queue_push_tail_link(&model->tracees, &tracee->link);
    if (model->main && (!model->options->trace_children || (parent && !parent->record)))
        return tracee;
    tracee->ledger = ledger_create(&model->recorder->accounting, model->recorder->whole);
    tracee->record = process_create();
    tracee->record->pid = pid;
    if (model->main)
        tracee->record->start_us = MAX(model_now_us(model), 1);
    if (parent) {
        tracee->record->parent_pid = parent->pid;
        tracee->record->command = g_strdupv(parent->record->command);
        tracee->paused = parent->paused;
    }
    return tracee;
}
