#include "tracer/calls.h"

#include "tracer/audit.h"
#include "tracer/backing.h"
#include "tracer/code_files.h"
#include "tracer/filter.h"
#include "tracer/heap.h"
#include "tracer/image.h"
#include "tracer/marks.h"
#include "tracer/overlap.h"
#include "tracer/residency.h"
#include "tracer/snapshots.h"
#include "tracer/stack_watch.h"
#include "tracer/tasks.h"
#include "tracer/touch.h"

#include <fcntl.h>
#include <linux/mman.h>

#define PROT_ALL (PROT_READ | PROT_WRITE | PROT_EXEC)

enum { VMA_NAME_MAX = 80, SHM_REPLACES = 040000 };

/* Empty where the kernel would refuse the address or the size. */
static Range page_range(const Image *image, uint64_t address, uint64_t bytes)
{
    const Session *session = image->session;
    Range range = {address, address + session_page_up(session, bytes)};
    bool valid = address % session->page_bytes == 0 && range.end > address && range.end >> 57 == 0;
    return valid ? range : (Range){0};
}

static void before_release(Task *task, Range range)
{
    heap_before_release(task_image(task), range);
    snapshots_on_stop(task_image(task)->session, task->tracee);
    stack_watch_before_release(task, range);
    residency_before_release(task_image(task), range);
    touch_before_release(task_image(task), range);
}

static void unmap(Task *task, Range range)
{
    Image *image = task_image(task);
    overlap_note_release(task, range);
    image->is_unmapping = true;
    space_unmap(image->space, range);
    unwinder_remove_code(image->unwinder, range.start, range.end);
}

/* The call is entered now, and nothing waits to see it happen. */
static CallNeeds trust(Task *task)
{
    image_set_busy(task, true);
    return NEED_NOTHING;
}

static CallNeeds enter_mmap(Task *task, Image *image, Call *call)
{
    if (call->arguments[3] & MAP_FIXED) {
        call->range = page_range(image, call->arguments[0], call->arguments[1]);
        if (range_map_first(image->space->mappings, call->range))
            before_release(task, call->range);
    }
    return NEED_RESULT_AND_STACK;
}

static void describe_mmap(Task *task, Call *call)
{
    uint64_t flags = call->arguments[3], type = flags & MAP_TYPE;
    call->mapping = (Mapping){
        .offset = call->arguments[5] * (call->id == CALL_MMAP2 ? 4096 : 1),
        .map_stack = call->stack,
        .prot = call->arguments[2] & PROT_ALL,
        .shared = type == MAP_SHARED || type == MAP_SHARED_VALIDATE,
    };
    backing_of_call(task, &call->mapping, flags, (int)call->arguments[4]);
}

static void exit_mmap(Task *task, Image *image, Call *call, uint64_t address)
{
    Mapping *mapping = &call->mapping;
    uint64_t unit = MAX(UINT64_C(1) << mapping->huge_shift, image->session->page_bytes);
    mapping->range = (Range){address, address + ((call->arguments[1] + unit - 1) & -unit)};
    heap_label_mapping(image, mapping);
    space_map(image->space, mapping);
    image->refills_holes = address == image->unmapped.start;
    unwinder_remove_code(image->unwinder, address, mapping->range.end);
    if (mapping->prot & PROT_EXEC && mapping->object && !(call->arguments[3] & MAP_ANONYMOUS))
        code_files_add(task, mapping, (int)call->arguments[4]);
}

static CallNeeds enter_munmap(Task *task, Image *image, Call *call)
{
    call->range = page_range(image, call->arguments[0], call->arguments[1]);
    if (!range_bytes(call->range))
        return NEED_NOTHING;
    before_release(task, call->range);
    unmap(task, call->range);
    image->unmapped = call->range;
    return trust(task);
}

static uint64_t remap_bytes(const Image *image, const Call *call, uint64_t bytes)
{
    const Mapping *mapping = range_map_at(image->space->mappings, call->arguments[0]);
    uint64_t unit =
        MAX(UINT64_C(1) << (mapping ? mapping->huge_shift : 0), image->session->page_bytes);
    return (bytes + unit - 1) & -unit;
}

static CallNeeds enter_mremap(Task *task, Image *image, Call *call)
{
    uint64_t address = call->arguments[0], flags = call->arguments[3];
    uint64_t old_bytes = remap_bytes(image, call, call->arguments[1]);
    uint64_t new_bytes = call->arguments[2] = remap_bytes(image, call, call->arguments[2]);
    call->range = (Range){address, MAX(address, address + old_bytes)};
    Range tail = {address + new_bytes, call->range.end};
    if (new_bytes < old_bytes)
        before_release(task, tail);
    if (new_bytes && new_bytes < old_bytes && flags <= MREMAP_MAYMOVE &&
        range_bytes(page_range(image, address, old_bytes)) &&
        range_map_at(image->space->mappings, address)) { /* it is an munmap of the tail */
        call->range = tail;
        unmap(task, tail);
        return trust(task);
    }
    if (flags & MREMAP_FIXED)
        before_release(task, page_range(image, call->arguments[4], new_bytes));
    touch_drain(image->session);
    range_map_erase(image->space->solid, call->range);
    space_begin_remap(image->space, &call->remap, task->tid, call->range);
    return new_bytes > old_bytes || flags & MREMAP_DONTUNMAP ? NEED_RESULT_AND_STACK : NEED_RESULT;
}

static void exit_mremap(Task *task G_GNUC_UNUSED, Image *image, Call *call, uint64_t address)
{
    Range target = {address, address + call->arguments[2]};
    bool keep_source = call->arguments[3] & MREMAP_DONTUNMAP || !range_bytes(call->range);
    bool known = call->remap.parts->len > 0;
    bool code = known && g_array_index(call->remap.parts, Mapping, 0).prot & PROT_EXEC;
    space_end_remap(image->space, &call->remap, target, keep_source, call->stack);
    if (code && !keep_source)
        unwinder_remove_code(image->unwinder, call->range.start, call->range.end);
    unwinder_remove_code(image->unwinder, target.start, target.end);
    if (code)
        code_files_find(image, target);
    if (!known)
        audit_reconcile(image,
                        call->stack ?: session_pseudo_stack(image->session, FRAME_UNOBSERVED));
}

static CallNeeds enter_brk(Task *task, Image *image, Call *call)
{
    Session *session = image->session;
    uint64_t wanted = call->arguments[0];
    uint64_t old_end = session_page_up(session, image->heap.end);
    uint64_t new_end = session_page_up(session, wanted);
    if (!image->heap.start)
        return NEED_RESULT; /* learn where it is */
    if (wanted < image->heap.start || new_end == old_end)
        return NEED_NOTHING;
    if (new_end > old_end)
        return NEED_RESULT_AND_STACK;
    call->range = (Range){new_end, old_end};
    before_release(task, call->range);
    unmap(task, call->range);
    image->heap.end = wanted;
    return trust(task);
}

/* A brk that fails returns the old break. */
static void exit_brk(Task *task G_GNUC_UNUSED, Image *image, Call *call, uint64_t end)
{
    Session *session = image->session;
    Mapping mapping = {
        .range = {session_page_up(session, image->heap.end), session_page_up(session, end)},
        .map_stack = call->stack,
        .kind = KIND_ID_BRK,
        .prot = PROT_READ | PROT_WRITE};
    if (!image->heap.start)
        image->heap.start = end;
    else if (range_bytes(mapping.range))
        space_map(image->space, &mapping);
    image->heap.end = end;
}

static void protect(Image *image, const Call *call)
{
    uint8_t prot = call->arguments[2] & PROT_ALL;
    space_protect(image->space, call->range, prot, call->stack);
    if (prot & PROT_EXEC)
        code_files_find(image, call->range);
}

static CallNeeds enter_mprotect(Task *task, Image *image, Call *call)
{
    call->range = page_range(image, call->arguments[0], call->arguments[1]);
    if (!range_bytes(call->range))
        return NEED_NOTHING;
    bool needs_stack;
    if (space_protect_commits(image->space, call->range, call->arguments[2] & PROT_ALL,
                              &needs_stack))
        return needs_stack ? NEED_RESULT_AND_STACK : NEED_RESULT;
    if (!(call->arguments[2] & PROT_WRITE))
        audit_check(image, residency_refresh(image), false);
    bool plain = call->arguments[2] <= PROT_ALL &&
                 space_mapped_within(image->space, call->range) == range_bytes(call->range);
    if (!plain)
        return NEED_RESULT;
    protect(image, call);
    return trust(task);
}

static void exit_mprotect(Task *task G_GNUC_UNUSED, Image *image, Call *call,
                          uint64_t result G_GNUC_UNUSED)
{
    protect(image, call);
    if (call->stack && image->session->mode == MODE_FILTERED &&
        !image->session->options->exact_commits)
        audit_commits_beside(image, call->range, call->stack);
}

static CallNeeds enter_madvise(Task *task, Image *image, Call *call)
{
    uint32_t advice = call->arguments[2];
    if (marks_handle_call(task))
        return NEED_NOTHING;
    call->range = page_range(image, call->arguments[0], call->arguments[1]);
    if (!advice_releases(advice) || !range_bytes(call->range))
        return NEED_NOTHING;
    if (advice == MADV_FREE) {
        stack_watch_before_release(task, call->range);
        space_free_lazily(image->space, call->range);
    } else {
        before_release(task, call->range);
        space_discard(image->space, call->range);
    }
    return trust(task);
}

static CallNeeds enter_shmat(Task *task, Image *image G_GNUC_UNUSED, Call *call)
{
    if (call->arguments[2] & SHM_REPLACES)
        before_release(task, (Range){call->arguments[1], UINT64_MAX});
    return NEED_RESULT_AND_STACK;
}

static void exit_shmat(Task *task G_GNUC_UNUSED, Image *image, Call *call, uint64_t address)
{
    audit_adopt(image, address, call->stack);
}

/* It removes the pieces of the segment that are still where shmat put them. */
static CallNeeds enter_shmdt(Task *task, Image *image, Call *call)
{
    uint32_t kind = recorder_kind(image->session->recorder, KIND_SHARED, "System V");
    uint64_t address = call->arguments[0], object = 0;
    g_autoptr(GArray) pieces = g_array_new(false, false, sizeof(Range));
    Range above = {address, UINT64_MAX};
    range_map_for_each (mapping, image->space->mappings, above) {
        if (mapping->kind != kind || mapping->offset != mapping->range.start - address ||
            (object && mapping->object != object))
            continue;
        object = mapping->object;
        call->range = (Range){address, mapping->range.end};
        g_array_append_val(pieces, mapping->range);
    }
    before_release(task, call->range);
    for (unsigned i = 0; i < pieces->len; i++)
        unmap(task, g_array_index(pieces, Range, i));
    return trust(task);
}

static CallNeeds enter_other(Task *task, Image *image G_GNUC_UNUSED, Call *call G_GNUC_UNUSED)
{
    before_release(task, RANGE_ALL);
    return NEED_RESULT_AND_STACK;
}

static void exit_other(Task *task G_GNUC_UNUSED, Image *image, Call *call,
                       uint64_t result G_GNUC_UNUSED)
{
    Counters counters = image_read_counters(image);
    if (counters.bytes[METRIC_MAPPED] != image->space->bytes[METRIC_MAPPED])
        audit_reconcile(image, call->stack);
}

static CallNeeds enter_truncate(Task *task G_GNUC_UNUSED, Image *image, Call *call G_GNUC_UNUSED)
{
    residency_before_truncation(image);
    return NEED_NOTHING;
}

static CallNeeds enter_open(Task *task, Image *image, Call *call)
{
    uint64_t flags = call->arguments[call->id == CALL_OPEN ? 1 : 2];
    return flags & O_TRUNC ? enter_truncate(task, image, call) : NEED_NOTHING;
}

/* The name is taken even where the kernel was built without names for mappings. */
static CallNeeds enter_prctl(Task *task, Image *image, Call *call)
{
    if ((uint32_t)call->arguments[0] != PRCTL_SET_VMA || call->arguments[1] != 0)
        return NEED_NOTHING;
    g_autofree char *name = image_read_string(task, call->arguments[4], VMA_NAME_MAX);
    uint32_t kind =
        name ? recorder_kind(image->session->recorder, KIND_NAMED, name) : KIND_ID_ANONYMOUS;
    space_set_kind(image->space, page_range(image, call->arguments[2], call->arguments[3]), kind);
    return NEED_NOTHING;
}

static CallNeeds enter_exec(Task *task, Image *image, Call *call G_GNUC_UNUSED)
{
    if (image->owner != task->tracee)
        return NEED_NOTHING;
    heap_drain(image->session);
    residency_before_loss(image, !tracee_is_bare_fork(task->tracee));
    image->execs_in_flight++;
    return NEED_RESULT; /* which comes only if it fails */
}

/* A new mount can get the device of an old one. */
static CallNeeds enter_umount(Task *task G_GNUC_UNUSED, Image *image, Call *call G_GNUC_UNUSED)
{
    g_hash_table_remove_all(image->session->file_systems);
    code_files_close_idle(image);
    return NEED_NOTHING;
}

static CallNeeds enter_sigaltstack(Task *task, Image *image G_GNUC_UNUSED, Call *call)
{
    stack_watch_set_altstack(task, call->arguments[0], call->word_bytes);
    return NEED_NOTHING;
}

static const struct {
    CallNeeds (*enter)(Task *task, Image *image, Call *call);
    void (*exit)(Task *task, Image *image, Call *call, uint64_t result);
} handlers[CALL_COUNT] = {
    [CALL_MMAP] = {enter_mmap, exit_mmap},    [CALL_MMAP2] = {enter_mmap, exit_mmap},
    [CALL_MUNMAP] = {enter_munmap, NULL},     [CALL_MREMAP] = {enter_mremap, exit_mremap},
    [CALL_BRK] = {enter_brk, exit_brk},       [CALL_MPROTECT] = {enter_mprotect, exit_mprotect},
    [CALL_MADVISE] = {enter_madvise, NULL},   [CALL_SHMAT] = {enter_shmat, exit_shmat},
    [CALL_SHMDT] = {enter_shmdt, NULL},       [CALL_OTHER_MAPPING] = {enter_other, exit_other},
    [CALL_TRUNCATE] = {enter_truncate, NULL}, [CALL_PRCTL] = {enter_prctl, NULL},
    [CALL_OPEN] = {enter_open, NULL},         [CALL_OPENAT] = {enter_open, NULL},
    [CALL_EXEC] = {enter_exec, NULL},         [CALL_SIGALTSTACK] = {enter_sigaltstack, NULL},
    [CALL_UMOUNT] = {enter_umount, NULL},
};

CallNeeds call_enter(Task *task)
{
    Call *call = &task->call;
    Image *image = task_image(task);
    if (!image || !handlers[call->id].enter)
        return NEED_NOTHING;
    image->measured_at_exit = false; /* whoever exited, this thread goes on */
    if (image->is_unmapping) {       /* the snapshot that was put off */
        image->is_unmapping = false;
        snapshots_on_stop(image->session, task->tracee);
    }
    call->entry_stop = image->session->stops;
    CallNeeds needs = handlers[call->id].enter(task, image, call);
    residency_note_change(image);
    task->awaits_exit = needs != NEED_NOTHING;
    if (task->awaits_exit)
        image_set_busy(task, true);
    return needs;
}

void call_meanwhile(Task *task, const Cpu *cpu)
{
    Call *call = &task->call;
    call->stack = image_unwind(task, cpu, true);
    if (call->id == CALL_MMAP || call->id == CALL_MMAP2)
        describe_mmap(task, call);
}

void call_abandon(Task *task)
{
    Image *image = task_image(task);
    if (!image)
        return;
    if (image->session->forecaster == task)
        image->session->forecaster = NULL;
    if (task->call.remap.parts)
        space_end_remap(image->space, &task->call.remap, (Range){0}, false, 0);
    if (task->awaits_exit && task->call.id == CALL_EXEC && image->execs_in_flight)
        image->execs_in_flight--;
    task->awaits_exit = false;
    image_set_busy(task, false);
}

void call_exit(Task *task, uint64_t result, bool failed)
{
    Call *call = &task->call;
    Image *image = task_image(task);
    image_set_busy(task, false);
    if (!failed && handlers[call->id].exit)
        handlers[call->id].exit(task, image, call, result);
    overlap_check_peak(task);
    call_abandon(task);
    residency_note_change(image);
    residency_after_acquisition(image);
    /* A call that fails may have done part of its work. */
    if (image->blind || (failed && range_bytes(call->range)))
        audit_check(image, image_read_counters(image), true);
}
