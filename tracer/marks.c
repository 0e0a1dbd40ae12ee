#include "tracer/marks.h"

#include "tracer/audit.h"
#include "tracer/heap.h"
#include "tracer/image.h"
#include "tracer/inside/pagetrace.h"
#include "tracer/residency.h"
#include "tracer/touch.h"

enum { PROCESSES_WITH_MARKS = 64 };

bool marks_take(Session *session, const char *label)
{
    label = recorder_admit_mark(session->recorder, label);
    if (!label)
        return false;
    residency_take_census(session);
    ledger_mark(session->recorder->whole, label);
    unsigned count = 0;
    queue_for_each (image, Image, &session->images) {
        if (count++ < PROCESSES_WITH_MARKS)
            ledger_mark(image->space->ledger, label);
    }
    return true;
}

static void carry_out(Task *task, unsigned request, const char *text)
{
    Image *image = task_image(task);
    Recorder *recorder = image->session->recorder;
    if (request <= PAGETRACE_POP) /* a span's peak includes its last moment */
        audit_check(image, residency_refresh(image), false);
    touch_drain(image->session);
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
        marks_take(image->session, text);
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

bool marks_handle_call(Task *task)
{
    const uint64_t *arguments = task->call.arguments;
    uint64_t request = arguments[3] - PAGETRACE_REQUEST;
    if (arguments[0] || arguments[1] || request > UINT8_MAX)
        return false;
    if (heap_serve(task, request))
        return true;
    heap_drain(task_image(task)->session);
    g_autofree char *text = image_read_string(task, arguments[4], LABEL_BYTES_MAX);
    carry_out(task, request, text && *text ? text : "(unnamed)");
    return true;
}
