#include "tracer/model/event.h"

#include "tracer/model/in_flight.h"
#include "tracer/model/reconcile.h"
#include "tracer/model/residency.h"
#include "tracer/model/snapshots.h"

#include <sys/mman.h>

static void forget_code(AddressSpace *space, Range range)
{
    unwinder_remove_code(space->code.unwinder, range.start, range.end);
}

static void map(Task *task, const Event *event)
{
    AddressSpace *space = task_space(task);
    Mapping mapping = event->mapping;
    mapping.range = event->range;
    mapping.map_stack = event->stack;
    memory_map_map(space->map, &mapping);
    space->maps_served_files |= mapping.served;
    forget_code(space, event->range);
}

static void unmap(Task *task, const Event *event)
{
    AddressSpace *space = task_space(task);
    in_flight_note_release(task, event->range);
    memory_map_unmap(space->map, event->range);
    forget_code(space, event->range);
}

static void protect(Task *task, const Event *event)
{
    AddressSpace *space = task_space(task);
    memory_map_protect(space->map, event->range, event->mapping.prot, event->stack);
    if (event->mapping.prot & PROT_EXEC)
        process_code_find(&space->code, space->map->mappings, event->range);
    if (event->is_sample)
        reconcile_commits_beside(space, event->range, event->stack);
}

static void move_break(Task *task, const Event *event)
{
    AddressSpace *space = task_space(task);
    space->brk.start = space->brk.start ?: (space->brk.end = event->range.end);
    uint64_t old_end = model_page_up(space->model, space->brk.end);
    uint64_t new_end = model_page_up(space->model, event->range.end);
    Mapping mapping = {.kind = KIND_ID_BRK, .prot = PROT_READ | PROT_WRITE};
    if (new_end > old_end)
        map(task, &(Event){.range = {old_end, new_end}, .stack = event->stack, .mapping = mapping});
    else if (new_end < old_end)
        unmap(task, &(Event){.range = {new_end, old_end}});
    space->brk.end = event->range.end;
}

static void begin_remap(Task *task, const Event *event)
{
    MemoryMap *map = task_space(task)->map;
    range_map_erase(map->known_resident, event->range);
    memory_map_begin_remap(map, &task->call.remap, task->tid, event->range);
}

static void end_remap(Task *task, const Event *event)
{
    AddressSpace *space = task_space(task);
    Remap *remap = &task->call.remap;
    bool known = remap->parts->len > 0;
    bool code = known && g_array_index(remap->parts, Mapping, 0).prot & PROT_EXEC;
    if (code && !event->keeps_source)
        forget_code(space, remap->source);
    memory_map_end_remap(space->map, remap, event->range, event->keeps_source, event->stack);
    forget_code(space, event->range);
    if (code)
        process_code_find(&space->code, space->map->mappings, event->range);
    if (!known)
        reconcile(space, event->stack ?: model_pseudo_stack(space->model, FRAME_UNOBSERVED));
}

static void label(Task *task, const Event *event)
{
    MemoryMap *map = task_space(task)->map;
    if (event->kind == EVENT_NAME)
        memory_map_set_kind(map, event->range, event->mapping.kind);
    else
        (event->kind == EVENT_DISCARD ? memory_map_discard : memory_map_free_lazily)(map,
                                                                                     event->range);
}

void event_apply(Task *task, const Event *event)
{
    static void (*const handlers[])(Task *, const Event *) = {[EVENT_MAP] = map,
                                                              [EVENT_UNMAP] = unmap,
                                                              [EVENT_PROTECT] = protect,
                                                              [EVENT_DISCARD] = label,
                                                              [EVENT_FREE_LAZILY] = label,
                                                              [EVENT_NAME] = label,
                                                              [EVENT_BREAK] = move_break,
                                                              [EVENT_REMAP_BEGIN] = begin_remap,
                                                              [EVENT_REMAP_END] = end_remap};
    AddressSpace *space = task_space(task);
    spans_charge(&space->model->recorder->spans, &task->scopes, -1);
    model_notify(space->model, event, space, event);
    handlers[event->kind](task, event);
    spans_charge(&space->model->recorder->spans, &task->scopes, 1);
    space_note_change(space);
}

void event_before_release(Task *task, Range range)
{
    AddressSpace *space = task_space(task);
    model_notify(space->model, before_release, task, range);
    snapshots_on_stop(space->model, task->tracee);
    residency_before_release(space, range);
    model_notify(space->model, releasing, space, range);
}
