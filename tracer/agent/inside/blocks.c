/* Records the blocks of allocation functions, which it calls itself to see their results.
 *
 * These functions call one another, and a block must count once, also when each call is sampled on
 * its own. If the inner call can see the outer one's frame, the outer one counts. After a jump it
 * cannot, and so counts itself; an outer call that was sampled then gives way. */
#include "tracer/agent/inside/inside.h"

enum { WRAPPER_REACH_BYTES = 8192, MALLOC_ALIGNMENT = 16 };

static void send(RecordType type, unsigned thread, uint64_t first, uint64_t second, uint64_t third,
                 uint64_t fourth)
{
    RECORD_ON_STACK(record, 4);
    *record = (Record){.thread = thread, .time = config.dates_blocks ? read_clock() : 0};
    record->at[0] = first;
    record->at[1] = second;
    record->at[2] = third;
    record->at[3] = fourth;
    ring_send(record, type, type == RECORD_ALLOCATE ? 4 : type == RECORD_FREE ? 1 : 2);
}

static void send_free(const Entry *entry, uint64_t key)
{
    Walk walk;
    walk_stack(entry, 0, NULL, &walk);
    send(RECORD_FREE, walk.thread, key, 0, 0, 0);
}

/* Being unwound teaches it the rules. Returns the SiteFlags of a stack that it still cannot walk.
 */
static uint64_t walk_or_ask(const Entry *entry, Walk *walk)
{
    walk_stack(entry, config.block_frames, NULL, walk);
    if (walk->end != STEP_ASK)
        return 0;
    uint64_t answer = ask(ASK_UNWIND, entry);
    walk_stack(entry, config.block_frames, NULL, walk);
    return walk->end == STEP_ASK ? (answer ?: 1) << SITE_STACK_SHIFT : 0;
}

/* While it is set, the stubs send this thread's calls here. */
static void set_wrapper(const Entry *entry, uint64_t wrapper)
{
    for (unsigned below = 0; config.sample_bytes && below <= WRAPPER_REACH_BYTES;
         below += WRAPPER_REACH_BYTES)
        config.samples->stripes[stripe_of(entry->registers[SP] - below)].wrapper = wrapper;
}

static bool may_be_wrapped(const Entry *entry)
{
    if (!config.sample_bytes)
        return false;
    uint64_t wrapper = config.samples->stripes[stripe_of(entry->registers[SP])].wrapper;
    if (wrapper == (uintptr_t)entry) /* an exception has left that call */
        set_wrapper(entry, 0);
    return wrapper - (uintptr_t)entry - 1 < WRAPPER_REACH_BYTES;
}

static void decide(Entry *entry)
{
    bool is_picked = sampler_picks(entry->registers[SP], entry->bytes, &entry->samples);
    if (!is_picked && !may_be_wrapped(entry))
        return;
    Walk walk;
    uint64_t facts = walk_or_ask(entry, &walk);
    if (walk.is_nested)
        return;
    if (walk.wrapper)
        walk.wrapper->is_counted = false;
    else if (!is_picked)
        set_wrapper(entry, 0);
    entry->is_counted = is_picked;
    entry->thread = walk.thread;
    entry->site = is_picked ? site_of(entry, &walk, facts, NULL, SLOT_COUNT) : 0;
    /* With no buffer free to describe it in, the supervisor's own number for the stack will do. */
    if (is_picked && !entry->site)
        entry->site = ask(ASK_UNWIND, entry);
}

Outcome allocator_enter(Entry *entry)
{
    Shape shape = entry->hook->shape;
    entry->old_block = shape.old_block ? argument(entry, shape.old_block - 1) : 0;
    entry->is_resizing = entry->old_block && sampled_remove(entry->old_block);
    if (!shape.size) {
        if (entry->is_resizing)
            send_free(entry, entry->old_block);
        return GO_ON;
    }
    entry->is_counted = false;
    entry->thread = NO_THREAD;
    entry->out = shape.out ? argument(entry, shape.out - 1) : 0;
    if (!__builtin_mul_overflow(argument(entry, shape.size - 1),
                                shape.count ? argument(entry, shape.count - 1) : 1, &entry->bytes))
        decide(entry);
    else
        entry->bytes = UINT64_MAX;
    if (entry->is_resizing)
        send(RECORD_RESIZE_BEGIN, entry->thread, entry->old_block, (uintptr_t)entry, 0, 0);
    if (entry->is_counted)
        set_wrapper(entry, (uintptr_t)entry);
    return entry->is_counted || entry->is_resizing ? WRAP : GO_ON;
}

/* glibc keeps a chunk's size in the word before it. Others are taken to round as little as it. */
static uint64_t slack_of(const Entry *entry, uint64_t block)
{
    enum { FLAGS = 7, IS_MAPPED = 2 };
    if (!entry->hook->shape.has_size_word)
        return -entry->bytes % MALLOC_ALIGNMENT;
    uint64_t word = ((const uint64_t *)block)[-1];
    uint64_t usable = (word & ~(uint64_t)FLAGS) - (word & IS_MAPPED ? 2 : 1) * sizeof word;
    return usable > entry->bytes ? usable - entry->bytes : 0;
}

void agent_leave(Entry *entry)
{
    if (!config.takes_blocks || !is_listening())
        return;
    set_wrapper(entry, 0);
    uint64_t block = entry->registers[0];
    if (entry->out)
        block = (int)block ? 0 : *(const uint64_t *)entry->out;
    bool keeps_old = !block && entry->bytes && !entry->hook->shape.frees_on_failure;
    if (entry->is_resizing && keeps_old)
        sampled_add(entry->old_block);
    if (entry->is_resizing)
        send(RECORD_RESIZE_END, entry->thread, (uintptr_t)entry, keeps_old, 0, 0);
    if (!block || !entry->is_counted)
        return;
    sampled_add(block);
    send(RECORD_ALLOCATE, entry->thread, block, entry->site, entry->bytes,
         slack_of(entry, block) << 2 | entry->samples);
}

/* The hook of pagetrace.h. A pool's first block often has the address of the block that holds it,
 * so the heap's name goes into the key. */
Outcome custom_enter(Entry *entry)
{
    const char *name = (const char *)argument(entry, 0) ?: "";
    uint64_t old_block = argument(entry, 1), block = argument(entry, 2), bytes = argument(entry, 3);
    uint64_t hash = 1;
    for (unsigned i = 0; name[i] && i + 1 < SITE_NAME_WORDS * sizeof hash; i++)
        hash = hash_mix(hash, (uint8_t)name[i]);
    hash |= UINT64_C(1) << 63;
    if (old_block && sampled_remove(old_block ^ hash))
        send_free(entry, old_block ^ hash);
    if (!block || !sampler_picks(entry->registers[SP], bytes, &entry->samples))
        return GO_ON;
    Walk walk;
    uint64_t facts = walk_or_ask(entry, &walk);
    walk.hash ^= hash;
    sampled_add(block ^ hash);
    send(RECORD_ALLOCATE, walk.thread, block ^ hash, site_of(entry, &walk, facts, name, SLOT_COUNT),
         bytes, entry->samples);
    return GO_ON;
}
