#include "tracer/agent/heap_private.h"

#include "include/pagetrace.h"
#include "tracer/agent/heap.h"
#include "tracer/model/unwind.h"

#include <sys/mman.h>

/* The library's stacks begin at malloc's caller, so few frames go to allocation functions. */
enum { WRAPPER_FRAMES = 6, ABSENCES_MAX = 4 };

bool heap_start(Model *model, GError **error)
{
    const Settings *settings = &model->options->settings;
    g_autofree Heap *heap = model->options->heap ? g_new0(Heap, 1) : NULL;
    if (!heap)
        return true;
    if (!preload_init(&heap->preload, error))
        return false;
    Channel *channel = heap->preload.channel;
    channel->sample_bytes = settings->heap_sample_bytes;
    channel->random_seed = (uint64_t)g_random_int() << 32;
    channel->frame_limit = settings->alloc_fns || settings->ignore_fns
                               ? model_frame_limit(model)
                               : settings->depth + WRAPPER_FRAMES;
    Recorder *recorder = model->recorder;
    recorder->accounting.own_kind =
        recorder_kind(recorder, KIND_SHARED, "memfd:" PRELOAD_FILE_NAME);
    heap->malloc_kind = recorder_kind(recorder, KIND_BLOCKS, NULL);
    model_lose_metric(model, METRIC_HEAP, g_strdup("the program has yet to start"));
    heap->absences = g_ptr_array_new_with_free_func(g_free);
    model_add_feature(model, &heap_feature);
    model->heap = g_steal_pointer(&heap);
    return true;
}

static void publish_absences(Model *model)
{
    const GPtrArray *absences = model->heap->absences;
    for (unsigned i = 0; model->heap->has_figures && i < absences->len; i++) {
        if (i + 1 < ABSENCES_MAX)
            profile_add_note(model->recorder->facts, "%s, so its heap is not counted.",
                             (const char *)absences->pdata[i]);
        else
            profile_add_note(model->recorder->facts,
                             "The heaps of further programs are not counted either.");
    }
}

static void note_absence(Model *model, const Tracee *tracee, const char *reason)
{
    Heap *heap = model->heap;
    Profile *facts = model->recorder->facts;
    g_autofree char *text = g_strjoin(" ", process_name(tracee->record), reason, NULL);
    if (!heap->has_figures && !heap->absences->len)
        facts->unavailable[METRIC_HEAP] = profile_intern(facts, text);
    if (heap->absences->len < ABSENCES_MAX &&
        !g_ptr_array_find_with_equal_func(heap->absences, text, g_str_equal, NULL))
        g_ptr_array_add(heap->absences, g_steal_pointer(&text));
    publish_absences(model);
}

static void tell_epoch(const RingReader *reader)
{
    reader->ring->site_seed = reader->heap->site_seed;
    reader->ring->code_epoch = reader->heap->code_epoch;
}

/* Makes the library describe each site anew, under another number. */
static void renew_sites(SpaceHeap *heap)
{
    Heap *all = heap->space->model->heap;
    heap->site_seed = hash_mix(0, ++all->seeds);
    queue_for_each (reader, RingReader, &all->readers) {
        if (reader->heap == heap)
            tell_epoch(reader);
    }
}

static void add_heap(AddressSpace *space, Blocks *blocks, const SpaceHeap *parent)
{
    SpaceHeap *heap = space->blocks = g_new0(SpaceHeap, 1);
    *heap = parent ? *parent : (SpaceHeap){.code_epoch = 1};
    heap->space = space;
    heap->blocks = blocks;
    heap->owners = g_hash_table_new(hash_wide_key, NULL);
    renew_sites(heap);
}

/* At the exec stop: has the new program load the library, or notes why it cannot. */
static void heap_exec(Task *task)
{
    AddressSpace *space = task_space(task);
    Model *model = space->model;
    const char *obstacle = preload_inject(&model->heap->preload, task);
    if (obstacle) {
        note_absence(model, task->tracee, obstacle);
        return;
    }
    BlockRules rules = {model->options->heap_admin_bytes,
                        model->options->settings.heap_sample_bytes};
    add_heap(space, blocks_create(space->owner->ledger, rules), NULL);
}

static void heap_fork(Task *parent_task, Task *child_task)
{
    AddressSpace *parent = task_space(parent_task), *child = task_space(child_task);
    if (parent->blocks)
        add_heap(child, blocks_fork(parent->blocks->blocks, child->owner->ledger), parent->blocks);
}

/* The address space has a new owner. */
static void heap_hand_over(AddressSpace *space)
{
    SpaceHeap *heap = space->blocks;
    if (!heap)
        return;
    Blocks *former = heap->blocks;
    heap->blocks = blocks_fork(former, space->owner->ledger);
    blocks_destroy(former);
    g_hash_table_remove_all(heap->owners);
    queue_for_each (reader, RingReader, &space->model->heap->readers)
        reader->thread_has_ended &= reader->heap != heap;
    renew_sites(heap);
}

static void close_reader(Heap *heap, RingReader *reader)
{
    Channel *channel = heap->preload.channel;
    size_t index = reader->ring - channel->rings;
    blocks_end_resize(reader->heap->blocks, &reader->resizing, true);
    g_queue_unlink(&heap->readers, &reader->link);
    g_clear_pointer(&heap->by_ring[index], g_free);
    channel->claimed[index] = false;
}

static void note_gaps(Model *model, const Task *task)
{
    const Channel *channel = model->heap->preload.channel;
    const AddressSpace *space = task_space(task);
    Profile *facts = model->recorder->facts;
    if (space && space->blocks && !space->blocks->custom_entry && task->tracee->tasks.length == 1)
        note_absence(model, space->owner, "did not load pagetrace's library");
    if (channel->ran_out)
        profile_add_note(facts,
                         "The heap figures are incomplete: more than %d threads allocated at once.",
                         RING_COUNT);
    if (channel->unanswered && model->options->trace_children)
        profile_add_note(facts, "The heap figures are incomplete: a process stopped reporting, as "
                                "it does if its seccomp filter refuses madvise.");
}

static void heap_forget_task(Task *task, const Ending *ending G_GNUC_UNUSED,
                             bool stopped G_GNUC_UNUSED)
{
    if (!task_space(task))
        return;
    Model *model = task_space(task)->model;
    heap_drain(model);
    note_gaps(model, task);
    queue_for_each (reader, RingReader, &model->heap->readers) {
        const AddressSpace *space = reader->heap->space;
        if (reader->task == task) {
            reader->task = NULL;
            reader->thread_has_ended = space->owner == task->tracee;
        }
        if (reader->thread_has_ended && space->users.length == 1)
            close_reader(model->heap, reader);
    }
}

static void heap_forget_space(AddressSpace *space)
{
    SpaceHeap *heap = g_steal_pointer(&space->blocks);
    if (!heap)
        return;
    queue_for_each (reader, RingReader, &space->model->heap->readers) {
        if (reader->heap == heap)
            close_reader(space->model->heap, reader);
    }
    blocks_destroy(heap->blocks);
    g_hash_table_unref(heap->owners);
    g_free(heap);
}

/* The loader maps a library's whole span from its file, then its zeroed data over the end. */
void heap_label_mapping(AddressSpace *space, Mapping *mapping)
{
    if (!space->blocks || space->blocks->custom_entry)
        return;
    const Mapping *under = range_map_at(space->map->mappings, mapping->range.start);
    if (under && under->kind == space->model->recorder->accounting.own_kind)
        mapping->kind = under->kind;
}

static bool holds_library_code(const AddressSpace *space, Range range)
{
    range_map_for_each (mapping, space->map->mappings, range) {
        if (mapping->prot & PROT_EXEC && mapping->object)
            return true;
    }
    return false;
}

static void heap_before_release(Task *task, Range range)
{
    AddressSpace *space = task_space(task);
    SpaceHeap *heap = space->blocks;
    heap_drain(space->model);
    if (!heap || !holds_library_code(space, range))
        return;
    heap->code_epoch++;
    renew_sites(heap);
}

static RingReader *open_reader(Task *task, unsigned index, uint64_t custom_entry)
{
    AddressSpace *space = task_space(task);
    Heap *heap = space->model->heap;
    RingReader *reader = heap->by_ring[index] = g_new0(RingReader, 1);
    *reader = (RingReader){.ring = &heap->preload.channel->rings[index],
                           .buffer = channel_buffer(heap->preload.channel, index),
                           .heap = space->blocks,
                           .task = task,
                           .link.data = reader};
    reader->ring->head = reader->ring->tail = 0;
    tell_epoch(reader);
    g_queue_push_tail_link(&heap->readers, &reader->link);
    space->blocks->custom_entry = custom_entry;
    if (!heap->has_figures) {
        heap->has_figures = true;
        space->model->recorder->facts->unavailable[METRIC_HEAP] = NULL;
        publish_absences(space->model);
    }
    return reader;
}

static uint64_t answer(Task *task, Ask ask, uint64_t argument)
{
    AddressSpace *space = task_space(task);
    Cpu cpu;
    switch (ask) {
    case ASK_RULE:
        return heap_rule_at(space, argument).word;
    case ASK_STACK_TOP:
        return heap_stack_top(space, argument);
    case ASK_UNWIND:
        return cpu_read(task->tid, &cpu) ? task_unwind(task, &cpu, true) : 0;
    case ASK_DRAIN_NOW:
        heap_drain(space->model);
        return 0;
    default:
        return 0; /* the rings are drained after every stop */
    }
}

bool heap_serve(Task *task, uint64_t request, const uint64_t *arguments)
{
    SpaceHeap *heap = task_space(task)->blocks;
    if (request == PAGETRACE_FIND_HOOK && heap && heap->custom_entry)
        preload_write(task, arguments[4], &heap->custom_entry, sizeof heap->custom_entry);
    if (request < ASK_ATTACH || request >= ASK_END)
        return request == PAGETRACE_FIND_HOOK;
    if (!heap || arguments[4] >= RING_COUNT)
        return true;
    RingReader *reader = heap->space->model->heap->by_ring[arguments[4]];
    if (request == ASK_ATTACH && !reader)
        reader = open_reader(task, arguments[4], arguments[5]);
    if (reader && reader->heap == heap) {
        reader->ring->answer = answer(task, request, arguments[5]);
        reader->ring->answered = true;
    }
    return true;
}

const Feature heap_feature = {
    .drain = heap_drain,
    .exec = heap_exec,
    .fork = heap_fork,
    .hand_over = heap_hand_over,
    .before_release = heap_before_release,
    .task_end = heap_forget_task,
    .space_end = heap_forget_space,
};
