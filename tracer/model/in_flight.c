#include "tracer/model/in_flight.h"

enum { RELEASES_MAX = 256 };
#define IN_FLIGHT UINT64_MAX

typedef struct {
    uint64_t bytes;
    uint64_t done_by; /* by Model.sequence */
    uint32_t stack, kind;
    int tid;
} Release;

struct Races {
    GArray *releases;
    uint64_t mapped_high_bytes;          /* the part of VmPeak that is accounted for */
    uint64_t kernel_peak_bytes, read_us; /* it is read once for all the events of one moment */
};

static uint64_t read_kernel_peak(AddressSpace *space)
{
    struct Races *races = space->races;
    if (!races->kernel_peak_bytes || races->read_us != model_now_us(space->model)) {
        g_autofree char *status = proc_files_read(&space->files, PROC_STATUS);
        races->kernel_peak_bytes = proc_bytes(status, "VmPeak");
        races->read_us = model_now_us(space->model);
    }
    return races->kernel_peak_bytes;
}

void in_flight_begin(AddressSpace *space)
{
    space->races = g_new0(struct Races, 1);
    space->races->releases = g_array_new(false, false, sizeof(Release));
    if (space->model->attached && !space->owner->has_execed)
        space->races->mapped_high_bytes = read_kernel_peak(space);
}

void in_flight_end(AddressSpace *space)
{
    g_array_unref(space->races->releases);
    g_free(space->races);
}

static void add_release(AddressSpace *space, Release release)
{
    if (space->races->releases->len < RELEASES_MAX) {
        g_array_append_val(space->races->releases, release);
        return;
    }
    Release *last = &g_array_index(space->races->releases, Release, RELEASES_MAX - 1);
    release.bytes += last->bytes;
    if (release.stack != last->stack || release.kind != last->kind) {
        release.stack = model_pseudo_stack(space->model, FRAME_UNOBSERVED);
        release.kind = KIND_ID_UNKNOWN;
    }
    *last = release;
}

void in_flight_note_release(Task *task, Range range)
{
    AddressSpace *space = task_space(task);
    if (space_has_one_thread(space))
        return;
    range_map_for_each (mapping, space->map->mappings, range)
        add_release(space, (Release){range_bytes(range_overlap(mapping->range, range)), IN_FLIGHT,
                                     mapping->map_stack, mapping_shown_kind(mapping), task->tid});
}

/* The task's last call is known to have had its effect. */
static void note_done(Task *task)
{
    AddressSpace *space = task_space(task);
    if (!space->races->releases->len)
        return;
    uint64_t oldest_entry = space->model->sequence;
    queue_for_each (other, Task, &space->busy) {
        if (other->call.awaits_result)
            oldest_entry = MIN(oldest_entry, other->call.sequence);
    }
    unsigned kept = 0;
    for (unsigned i = 0; i < space->races->releases->len; i++) {
        Release release = g_array_index(space->races->releases, Release, i);
        if (release.tid == task->tid)
            release.done_by = MIN(release.done_by, space->model->sequence);
        if (release.done_by > oldest_entry)
            g_array_index(space->races->releases, Release, kept++) = release;
    }
    g_array_set_size(space->races->releases, kept);
}

void task_set_busy(Task *task, bool busy)
{
    if (busy == (task->call.link.data != NULL))
        return;
    task->call.link.data = busy ? task : NULL;
    (busy ? g_queue_push_tail_link : g_queue_unlink)(&task_space(task)->busy, &task->call.link);
    if (!busy && !task->call.awaits_result)
        note_done(task);
}

static bool has_exec_in_flight(const AddressSpace *space)
{
    queue_for_each (task, Task, &space->busy) {
        if (task->call.is_exec)
            return true;
    }
    return false;
}

void task_end_call(Task *task)
{
    AddressSpace *space = task_space(task);
    if (!space)
        return;
    if (task->call.remap.parts)
        memory_map_end_remap(space->map, &task->call.remap, (Range){0}, false, 0);
    task->call.awaits_result = task->call.is_exec = false;
    task_set_busy(task, false);
    if (space->state == SPACE_EXECING && !has_exec_in_flight(space))
        space->state = SPACE_LIVE;
}

/* What the other threads' mmap calls may have got already. Their exits will be checked in turn. */
static uint64_t unreported_bytes(const Task *task)
{
    uint64_t bytes = 0;
    queue_for_each (other, Task, &task_space(task)->busy)
        bytes += other != task && other->call.awaits_result ? other->call.new_bytes : 0;
    return bytes;
}

static int compare_larger_first(const void *a, const void *b)
{
    const Release *left = a, *right = b;
    return COMPARE(right->bytes, left->bytes);
}

/* The sizes tell which of them were still there: whole ones that fit come first. */
static GArray *choose_releases(const Task *task, uint64_t bytes)
{
    g_autoptr(GArray) releases = g_array_copy(task_space(task)->races->releases);
    g_array_sort(releases, compare_larger_first);
    GArray *chosen = tree_create();
    for (int in_part = 0; in_part <= 1; in_part++) {
        for (unsigned i = 0; i < releases->len && bytes; i++) {
            Release *release = &g_array_index(releases, Release, i);
            if (release->done_by <= task->call.sequence || (release->bytes > bytes && !in_part))
                continue;
            Share share = {release->stack, release->kind, MIN(release->bytes, bytes), 0};
            g_array_append_val(chosen, share);
            release->bytes -= share.bytes;
            bytes -= share.bytes;
        }
    }
    return chosen;
}

void in_flight_check_peak(Task *task)
{
    AddressSpace *space = task_space(task);
    uint64_t mapped = space->map->bytes[METRIC_MAPPED] + space->map->unexplained[METRIC_MAPPED] +
                      space->residual[METRIC_MAPPED];
    space->races->mapped_high_bytes = MAX(space->races->mapped_high_bytes, mapped);
    uint64_t most = mapped;
    for (unsigned i = 0; i < space->races->releases->len; i++) {
        const Release *release = &g_array_index(space->races->releases, Release, i);
        most += release->done_by > task->call.sequence ? release->bytes : 0;
    }
    if (most <= space->races->mapped_high_bytes || space->state == SPACE_EXECING)
        return;
    uint64_t peak = read_kernel_peak(space);
    if (peak <= space->races->mapped_high_bytes || peak <= mapped + unreported_bytes(task))
        return;
    g_autoptr(GArray) held = choose_releases(task, peak - mapped);
    ledger_settle_with(space->map->ledger, METRIC_MAPPED, held);
    space->races->mapped_high_bytes = MIN(peak, most);
}
