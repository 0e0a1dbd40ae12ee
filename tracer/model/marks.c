#include "tracer/model/marks.h"

#include "include/pagetrace.h"
#include "tracer/model/reconcile.h"
#include "tracer/model/residency.h"

enum { PROCESSES_WITH_MARKS = 64 };

bool marks_take(Model *model, const char *label)
{
    label = recorder_admit_mark(model->recorder, label);
    if (!label)
        return false;
    residency_take_census(model);
    ledger_mark(model->recorder->whole, label);
    unsigned count = 0;
    queue_for_each (space, AddressSpace, &model->spaces) {
        if (count++ < PROCESSES_WITH_MARKS)
            ledger_mark(space->map->ledger, label);
    }
    return true;
}

void marks_carry_out(Task *task, unsigned request, const char *text)
{
    AddressSpace *space = task_space(task);
    Recorder *recorder = space->model->recorder;
    model_notify(space->model, drain, space->model);
    if (request <= PAGETRACE_POP) /* a span's peak includes its last moment */
        reconcile_if_off(space, residency_refresh(space), false);
    switch (request) {
    case PAGETRACE_PHASE:
        spans_begin_phase(&recorder->spans, text);
        break;
    case PAGETRACE_PUSH:
        spans_push(&recorder->spans, &task->scopes, text);
        break;
    case PAGETRACE_POP:
        spans_pop(&recorder->spans, &task->scopes);
        break;
    case PAGETRACE_MARK:
        marks_take(space->model, text);
        break;
    case PAGETRACE_PAUSE:
        task->tracee->paused++;
        break;
    case PAGETRACE_RESUME:
        if (task->tracee->paused)
            task->tracee->paused--;
        else
            profile_add_note(recorder->facts, "pagetrace_resume was called without a pause.");
        break;
    default:
        break;
    }
}
