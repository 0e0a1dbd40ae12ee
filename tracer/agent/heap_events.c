/* Reads the rings, in the order of their events. The program can write anything there, so every
 * word is read once and none is trusted. */
#include "tracer/agent/heap_private.h"
#include "tracer/model/unwind.h"

enum { PREFETCH_WORDS = 48 };

static uint64_t word_at(const RingReader *reader, uint64_t position)
{
    return *(volatile const uint64_t *)&reader->buffer.words[position & reader->buffer.mask];
}

static uint32_t add_owner(SpaceHeap *heap, uint64_t site, uint32_t stack, uint32_t kind)
{
    bool is_custom = kind != heap->space->model->heap->malloc_kind;
    uint32_t owner = blocks_add_owner(heap->blocks, stack, kind, is_custom);
    g_hash_table_insert(heap->owners, (void *)site, (void *)((uintptr_t)kind << 32 | (owner + 1)));
    return owner;
}

/* No site is as small as a kind, so these owners can share the table. */
static uint32_t pseudo_owner(SpaceHeap *heap, uint32_t kind, bool paused)
{
    uint64_t site = (uint64_t)kind * 2 + paused;
    uint32_t known = (uintptr_t)g_hash_table_lookup(heap->owners, (void *)site);
    if (known)
        return known - 1;
    const char *frame = paused ? FRAME_PAUSED : FRAME_NO_STACK;
    return add_owner(heap, site, model_pseudo_stack(heap->space->model, frame), kind);
}

static uint32_t owner_of(SpaceHeap *heap, uint64_t site)
{
    uintptr_t known = (uintptr_t)g_hash_table_lookup(heap->owners, (void *)site);
    bool paused = heap->space->owner->paused;
    if (known && !paused)
        return (uint32_t)known - 1;
    return pseudo_owner(heap, known >> 32 ?: heap->space->model->heap->malloc_kind, paused);
}

static uint32_t read_kind(const RingReader *reader, uint64_t at)
{
    uint64_t words[SITE_NAME_WORDS + 1] = {0};
    for (unsigned i = 0; i < SITE_NAME_WORDS; i++)
        words[i] = word_at(reader, at + i);
    const char *name = (const char *)words;
    return recorder_kind(reader->heap->space->model->recorder, KIND_BLOCKS,
                         *name ? name : "(unnamed)");
}

static uint32_t read_stack(const RingReader *reader, SiteFacts facts, uint64_t at, uint64_t end)
{
    AddressSpace *space = reader->heap->space;
    if (facts.stack && facts.stack < space->model->library.call_stacks.tree.pairs->len)
        return facts.stack;
    Backtrace backtrace;
    backtrace.cut_short = facts.cut_short;
    for (backtrace.count = 0; at < end && backtrace.count < UNWIND_FRAMES_MAX; at++)
        backtrace.frames[backtrace.count++] =
            unwinder_locate(space->code.unwinder, word_at(reader, at) - 1);
    return model_intern_stack(space->model, &backtrace);
}

G_GNUC_NO_INLINE static void define_site(const RingReader *reader, uint64_t at, uint64_t end)
{
    SpaceHeap *heap = reader->heap;
    uint64_t site = word_at(reader, at++);
    SiteFacts facts = {.word = word_at(reader, at++)};
    if (g_hash_table_contains(heap->owners, (void *)site))
        return;
    uint32_t kind = facts.is_named ? read_kind(reader, at) : heap->space->model->heap->malloc_kind;
    at += facts.is_named ? SITE_NAME_WORDS : 0;
    add_owner(heap, site, read_stack(reader, facts, at, end), kind);
}

static void allocate(const RingReader *reader, uint64_t at)
{
    uint64_t details = word_at(reader, at + 3);
    Block block = {.address = word_at(reader, at),
                   .owner = owner_of(reader->heap, word_at(reader, at + 1)),
                   .bytes = word_at(reader, at + 2),
                   .samples = details & 3,
                   .slack_bytes = MIN(details >> 2, UINT32_MAX)};
    blocks_allocate(reader->heap->blocks, &block);
}

static void apply(RingReader *reader, uint64_t header)
{
    Blocks *blocks = reader->heap->blocks;
    uint64_t at = reader->tail + 1;
    reader->tail = MIN(reader->tail + MAX(event_words(header), 1), reader->head);
    switch (event_type(header)) {
    case EVENT_ALLOCATE:
        allocate(reader, at);
        break;
    case EVENT_FREE:
        blocks_free(blocks, word_at(reader, at));
        break;
    case EVENT_RESIZE_BEGIN:
        reader->resizing = blocks_begin_resize(blocks, word_at(reader, at));
        break;
    case EVENT_RESIZE_DONE:
    case EVENT_RESIZE_FAILED:
        blocks_end_resize(blocks, &reader->resizing, event_type(header) == EVENT_RESIZE_FAILED);
        break;
    case EVENT_SITE:
        define_site(reader, at, reader->tail);
        break;
    default:
        break;
    }
}

static void prefetch(RingReader *reader)
{
    while (reader->prefetched < MIN(reader->tail + PREFETCH_WORDS, reader->head)) {
        blocks_prefetch(reader->heap->blocks, word_at(reader, reader->prefetched + 1));
        unsigned words = event_words(word_at(reader, reader->prefetched));
        reader->prefetched += MAX(words, 1);
    }
}

/* When time is counted in bytes, it passes with the events. */
static void take_due_snapshots(const SpaceHeap *heap)
{
    for (Ledger *ledger = heap->space->map->ledger; ledger; ledger = ledger->whole) {
        if (ledger_snapshot_is_due(ledger))
            ledger_take_snapshot(ledger, false);
    }
}

/* Applies the reader's first event, and the following ones that are numbered below `bound`. */
static void run_reader(Model *model, RingReader *reader, uint64_t bound)
{
    Accounting *accounting = &model->recorder->accounting;
    if (reader->task)
        spans_charge(&model->recorder->spans, &reader->task->scopes, -1);
    uint64_t header = word_at(reader, reader->tail);
    do {
        prefetch(reader);
        apply(reader, header);
        model->heap->applied++;
        if (accounting->time_unit == TIME_BYTES)
            take_due_snapshots(reader->heap);
        header = word_at(reader, reader->tail);
    } while (reader->tail < reader->head && event_order(header) < bound);
    blocks_settle(reader->heap->blocks);
    if (reader->task)
        spans_charge(&model->recorder->spans, &reader->task->scopes, 1);
}

typedef struct {
    uint64_t order;
    RingReader *reader;
} Front;

/* Puts the reader among the fronts, which are in falling order, if it has more below `bound`. */
static unsigned enqueue(Front *fronts, unsigned count, RingReader *reader, uint64_t bound)
{
    uint64_t order =
        reader->tail < reader->head ? event_order(word_at(reader, reader->tail)) : bound;
    if (order >= bound) {
        atomic_store_explicit(&reader->ring->tail, reader->tail, memory_order_release);
        return count;
    }
    unsigned at = count;
    for (; at > 0 && fronts[at - 1].order < order; at--)
        fronts[at] = fronts[at - 1];
    fronts[at] = (Front){order, reader};
    return count + 1;
}

static void merge_readers(Model *model, uint64_t bound)
{
    Heap *heap = model->heap;
    g_autofree Front *fronts = g_new(Front, heap->readers.length);
    unsigned count = 0;
    queue_for_each (reader, RingReader, &heap->readers) {
        uint64_t head = reader->ring->head;
        if (head == reader->tail || head - reader->tail > reader->buffer.mask + 1)
            continue;
        reader->head = head;
        reader->prefetched = reader->tail;
        count = enqueue(fronts, count, reader, bound);
    }
    while (count) {
        RingReader *reader = fronts[--count].reader;
        run_reader(model, reader, count ? fronts[count - 1].order : bound);
        count = enqueue(fronts, count, reader, bound);
    }
}

void heap_drain(Model *model)
{
    Heap *heap = model->heap;
    uint64_t bound = heap->preload.channel->order, applied = heap->applied;
    if (bound == applied)
        return;
    merge_readers(model, bound);
    model->changed_since_save |= heap->applied != applied;
}
