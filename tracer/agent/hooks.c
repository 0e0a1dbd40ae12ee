#include "tracer/agent/hooks.h"

#include "tracer/agent/allocators.h"

#include <sys/mman.h>

/* Placing the agent takes as long as some twenty stops. */
enum { HOT_STOPS = 64, SITES_MAX = 4096 };

typedef struct {
    uint64_t end;
    unsigned number;
} HotSite;

static void copy_entry(void *key, void *value, void *table)
{
    g_hash_table_insert(table, key, value);
}

void hooks_init(Agent *agent, const Agent *parent)
{
    agent->site_stops = g_hash_table_new(hash_wide_key, NULL);
    agent->seen_code = g_hash_table_new(hash_wide_key, NULL);
    agent->hot_sites = g_array_new(false, false, sizeof(HotSite));
    agent->throwers =
        parent ? g_array_copy(parent->throwers) : g_array_new(false, false, sizeof(Target));
    if (parent)
        g_hash_table_foreach(parent->seen_code, copy_entry, agent->seen_code);
    agent->code_generation =
        parent ? agent->space->code.generation : agent->space->code.generation - 1;
}

void hooks_deinit(Agent *agent)
{
    g_hash_table_unref(agent->site_stops);
    g_hash_table_unref(agent->seen_code);
    g_array_unref(agent->hot_sites);
    g_array_unref(agent->throwers);
}

void hooks_count_stop(Agent *agent, uint64_t site, unsigned number, unsigned weight)
{
    unsigned hot = agent->space->model->options->agent == AGENT_EAGER ? 1 : HOT_STOPS;
    unsigned stops = GPOINTER_TO_UINT(g_hash_table_lookup(agent->site_stops, (void *)site));
    if (stops >= hot || g_hash_table_size(agent->site_stops) == SITES_MAX)
        return;
    g_hash_table_insert(agent->site_stops, (void *)site, GUINT_TO_POINTER(stops + weight));
    if (stops + weight >= hot)
        g_array_append_vals(agent->hot_sites, &(HotSite){site, number}, 1);
}

bool hooks_are_due(const Agent *agent)
{
    const AddressSpace *space = agent->space;
    bool has_new_code =
        space->model->options->heap && agent->code_generation != space->code.generation;
    return !agent->is_declined &&
           (agent->hot_sites->len || has_new_code || agent->needs_patches_again);
}

/* The file's bytes at `range`, if the process has just those, in a private mapping. */
static Bytes pristine_code(Agent *agent, Range range)
{
    CodeAddress code = unwinder_locate(agent->space->code.unwinder, range.start);
    const Mapping *mapping = range_map_at(agent->space->map->mappings, range.start);
    if (!code.module->file || !mapping || mapping->shared || mapping->prot & PROT_WRITE)
        return (Bytes){0};
    Bytes bytes =
        bytes_slice(elf_file_bytes_at(code.module->file, code.offset), 0, range_bytes(range));
    uint8_t actual[64];
    size_t size = MIN(bytes.size, sizeof actual);
    bool is_same =
        size && agent_read(agent, range.start, actual, size) && !memcmp(actual, bytes.data, size);
    return is_same ? bytes : (Bytes){0};
}

/* Go runs its calls on small stacks of its own, and makes few. */
static void hook_site(Placing *placing, HotSite site)
{
    Agent *agent = placing->agent;
    const Module *module = unwinder_locate(agent->space->code.unwinder, site.end - 1).module;
    if (!module->file || elf_file_section(module->file, ".gopclntab") ||
        elf_file_section(module->file, ".go.buildinfo"))
        return;
    Bytes before = {0};
    for (unsigned size = 64; !before.size && size >= 8; size -= 4) /* another patch may lie near */
        before = pristine_code(agent, (Range){site.end - size, site.end});
    Stub stub;
    if (!bytes_equal(bytes_from(before, before.size - stub_system_call.size), stub_system_call) ||
        !place_begin_stub(placing, site.end, &stub))
        return;
    stub.hook.kind = HOOK_CALL;
    stub.hook.pc = site.end - 1;
    agent->has_call_hooks |=
        place_end_stub(agent, &stub, stub_for_call(&stub, before, site.end, site.number));
}

static bool hook_function(Placing *placing, Target target, HookKind kind)
{
    Agent *agent = placing->agent;
    Range range = {target.address, target.address + target.size};
    Bytes code = pristine_code(agent, range);
    Stub stub;
    if (!code.size || !place_begin_stub(placing, range.start, &stub))
        return false;
    stub.hook.kind = kind;
    stub.hook.shape = target.shape;
    stub.hook.pc = range.start;
    bool is_complete = stub_for_function(&stub, code, range.start, &agent->config);
    stub.patch.function = kind == HOOK_ALLOCATOR ? range : (Range){0};
    return place_end_stub(agent, &stub, is_complete);
}

/* One that is too short to patch can only return, or jump to another. */
static void hook_allocator(Placing *placing, Target target)
{
    enum { SHORT_BYTES = 4 + PATCH_BYTES_MAX };
    if (hook_function(placing, target, HOOK_ALLOCATOR))
        placing->agent->has_allocator = true;
    else if (target.size >= SHORT_BYTES)
        agent_note_blind_spot(placing->agent, "has an allocation function that cannot be patched");
}

static void hook_module(Placing *placing, const Allocators *found, uint64_t bias, Range range)
{
    Agent *agent = placing->agent;
    for (unsigned i = 0; i < found->count; i++) {
        Target target = found->targets[i];
        target.address += bias;
        if (target.address < range.start || target.address >= range.end)
            continue;
        if (target.throws)
            g_array_append_val(agent->throwers, target);
        else
            hook_allocator(placing, target);
    }
    Target find_fde = found->find_fde;
    find_fde.address += bias;
    agent->has_other_unwinder |= found->has_other_unwinder;
    if (find_fde.size && !found->has_other_unwinder &&
        find_fde.address - range.start < range_bytes(range)) {
        agent->can_throw = hook_function(placing, find_fde, HOOK_FIND_FDE);
        agent->has_other_unwinder |= !agent->can_throw;
    }
    agent->may_hide_allocator |= found->may_inline_allocator;
    if (found->has_stripped_allocator)
        agent_note_blind_spot(agent, "has an allocator of its own that is stripped of its symbols");
}

typedef struct {
    Range range;
    CodeAddress code;
} NewCode;

/* Returns how many files have code in the address space. */
static unsigned find_new_code(Agent *agent, GArray *found)
{
    AddressSpace *space = agent->space;
    unsigned files = 0;
    range_map_for_each (mapping, space->map->mappings, RANGE_ALL) {
        NewCode new = {mapping->range, unwinder_locate(space->code.unwinder, mapping->range.start)};
        if (!(mapping->prot & PROT_EXEC) || !new.code.module->path ||
            new.code.module->path[0] != '/')
            continue;
        files++;
        if (new.code.module->file && g_hash_table_add(agent->seen_code, (void *)new.range.start))
            g_array_append_val(found, new);
    }
    return files;
}

static void hook_new_code(Placing *placing)
{
    Agent *agent = placing->agent;
    g_autoptr(GArray) found = g_array_new(false, false, sizeof(NewCode));
    unsigned files = find_new_code(agent, found);
    for (const NewCode *new = (NewCode *)found->data; new < (NewCode *)found->data + found->len;
         new ++) {
        if (!new->code.module->file->is_64_bit)
            agent_silence(agent, "is a 32-bit program");
        else if (allocators_of(new->code.module)->has_sanitizer)
            agent_silence(agent, "runs under a sanitizer");
    }
    for (unsigned i = 0; i < found->len && !agent->is_declined; i++) {
        NewCode new = g_array_index(found, NewCode, i);
        hook_module(placing, allocators_of(new.code.module), new.range.start - new.code.offset,
                    new.range);
    }
    for (unsigned i = 0; agent->can_throw && !agent->has_other_unwinder && i < agent->throwers->len;
         i++)
        hook_allocator(placing, g_array_index(agent->throwers, Target, i));
    if (agent->can_throw && !agent->has_other_unwinder)
        g_array_set_size(agent->throwers, 0);
    agent->may_hide_allocator |= agent->has_other_unwinder && agent->throwers->len;
    if (files <= 1 && !agent->has_allocator)
        agent_note_blind_spot(agent, "has no allocator that can be found; it may be stripped");
}

static void hook_custom_blocks(Placing *placing)
{
    Agent *agent = placing->agent;
    Stub stub;
    if (!agent_is_placed(agent) || agent->custom_hook || !place_begin_stub(placing, 0, &stub))
        return;
    stub.hook.kind = HOOK_CUSTOM;
    stub.hook.pc = agent->exports_address + agent->exports.leaf;
    uint64_t address = stub_alone(&stub);
    agent->custom_hook = place_end_stub(agent, &stub, true) ? address : 0;
}

void hooks_place(Placing *placing)
{
    Agent *agent = placing->agent;
    AddressSpace *space = agent->space;
    unsigned first = agent->needs_patches_again ? 0 : agent->patches->len;
    agent->needs_patches_again = false;
    if (space->model->options->heap && agent->code_generation != space->code.generation) {
        agent->code_generation = space->code.generation;
        hook_new_code(placing);
        hook_custom_blocks(placing);
    }
    if (!place_patches(agent, placing->task, first))
        agent_note_blind_spot(agent, "has an allocation function that could not be patched");
    first = agent->patches->len;
    for (unsigned i = 0; i < agent->hot_sites->len && !agent->is_declined; i++)
        hook_site(placing, g_array_index(agent->hot_sites, HotSite, i));
    g_array_set_size(agent->hot_sites, 0);
    place_patches(agent, placing->task, first);
    if (agent->has_allocator)
        agent_note_figures(space->model);
}

static gboolean is_within(void *address, G_GNUC_UNUSED void *value, void *range)
{
    return (uintptr_t)address - ((Range *)range)->start < range_bytes(*(Range *)range);
}

/* The program may have copied patched code, as some do to put it on huge pages. */
void hooks_forget_code(Agent *agent, Range range)
{
    g_hash_table_foreach_remove(agent->seen_code, is_within, &range);
    g_hash_table_foreach_remove(agent->site_stops, is_within, &range);
    for (unsigned i = agent->throwers->len; i-- > 0;) {
        if (is_within((void *)g_array_index(agent->throwers, Target, i).address, NULL, &range))
            g_array_remove_index(agent->throwers, i);
    }
    for (unsigned i = agent->patches->len; i-- > 0;) {
        if (is_within((void *)g_array_index(agent->patches, Patch, i).address, NULL, &range)) {
            g_array_remove_index(agent->patches, i);
            agent->is_pinned = true;
        }
    }
}
