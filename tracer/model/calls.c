#include "tracer/model/calls.h"

#include "include/pagetrace.h"
#include "tracer/kernel/filter.h"
#include "tracer/model/backing.h"
#include "tracer/model/counters.h"
#include "tracer/model/event.h"
#include "tracer/model/in_flight.h"
#include "tracer/model/lifecycle.h"
#include "tracer/model/marks.h"
#include "tracer/model/reconcile.h"
#include "tracer/model/residency.h"
#include "tracer/model/snapshots.h"
#include "tracer/model/unwind.h"

#include <fcntl.h>
#include <linux/mman.h>

#define PROT_ALL (PROT_READ | PROT_WRITE | PROT_EXEC)

enum { VMA_NAME_MAX = 80, SHM_REPLACES = 040000 };

/* Empty where the kernel would refuse the address or the size. */
static Range page_range(const AddressSpace *space, uint64_t address, uint64_t bytes)
{
    const Model *model = space->model;
    Range range = {address, address + model_page_up(model, bytes)};
    bool valid = address % model->page_bytes == 0 && range.end > address && range.end >> 57 == 0;
    return valid ? range : (Range){0};
}

static void before_release(Task *task, const Call *call, Range range)
{
    AddressSpace *space = task_space(task);
    if (call->is_past)
        drift_note_release(space, (Released){.unknown_bytes = range_bytes(range)});
    else
        event_before_release(task, range);
}

/* Enters a release of `range` now, and nothing waits to see it happen. */
static CallNeeds release(Task *task, const Call *call, Range range, const Event *event)
{
    AddressSpace *space = task_space(task);
    if (!range_bytes(task->call.range = range))
        return NEED_NOTHING;
    if (event->kind != EVENT_FREE_LAZILY)
        before_release(task, call, range);
    else if (!call->is_past)
        model_notify(space->model, before_release, task, range);
    event_apply(task, event);
    space->is_unmapping |=
        !call->is_past && (event->kind == EVENT_UNMAP || event->kind == EVENT_BREAK);
    task_set_busy(task, true);
    return NEED_NOTHING;
}

static CallNeeds enter_mmap(Task *task, AddressSpace *space, Call *call)
{
    if (call->arguments[3] & MAP_FIXED) {
        task->call.range = page_range(space, call->arguments[0], call->arguments[1]);
        if (range_map_first(space->map->mappings, task->call.range))
            before_release(task, call, task->call.range);
    } else {
        task->call.new_bytes = model_page_up(space->model, call->arguments[1]);
    }
    return NEED_RESULT_AND_STACK;
}

static void describe_mmap(Task *task, Call *call, const char *path, const struct stat *status,
                          const char *link)
{
    uint64_t flags = call->arguments[3], type = flags & MAP_TYPE;
    call->mapping = (Mapping){
        .offset = call->arguments[5] * (call->id == CALL_MMAP2 ? 4096 : 1),
        .prot = call->arguments[2] & PROT_ALL,
        .shared = type == MAP_SHARED || type == MAP_SHARED_VALIDATE,
    };
    backing_of_file(task_space(task), &call->mapping, flags, path, status, link);
}

static void exit_mmap(Task *task, AddressSpace *space, Call *call, uint64_t address)
{
    Mapping *mapping = &call->mapping;
    uint64_t unit = MAX(UINT64_C(1) << mapping->huge_shift, space->model->page_bytes);
    mapping->range = (Range){address, address + ((call->arguments[1] + unit - 1) & -unit)};
    event_apply(task, &(Event){EVENT_MAP, mapping->range, call->stack, .mapping = *mapping});
    if (!call->is_past && mapping->prot & PROT_EXEC && mapping->object &&
        !(call->arguments[3] & MAP_ANONYMOUS))
        process_code_add(&space->code, mapping, task_dir(space->model, task),
                         (int)call->arguments[4]);
}

static CallNeeds enter_munmap(Task *task, AddressSpace *space, Call *call)
{
    Range range = page_range(space, call->arguments[0], call->arguments[1]);
    return release(task, call, range, &(Event){EVENT_UNMAP, .range = range});
}

static uint64_t remap_bytes(const AddressSpace *space, const Call *call, uint64_t bytes)
{
    const Mapping *mapping = range_map_at(space->map->mappings, call->arguments[0]);
    uint64_t unit =
        MAX(UINT64_C(1) << (mapping ? mapping->huge_shift : 0), space->model->page_bytes);
    return (bytes + unit - 1) & -unit;
}

static CallNeeds enter_mremap(Task *task, AddressSpace *space, Call *call)
{
    uint64_t address = call->arguments[0], flags = call->arguments[3];
    uint64_t old_bytes = remap_bytes(space, call, call->arguments[1]);
    uint64_t new_bytes = call->arguments[2] = remap_bytes(space, call, call->arguments[2]);
    task->call.range = (Range){address, MAX(address, address + old_bytes)};
    Range tail = {address + new_bytes, task->call.range.end};
    if (new_bytes && new_bytes < old_bytes && flags <= MREMAP_MAYMOVE &&
        range_bytes(page_range(space, address, old_bytes)) &&
        range_map_at(space->map->mappings, address))
        return release(task, call, tail, &(Event){EVENT_UNMAP, .range = tail});
    if (new_bytes < old_bytes)
        before_release(task, call, tail);
    if (flags & MREMAP_FIXED)
        before_release(task, call, page_range(space, call->arguments[4], new_bytes));
    if (!call->is_past)
        model_notify(space->model, drain, space->model);
    event_apply(task, &(Event){EVENT_REMAP_BEGIN, .range = task->call.range});
    return new_bytes > old_bytes || flags & MREMAP_DONTUNMAP ? NEED_RESULT_AND_STACK : NEED_RESULT;
}

static void exit_mremap(Task *task, AddressSpace *space G_GNUC_UNUSED, Call *call, uint64_t address)
{
    bool keeps_source = call->arguments[3] & MREMAP_DONTUNMAP || !range_bytes(task->call.range);
    event_apply(task, &(Event){EVENT_REMAP_END,
                               {address, address + call->arguments[2]},
                               call->stack,
                               .keeps_source = keeps_source});
}

static CallNeeds enter_brk(Task *task, AddressSpace *space, Call *call)
{
    uint64_t wanted = call->arguments[0];
    Range lost = {model_page_up(space->model, wanted), model_page_up(space->model, space->brk.end)};
    if (!space->brk.start)
        return NEED_RESULT; /* learn where it is */
    if (wanted < space->brk.start)
        return NEED_NOTHING;
    return lost.start > lost.end
               ? NEED_RESULT_AND_STACK
               : release(task, call, lost, &(Event){EVENT_BREAK, .range.end = wanted});
}

/* A brk that fails returns the old break. */
static void exit_brk(Task *task, AddressSpace *space G_GNUC_UNUSED, Call *call, uint64_t end)
{
    event_apply(task, &(Event){EVENT_BREAK, .range.end = end, .stack = call->stack});
}

static void exit_mprotect(Task *task, AddressSpace *space G_GNUC_UNUSED, Call *call,
                          uint64_t result G_GNUC_UNUSED)
{
    bool is_sample = call->stack && call->is_sample;
    event_apply(task,
                &(Event){EVENT_PROTECT, task->call.range, call->stack,
                         .mapping.prot = call->arguments[2] & PROT_ALL, .is_sample = is_sample});
}

static CallNeeds enter_mprotect(Task *task, AddressSpace *space, Call *call)
{
    task->call.range = page_range(space, call->arguments[0], call->arguments[1]);
    if (!range_bytes(task->call.range))
        return NEED_NOTHING;
    bool needs_stack;
    if (memory_map_protect_commits(space->map, task->call.range, call->arguments[2] & PROT_ALL,
                                   &needs_stack))
        return needs_stack ? NEED_RESULT_AND_STACK : NEED_RESULT;
    if (!call->is_past && !(call->arguments[2] & PROT_WRITE))
        reconcile_if_off(space, residency_refresh(space), false);
    if (call->arguments[2] > PROT_ALL ||
        memory_map_mapped_within(space->map, task->call.range) != range_bytes(task->call.range))
        return NEED_RESULT;
    exit_mprotect(task, space, call, 0);
    task_set_busy(task, true);
    return NEED_NOTHING;
}

/* The call of pagetrace.h. */
static bool serve_request(Task *task, const uint64_t *arguments)
{
    uint64_t request = arguments[3] - PAGETRACE_REQUEST;
    if (arguments[0] || arguments[1] || request > PAGETRACE_RESUME)
        return false;
    g_autofree char *text = space_read_string(task, arguments[4], LABEL_BYTES_MAX);
    marks_carry_out(task, request, text && *text ? text : "(unnamed)");
    return true;
}

static CallNeeds enter_madvise(Task *task, AddressSpace *space, Call *call)
{
    uint32_t advice = call->arguments[2];
    if ((!call->is_past && serve_request(task, call->arguments)) || !advice_releases(advice))
        return NEED_NOTHING;
    Range range = page_range(space, call->arguments[0], call->arguments[1]);
    return release(
        task, call, range,
        &(Event){advice == MADV_FREE ? EVENT_FREE_LAZILY : EVENT_DISCARD, .range = range});
}

static CallNeeds enter_shmat(Task *task, AddressSpace *space G_GNUC_UNUSED, Call *call)
{
    if (call->arguments[2] & SHM_REPLACES)
        before_release(task, call, (Range){call->arguments[1], UINT64_MAX});
    return NEED_RESULT_AND_STACK;
}

static void exit_shmat(Task *task, AddressSpace *space, Call *call, uint64_t address)
{
    Mapping mapping = reconcile_find(space, address);
    if (range_bytes(mapping.range))
        event_apply(task, &(Event){EVENT_MAP, mapping.range, call->stack, .mapping = mapping});
}

/* It removes the pieces of the segment that are still where shmat put them. */
static CallNeeds enter_shmdt(Task *task, AddressSpace *space, Call *call)
{
    uint32_t kind = recorder_kind(space->model->recorder, KIND_SHARED, "System V");
    uint64_t address = call->arguments[0], object = 0;
    g_autoptr(GArray) pieces = g_array_new(false, false, sizeof(Range));
    Range above = {address, UINT64_MAX};
    range_map_for_each (mapping, space->map->mappings, above) {
        if (mapping->kind != kind || mapping->offset != mapping->range.start - address ||
            (object && mapping->object != object))
            continue;
        object = mapping->object;
        task->call.range = (Range){address, mapping->range.end};
        g_array_append_val(pieces, mapping->range);
    }
    before_release(task, call, task->call.range);
    for (unsigned i = 0; i < pieces->len; i++)
        event_apply(task, &(Event){EVENT_UNMAP, .range = g_array_index(pieces, Range, i)});
    space->is_unmapping = true;
    task_set_busy(task, true);
    return NEED_NOTHING;
}

static CallNeeds enter_other(Task *task, AddressSpace *space G_GNUC_UNUSED,
                             Call *call G_GNUC_UNUSED)
{
    before_release(task, call, RANGE_ALL);
    return NEED_RESULT_AND_STACK;
}

static void exit_other(Task *task G_GNUC_UNUSED, AddressSpace *space, Call *call,
                       uint64_t result G_GNUC_UNUSED)
{
    Counters counters = counters_read(space);
    if (counters.bytes[METRIC_MAPPED] != space->map->bytes[METRIC_MAPPED])
        reconcile(space, call->stack);
}

static CallNeeds enter_truncate(Task *task G_GNUC_UNUSED, AddressSpace *space,
                                Call *call G_GNUC_UNUSED)
{
    residency_before_truncation(space);
    return NEED_NOTHING;
}

static CallNeeds enter_open(Task *task, AddressSpace *space, Call *call)
{
    uint64_t flags = call->arguments[call->id == CALL_OPEN ? 1 : 2];
    return flags & O_TRUNC ? enter_truncate(task, space, call) : NEED_NOTHING;
}

/* The name is taken even where the kernel was built without names for mappings. */
static CallNeeds enter_prctl(Task *task, AddressSpace *space, Call *call)
{
    if ((uint32_t)call->arguments[0] != PRCTL_SET_VMA || call->arguments[1] != 0)
        return NEED_NOTHING;
    g_autofree char *name = space_read_string(task, call->arguments[4], VMA_NAME_MAX);
    uint32_t kind =
        name ? recorder_kind(space->model->recorder, KIND_NAMED, name) : KIND_ID_ANONYMOUS;
    event_apply(task,
                &(Event){EVENT_NAME, page_range(space, call->arguments[2], call->arguments[3]),
                         .mapping.kind = kind});
    return NEED_NOTHING;
}

/* Its result comes only if it fails. */
static CallNeeds enter_exec(Task *task, AddressSpace *space G_GNUC_UNUSED, Call *call G_GNUC_UNUSED)
{
    return task_before_exec(task) ? NEED_RESULT : NEED_NOTHING;
}

static CallNeeds enter_umount(Task *task G_GNUC_UNUSED, AddressSpace *space,
                              Call *call G_GNUC_UNUSED)
{
    backing_forget_devices(space->model);
    process_code_close_idle(&space->code);
    return NEED_NOTHING;
}

static const struct {
    CallNeeds (*enter)(Task *task, AddressSpace *space, Call *call);
    void (*exit)(Task *task, AddressSpace *space, Call *call, uint64_t result);
} handlers[CALL_COUNT] = {
    [CALL_MMAP] = {enter_mmap, exit_mmap},    [CALL_MMAP2] = {enter_mmap, exit_mmap},
    [CALL_MUNMAP] = {enter_munmap, NULL},     [CALL_MREMAP] = {enter_mremap, exit_mremap},
    [CALL_BRK] = {enter_brk, exit_brk},       [CALL_MPROTECT] = {enter_mprotect, exit_mprotect},
    [CALL_MADVISE] = {enter_madvise, NULL},   [CALL_SHMAT] = {enter_shmat, exit_shmat},
    [CALL_SHMDT] = {enter_shmdt, NULL},       [CALL_OTHER_MAPPING] = {enter_other, exit_other},
    [CALL_TRUNCATE] = {enter_truncate, NULL}, [CALL_PRCTL] = {enter_prctl, NULL},
    [CALL_OPEN] = {enter_open, NULL},         [CALL_OPENAT] = {enter_open, NULL},
    [CALL_EXEC] = {enter_exec, NULL},         [CALL_UMOUNT] = {enter_umount, NULL},
};

CallNeeds call_enter(Task *task, Call *call)
{
    AddressSpace *space = task_space(task);
    if (!space || !handlers[call->id].enter)
        return NEED_NOTHING;
    if (space->state == SPACE_EXITING && !call->is_past) /* whoever exited, this thread goes on */
        space->state = SPACE_LIVE;
    if (space->is_unmapping && !call->is_past) { /* the snapshot that was put off */
        space->is_unmapping = false;
        snapshots_on_stop(space->model, task->tracee);
    }
    task->call = (CallInFlight){.sequence = space->model->sequence};
    CallNeeds needs = handlers[call->id].enter(task, space, call);
    space_note_change(space);
    task->call.awaits_result = needs != NEED_NOTHING;
    if (task->call.awaits_result)
        task_set_busy(task, true);
    return needs;
}

void call_describe(Task *task, Call *call, const char *path, const struct stat *status)
{
    if (call->id == CALL_MMAP)
        describe_mmap(task, call, path, status, NULL);
}

void call_meanwhile(Task *task, Call *call, const Cpu *cpu)
{
    call->stack = task_unwind(task, cpu, true);
    if (call->id != CALL_MMAP && call->id != CALL_MMAP2)
        return;
    if (call->arguments[3] & MAP_ANONYMOUS) {
        describe_mmap(task, call, NULL, NULL, NULL);
        return;
    }
    ProcDir dir = task_dir(task_space(task)->model, task);
    struct stat status;
    g_autofree char *path = proc_dir_descriptor(&dir, (int)call->arguments[4], &status);
    g_autofree char *link = g_strdup_printf("%s/fd/%d", dir.path, (int)call->arguments[4]);
    describe_mmap(task, call, path, &status, link);
}

void call_exit(Task *task, Call *call, uint64_t result, bool failed)
{
    AddressSpace *space = task_space(task);
    task_set_busy(task, false);
    if (!failed && handlers[call->id].exit)
        handlers[call->id].exit(task, space, call, result);
    in_flight_check_peak(task);
    task_end_call(task);
    space_note_change(space);
    if (call->is_past)
        return;
    residency_after_acquisition(space);
    /* A call that fails may have done part of its work. */
    if (space->maps_unreadable || (failed && range_bytes(task->call.range)))
        reconcile_if_off(space, counters_read(space), true);
}
