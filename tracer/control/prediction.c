#include "tracer/control/prediction.h"

#include "tracer/control/calls.h"
#include "tracer/model/counters.h"
#include "tracer/model/in_flight.h"
#include "tracer/model/reconcile.h"

#include <errno.h>
#include <sys/mman.h>

/* The addresses that a brk or an mmap will get; empty when there is no telling. */
static Range predict_hole(const TracedThread *thread, const AddressSpace *space)
{
    const Model *model = space->model;
    const Call *call = &thread->call;
    if (call->id == CALL_BRK)
        return (Range){model_page_up(model, space->brk.end),
                       model_page_up(model, call->arguments[0])};
    bool plain = call->id == CALL_MMAP && !call->arguments[0] &&
                 (call->arguments[3] & ~MAP_NORESERVE) == (MAP_PRIVATE | MAP_ANONYMOUS);
    bool same_size = model_page_up(model, call->arguments[1]) == range_bytes(thread->unmapped);
    /* A wrong prediction costs a reading of the maps. */
    bool likely = thread->refills_holes && space_has_one_thread(space) && model_can_afford(model);
    return plain && same_size && likely ? thread->unmapped : (Range){0};
}

static Range predict(const TracedThread *thread, const AddressSpace *space)
{
    uint64_t prot = thread->call.arguments[2];
    if (thread->call.id == CALL_MPROTECT)
        return prot & PROT_WRITE && prot <= (PROT_READ | PROT_WRITE | PROT_EXEC)
                   ? thread->task.call.range
                   : (Range){0};
    Range hole = predict_hole(thread, space);
    return space->brk.start && !range_map_first(space->map->mappings, hole) ? hole : (Range){0};
}

static bool has_happened(AddressSpace *space, const Call *call, Range range)
{
    int fd = proc_files_fd(&space->files, PROC_MAPS);
    MapsEntry entry = {.range.end = range.start};
    while (entry.range.end < range.end) {
        if (!maps_query(fd, entry.range.end, &entry) ||
            (call->id == CALL_MPROTECT && entry.prot != call->arguments[2]))
            return false;
    }
    return true;
}

static bool landed_elsewhere(AddressSpace *space, const Call *call, Range range)
{
    uint64_t expected = space->map->bytes[METRIC_MAPPED] + range_bytes(range);
    return call->id == CALL_MMAP && counters_read(space).bytes[METRIC_MAPPED] >= expected;
}

bool prediction_make(TracedThread *thread)
{
    Session *session = thread->session;
    AddressSpace *space = task_space(&thread->task);
    /* Samples and malloc's events must find their mapping already entered. */
    if (session->mode != MODE_FILTERED || session->predicted || session->model.heap ||
        session->model.touch)
        return false;
    Range range = predict(thread, space);
    MapsEntry entry;
    if (range_bytes(range) && !session->has_maps_query)
        session->has_maps_query =
            maps_query(proc_files_fd(&space->files, PROC_MAPS), 0, &entry) || errno == ENOENT;
    if (!range_bytes(range) || !session->has_maps_query || space->maps_unreadable)
        return false;
    thread->task.call.range = range;
    session->predicted = thread;
    return true;
}

void prediction_check(Session *session, const TracedThread *stopped)
{
    TracedThread *thread = g_steal_pointer(&session->predicted);
    if (!thread || !thread->task.call.awaits_result)
        return;
    AddressSpace *space = task_space(&thread->task);
    const Call *call = &thread->call;
    Range range = thread->task.call.range;
    bool happened = has_happened(space, call, range);
    if (!happened && thread != stopped && !landed_elsewhere(space, call, range)) {
        session->predicted = thread;
        return;
    }
    /* The thread through which the maps were opened may have exited. */
    if (happened || (counters_read(space).valid && has_happened(space, call, range))) {
        call_exit(thread, call->id == CALL_BRK ? call->arguments[0] : range.start, false);
    } else {
        task_end_call(&thread->task);
        thread->refills_holes = false;
        reconcile(space, call->stack ?: model_pseudo_stack(space->model, FRAME_UNOBSERVED));
        if (call->id == CALL_BRK)
            space_find_brk(space);
    }
    session->model.changed_since_save = true;
}
