#include "tracer/forecast.h"

#include "tracer/audit.h"
#include "tracer/calls.h"
#include "tracer/image.h"
#include "tracer/maps.h"

#include <errno.h>
#include <sys/mman.h>

static bool is_alone(const Image *image)
{
    return image->users.length == 1 && image->owner->tasks.length == 1;
}

/* The addresses that a brk or an mmap will get; empty when there is no telling. */
static Range foresee_hole(const Image *image, const Call *call)
{
    const Session *session = image->session;
    if (call->id == CALL_BRK)
        return (Range){session_page_up(session, image->heap.end),
                       session_page_up(session, call->arguments[0])};
    bool plain = call->id == CALL_MMAP && !call->arguments[0] &&
                 (call->arguments[3] & ~MAP_NORESERVE) == (MAP_PRIVATE | MAP_ANONYMOUS);
    bool same_size = session_page_up(session, call->arguments[1]) == range_bytes(image->unmapped);
    /* A wrong forecast costs a reading of the maps. */
    bool likely = image->refills_holes && is_alone(image) && session_can_afford(session);
    return plain && same_size && likely ? image->unmapped : (Range){0};
}

static Range foresee(const Image *image, const Call *call)
{
    if (call->id == CALL_MPROTECT) {
        bool plain = call->arguments[2] & PROT_WRITE &&
                     call->arguments[2] <= (PROT_READ | PROT_WRITE | PROT_EXEC);
        return plain ? call->range : (Range){0};
    }
    Range hole = foresee_hole(image, call);
    return image->heap.start && !range_map_first(image->space->mappings, hole) ? hole : (Range){0};
}

static bool has_happened(Image *image, const Call *call)
{
    int fd = proc_files_fd(&image->files, PROC_MAPS);
    MapsEntry entry = {.range.end = call->range.start};
    while (entry.range.end < call->range.end) {
        if (!maps_query(fd, entry.range.end, &entry) ||
            (call->id == CALL_MPROTECT && entry.prot != call->arguments[2]))
            return false;
    }
    return true;
}

static bool landed_elsewhere(Image *image, const Call *call)
{
    uint64_t expected = image->space->bytes[METRIC_MAPPED] + range_bytes(call->range);
    return call->id == CALL_MMAP && image_read_counters(image).bytes[METRIC_MAPPED] >= expected;
}

/* Has the side effect of finding out whether the kernel answers such questions. */
static bool can_ask(Image *image)
{
    Session *session = image->session;
    MapsEntry entry;
    if (!session->has_maps_query)
        session->has_maps_query =
            maps_query(proc_files_fd(&image->files, PROC_MAPS), 0, &entry) || errno == ENOENT;
    return session->has_maps_query && !image->blind && proc_files_fd(&image->files, PROC_MAPS) >= 0;
}

bool forecast_make(Task *task)
{
    Image *image = task_image(task);
    Session *session = image->session;
    /* Samples and malloc's events must find their mapping already entered. */
    if (session->mode != MODE_FILTERED || session->forecaster || session->options->heap ||
        session->options->settings.touch)
        return false;
    Range range = foresee(image, &task->call);
    if (!range_bytes(range) || !can_ask(image))
        return false;
    task->call.range = range;
    session->forecaster = task;
    return true;
}

void forecast_check(Session *session, const Task *stopped)
{
    Task *task = session->forecaster;
    if (!task)
        return;
    Image *image = task_image(task);
    const Call *call = &task->call;
    bool happened = has_happened(image, call);
    if (!happened && task != stopped && !landed_elsewhere(image, call))
        return;
    /* The thread through which the maps were opened may have exited. */
    happened = happened || (image_read_counters(image).valid && has_happened(image, call));
    session->recorder->books.thread_flow = task->scopes.flow;
    if (happened) {
        call_exit(task, call->id == CALL_BRK ? call->arguments[0] : call->range.start, false);
    } else {
        call_abandon(task);
        image->refills_holes = false;
        audit_reconcile(image, call->stack ?: session_pseudo_stack(session, FRAME_UNOBSERVED));
        if (call->id == CALL_BRK)
            image_find_heap(image);
    }
    session->changed_since_save = true;
}
