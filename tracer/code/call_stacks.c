#include "tracer/code/call_stacks.h"

#include "profile/data/profile.h"
#include "tracer/self/rlimits.h"

/* The second counts what the accounting and a save need for a node. */
enum { NODES_MAX = 8 * 1000 * 1000, BYTES_PER_NODE = 384 };

static unsigned hash_frame(const void *key)
{
    const RawFrame *frame = key;
    if (frame->pseudo)
        return g_str_hash(frame->pseudo);
    return hash_wide_key((void *)((uintptr_t)frame->address.module * 31 + frame->address.offset));
}

static int frames_equal(const void *a, const void *b)
{
    const RawFrame *left = a, *right = b;
    return left->address.module == right->address.module &&
           left->address.offset == right->address.offset &&
           (left->pseudo == right->pseudo || g_strcmp0(left->pseudo, right->pseudo) == 0);
}

void call_stacks_init(CallStacks *stacks, GeneratedNamer *name_generated, void *context)
{
    *stacks = (CallStacks){
        .frames = g_array_new(false, false, sizeof(RawFrame)),
        .frame_ids = g_hash_table_new_full(hash_frame, frames_equal, g_free, NULL),
        .name_generated = name_generated,
        .context = context,
    };
    pair_table_init(&stacks->tree);
}

static uint32_t intern_frame(CallStacks *stacks, const RawFrame *frame)
{
    void *id;
    if (g_hash_table_lookup_extended(stacks->frame_ids, frame, NULL, &id))
        return GPOINTER_TO_UINT(id);
    id = GUINT_TO_POINTER(stacks->frames->len);
    g_array_append_vals(stacks->frames, frame, 1);
    g_hash_table_insert(stacks->frame_ids, g_memdup2(frame, sizeof *frame), id);
    if (!frame->pseudo) {
        module_keep(frame->address.module);
        stacks->generated_frames += !frame->address.module->path;
    }
    return GPOINTER_TO_UINT(id);
}

static uint32_t push_by_name(CallStacks *stacks, uint32_t caller, CodeAddress address)
{
    intern_frame(stacks, &(RawFrame){.address = {address.module, GENERATED_BY_NAME}});
    const char *name = stacks->name_generated(stacks->context, address);
    uint32_t frame = intern_frame(stacks, &(RawFrame){.pseudo = name ?: FRAME_JIT});
    bool repeats = !name && caller && pair_table_get(&stacks->tree, caller).second == frame;
    return repeats ? caller : pair_table_intern(&stacks->tree, caller, frame);
}

static uint32_t push(CallStacks *stacks, uint32_t caller, const RawFrame *frame)
{
    if (call_stacks_names_generated(stacks) && !frame->pseudo && !frame->address.module->path &&
        !g_hash_table_contains(stacks->frame_ids, frame))
        return push_by_name(stacks, caller, frame->address);
    return pair_table_intern(&stacks->tree, caller, intern_frame(stacks, frame));
}

uint32_t call_stacks_pseudo(CallStacks *stacks, const char *name)
{
    return push(stacks, 0, &(RawFrame){.pseudo = name});
}

bool call_stacks_are_full(const CallStacks *stacks)
{
    return stacks->tree.pairs->len > MIN(NODES_MAX, rlimits_memory_bytes() / BYTES_PER_NODE);
}

uint32_t call_stacks_intern(CallStacks *stacks, const Backtrace *backtrace)
{
    if (backtrace->count == 0 || call_stacks_are_full(stacks))
        return call_stacks_pseudo(stacks, FRAME_NO_STACK);
    uint32_t stack = backtrace->cut_short ? call_stacks_pseudo(stacks, FRAME_CUT_SHORT) : 0;
    for (unsigned i = backtrace->count; i-- > 0;)
        stack = push(stacks, stack, &(RawFrame){.address = backtrace->frames[i]});
    return stack;
}
