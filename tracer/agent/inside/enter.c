/* Where every hook arrives. */
#include "tracer/agent/inside/inside.h"

/* libgcc's unwinder asks for each frame's table. Ours lets an exception pass a wrapped call. */
static Outcome find_fde(Entry *entry)
{
    uint64_t pc = argument(entry, 0);
    if (pc < (uintptr_t)agent_entry || pc >= (uintptr_t)agent_entry_end)
        return GO_ON;
    const void **bases = (const void **)argument(entry, 1);
    bases[0] = bases[1] = NULL;
    bases[2] = agent_entry;
    /* It is the first, so it follows the common part. */
    entry->registers[0] = (uintptr_t)agent_eh_frame + 4 + *(const uint32_t *)agent_eh_frame;
    return DONE;
}

Outcome agent_enter(Entry *entry)
{
    HookKind kind = entry->hook->kind;
#ifdef __x86_64__
    enum { RED_ZONE_BYTES = 128 };
    if (kind == HOOK_CALL)
        entry->registers[SP] += RED_ZONE_BYTES;
    else
        entry->return_address = *(const uint64_t *)entry->registers[SP];
#else
    entry->return_address = entry->registers[LINK];
#endif
    if (kind == HOOK_FIND_FDE)
        return find_fde(entry);
    if (!(kind == HOOK_CALL ? config.takes_calls : config.takes_blocks) || !is_listening())
        return GO_ON;
    if (kind == HOOK_CALL)
        return call_enter(entry);
    return kind == HOOK_CUSTOM ? custom_enter(entry) : allocator_enter(entry);
}
