#include "tracer/agent/place.h"

#include "base/units.h"
#include "tracer/model/estimate.h"
#include "tracer/model/event.h"
#include "tracer/model/unwind.h"

#include <elf.h>
#include <sys/mman.h>
#include <sys/syscall.h>

extern const uint8_t agent_image_start[], agent_image_end[];

/* Its stacks begin at the allocation function, so few frames go to others like it. */
enum { WRAPPER_FRAMES = 7, CACHE_LINE_BYTES = 64 };
#define MARKER ((uint64_t)AGENT_MARKER << 32)
/* Clear of where the program's heap or stack would grow, and of what it has just unmapped. */
#define CLEARANCE_BYTES (16 * MIB)

/* Offsets from the start of the region. */
typedef struct {
    uint64_t config, stubs, state, rules, sent, ring, samples, end;
    unsigned rule_bits, sent_bits, ring_words;
} Layout;

static const Exports *image_exports(void)
{
    return (const Exports *)(agent_image_start + ((const Elf64_Ehdr *)agent_image_start)->e_entry);
}

static Layout layout_of(const Model *model)
{
    bool heap = model->options->heap, sampled = model->options->settings.heap_sample_bytes;
    Layout layout = {.rule_bits = heap ? 15 : 12,
                     .sent_bits = heap && !sampled ? 17 : 13,
                     .ring_words = heap && !sampled ? 1 << 17 : 1 << 14};
    layout.config = (const uint8_t *)image_exports() - agent_image_start + image_exports()->config;
    layout.stubs = layout.config + 4 * KIB;
    layout.state = model_page_up(model, layout.stubs + 4 * KIB);
    layout.rules = layout.state + sizeof(State);
    layout.sent = layout.rules + ((1 << layout.rule_bits) + RULE_PROBES) * sizeof(KnownRule);
    layout.ring = layout.sent + (sizeof(uint64_t) << layout.sent_bits);
    layout.samples = layout.ring + layout.ring_words * sizeof(uint64_t);
    layout.end = model_page_up(model, layout.samples + (sampled ? sizeof(Samples) : 0));
    return layout;
}

uint64_t place_size_bytes(const Model *model)
{
    return layout_of(model).end;
}

/* Usually the thread has just come from one. After an exec, the vdso has one. */
static uint64_t find_system_call(Placing *placing)
{
    Cpu cpu;
    uint8_t before[4];
    size_t size = stub_system_call.size;
    uint64_t pc = cpu_read(placing->task->tid, &cpu) ? cpu_registers(&cpu).pc : 0;
    if (agent_read(placing->agent, pc - size, before, size) &&
        !memcmp(before, stub_system_call.data, size))
        return pc - size;
    AddressSpace *space = placing->agent->space;
    range_map_for_each (mapping, space->map->mappings, RANGE_ALL) {
        CodeAddress code = unwinder_locate(space->code.unwinder, mapping->range.start);
        if (g_strcmp0(code.module->path, "[vdso]") != 0 || !code.module->file)
            continue;
        Bytes text = elf_file_bytes_at(code.module->file, code.offset);
        for (size_t at = 0; at < text.size; at += size == 4 ? 4 : 1) {
            if (bytes_start_with(bytes_from(text, at), stub_system_call))
                return mapping->range.start + at;
        }
    }
    return 0;
}

static int64_t call(Placing *placing, long number, const uint64_t arguments[6])
{
    uint64_t instruction = placing->is_remote ? 0 : find_system_call(placing);
    if (instruction)
        placing->is_remote =
            remote_begin(&placing->remote, placing->task->tid, instruction, placing->at_entry);
    return placing->is_remote ? remote_call(&placing->remote, number, arguments) : -1;
}

bool placing_end(Placing *placing)
{
    agent_write_config(placing->agent);
    return !placing->is_remote || remote_end(&placing->remote);
}

/* The model has it as of a kind that no metric shows. */
static Range map(Placing *placing, uint64_t address, uint64_t bytes, uint8_t prot, int flags)
{
    int64_t start = call(placing, SYS_mmap,
                         (uint64_t[6]){address, bytes, prot, flags | MAP_PRIVATE | MAP_ANONYMOUS,
                                       MARKER | UINT32_MAX});
    if (start <= 0)
        return (Range){0};
    Range range = {start, start + bytes};
    Model *model = placing->agent->space->model;
    Mapping mapping = {.range = range, .kind = model->recorder->accounting.own_kind, .prot = prot};
    memory_map_map(placing->agent->space->map, &mapping);
    return range;
}

static void unmap(Placing *placing, Range range)
{
    if (call(placing, SYS_munmap, (uint64_t[6]){range.start, range_bytes(range), [5] = MARKER}))
        return;
    memory_map_unmap(placing->agent->space->map, range);
    unwinder_remove_code(placing->agent->space->code.unwinder, range.start, range.end);
}

/* The nearest free addresses below `near` that have room around them, else above; or 0. */
static uint64_t find_room(const AddressSpace *space, uint64_t near, uint64_t bytes)
{
    const uint64_t clearances[] = {stub_reach_bytes / 4 & -MIB, CLEARANCE_BYTES, 256 * KIB, 0};
    uint64_t lowest = MAX(near - MIN(near, stub_reach_bytes), MIB);
    Range reach = {lowest, near + stub_reach_bytes};
    for (size_t i = 0; i < G_N_ELEMENTS(clearances); i++) {
        uint64_t found = 0, free_from = model_page_up(space->model, lowest),
                 needed = bytes + clearances[i];
        range_map_for_each (mapping, space->map->mappings, reach) {
            bool fits = mapping->range.start >= free_from + needed && !mapping->grows_down;
            bool follows_brk = free_from <= model_page_up(space->model, space->brk.end) &&
                               space->brk.end <= mapping->range.start &&
                               free_from > lowest + space->model->page_bytes;
            if (fits && !follows_brk && (mapping->range.start <= near || !found))
                found = mapping->range.start - needed;
            free_from = mapping->range.end;
        }
        if (found)
            return found;
    }
    return 0;
}

static bool is_within_reach(Range range, uint64_t near)
{
    return MAX(near, range.end) - MIN(near, range.start) < stub_reach_bytes + MIB;
}

/* When they run out, the last one grows to cover the rest. */
static void guard(Agent *agent, Range range)
{
    Config *config = &agent->config;
    for (unsigned i = 0; i < config->guard_count; i++) {
        Extent *known = &config->guards[i];
        bool is_near =
            range.start <= known->end + 256 * KIB && known->start <= range.end + 256 * KIB;
        if (is_near || i == GUARD_COUNT - 1) {
            *known = (Extent){MIN(known->start, range.start), MAX(known->end, range.end)};
            return;
        }
    }
    config->guards[config->guard_count++] = (Extent){range.start, range.end};
}

static void fill_config(Agent *agent, uint64_t start, Layout layout)
{
    const Model *model = agent->space->model;
    const Settings *settings = &model->options->settings;
    agent->config = (Config){
        .takes_blocks = model->options->heap,
        .epoch = 1,
        .call_frames = MIN(model_frame_limit(model), UNWIND_FRAMES_MAX),
        .block_frames = settings->alloc_fns || settings->ignore_fns
                            ? model_frame_limit(model)
                            : settings->depth + WRAPPER_FRAMES,
        .page_bytes = model->page_bytes,
        .sample_bytes = settings->heap_sample_bytes,
        .state = (void *)(start + layout.state),
        .rules = (void *)(start + layout.rules),
        .sent = (void *)(start + layout.sent),
        .ring = (void *)(start + layout.ring),
        .samples = (void *)(start + layout.samples),
        .rule_bits = layout.rule_bits,
        .sent_bits = layout.sent_bits,
        .ring_words = layout.ring_words,
    };
    agent_renew_seed(agent);
}

/* It is made resident at once, where it is small, so that the estimates can leave it out. */
static bool place_agent(Placing *placing, uint64_t near)
{
    Agent *agent = placing->agent;
    AddressSpace *space = agent->space;
    Model *model = space->model;
    Layout layout = layout_of(model);
    Range region =
        map(placing, find_room(space, near, layout.end), layout.end, PROT_READ | PROT_EXEC, 0);
    size_t image_bytes = MIN((uint64_t)(agent_image_end - agent_image_start), layout.config);
    int flags = MAP_FIXED | MAP_NORESERVE | MAP_STACK | (model->options->heap ? 0 : MAP_POPULATE);
    if (!region.end)
        return false;
    if (!agent_write(agent, region.start, agent_image_start, image_bytes) ||
        !map(placing, region.start + layout.state, layout.end - layout.state,
             PROT_READ | PROT_WRITE, flags)
             .end ||
        !agent_write(agent, region.start + layout.state, &(uint64_t){AGENT_MAGIC},
                     sizeof(uint64_t))) {
        unmap(placing, region);
        return false;
    }
    agent->region = region;
    agent->config_address = region.start + layout.config;
    agent->exports = *image_exports();
    agent->exports_address = agent->config_address - agent->exports.config;
    fill_config(agent, region.start, layout);
    guard(agent, region);
    Island island = {{region.start + layout.stubs, region.start + layout.state}, 0};
    g_array_append_val(agent->islands, island);
    for_each_measured (metric)
        space->residency->ignored[metric] += model->options->heap ? layout.state : layout.end;
    if (!model->agents->module) {
        model->agents->module =
            module_set_open_image(model->library.modules, "[pagetrace]", agent_image_start,
                                  agent_image_end - agent_image_start);
        model->agents->module->is_hidden = true;
    }
    unwinder_add_code(space->code.unwinder, region.start, agent->config_address, 0,
                      model->agents->module);
    g_queue_push_tail_link(&model->agents->placed, &agent->link);
    return true;
}

static Island *find_island(Placing *placing, uint64_t near)
{
    Agent *agent = placing->agent;
    for (unsigned i = 0; i < agent->islands->len; i++) {
        Island *island = &g_array_index(agent->islands, Island, i);
        if (island->used_bytes + STUB_BYTES_MAX <= range_bytes(island->range) &&
            (!near || is_within_reach(island->range, near)))
            return island;
    }
    uint64_t bytes = model_page_up(agent->space->model, 16 * KIB);
    Island island = {
        map(placing, find_room(agent->space, near, bytes), bytes, PROT_READ | PROT_EXEC, 0), 0};
    if (island.range.end && near && !is_within_reach(island.range, near))
        unmap(placing, island.range);
    if (!island.range.end || (near && !is_within_reach(island.range, near)))
        return NULL;
    guard(agent, island.range);
    g_array_append_val(agent->islands, island);
    return &g_array_index(agent->islands, Island, agent->islands->len - 1);
}

bool place_begin_stub(Placing *placing, uint64_t near, Stub *stub)
{
    Agent *agent = placing->agent;
    if (!agent_is_placed(agent) && !place_agent(placing, near)) {
        agent_silence(agent, "could not be given the agent");
        return false;
    }
    const Island *island = find_island(placing, near);
    if (island)
        *stub = (Stub){.address = island->range.start + island->used_bytes,
                       .hook.entry = agent->exports_address + agent->exports.entry,
                       .code = g_byte_array_new()};
    return island;
}

bool place_end_stub(Agent *agent, Stub *stub, bool is_complete)
{
    g_autoptr(GByteArray) code =
        g_byte_array_prepend(stub->code, (uint8_t *)&stub->hook, sizeof(Hook));
    if (!is_complete || code->len > STUB_BYTES_MAX ||
        !agent_write(agent, stub->address, code->data, code->len))
        return false;
    for (unsigned i = 0; i < agent->islands->len; i++) {
        Island *island = &g_array_index(agent->islands, Island, i);
        if (island->range.start + island->used_bytes == stub->address)
            island->used_bytes += (code->len + 15) & -16;
    }
    if (stub->patch.size) {
        g_array_append_val(agent->patches, stub->patch);
        guard(agent, (Range){stub->patch.address, stub->patch.address + stub->patch.size});
    }
    return true;
}

static bool crosses_lines(const Patch *patch)
{
    return patch->address % CACHE_LINE_BYTES + patch->size > CACHE_LINE_BYTES;
}

/* It may wait for a page in the middle of a function's first instructions. */
static uint64_t sleeper_pc(const ProcDir *dir)
{
    g_autofree char *call = proc_dir_read(dir, "syscall", NULL);
    const char *last = call ? strrchr(call, ' ') : NULL;
    return last ? g_ascii_strtoull(last, NULL, 16) : 0;
}

/* Where the other threads are; NULL if one could not be stopped. One that sleeps in the kernel is
 * spared the wake-up where the patch is a single store. */
static GArray *pause_others(Agent *agent, const Task *stopped, bool even_asleep)
{
    g_autoptr(GArray) places = g_array_new(false, false, sizeof(uint64_t));
    queue_for_each (user, Tracee, &agent->space->users) {
        queue_for_each (task, Task, &user->tasks) {
            ProcDir dir = task_dir(agent->space->model, task);
            Cpu cpu;
            Pause pause = task == stopped ? PAUSE_ASLEEP
                                          : remote_pause(task->tid, &dir, even_asleep,
                                                         &task->is_interrupted, &cpu);
            if (pause == PAUSE_FAILED)
                return NULL;
            if (pause == PAUSE_STOPPED)
                g_array_append_vals(places, &(uint64_t){cpu_registers(&cpu).pc}, 1);
            else if (task != stopped && agent->has_allocator)
                g_array_append_vals(places, &(uint64_t){sleeper_pc(&dir)}, 1);
        }
    }
    return g_steal_pointer(&places);
}

/* As one word within a cache line, if it can be. It writes nothing over code that is not `from`. */
static bool replace(Agent *agent, const Patch *patch, const uint8_t *from, const uint8_t *to)
{
    uint64_t line_end = (patch->address | (CACHE_LINE_BYTES - 1)) + 1;
    uint8_t word[sizeof(uint64_t)];
    uint64_t start =
        crosses_lines(patch) ? patch->address : MIN(patch->address, line_end - sizeof word);
    uint8_t *part = word + (patch->address - start);
    if (!agent_read(agent, start, word, sizeof word) || memcmp(part, from, patch->size) != 0)
        return memcmp(part, to, patch->size) == 0;
    memcpy(part, to, patch->size);
    return agent_write(agent, start, word, sizeof word);
}

static bool any_crosses_lines(const Agent *agent, unsigned first)
{
    for (unsigned i = first; i < agent->patches->len; i++) {
        if (crosses_lines(&g_array_index(agent->patches, Patch, i)))
            return true;
    }
    return false;
}

bool place_patches(Agent *agent, const Task *stopped, unsigned first)
{
    unsigned count = agent->patches->len;
    if (first == count)
        return true;
    agent_write_config(agent);
    g_autoptr(GArray) places = pause_others(agent, stopped, any_crosses_lines(agent, first));
    for (unsigned i = count; i-- > first;) {
        const Patch *patch = &g_array_index(agent->patches, Patch, i);
        bool is_clear = places;
        for (unsigned j = 0; is_clear && j < places->len; j++)
            is_clear = g_array_index(places, uint64_t, j) - patch->address - 1 >= patch->size - 1U;
        if (!is_clear || !replace(agent, patch, patch->original, patch->patched))
            g_array_remove_index(agent->patches, i);
    }
    return agent->patches->len == count;
}

bool place_is_whole(Agent *agent)
{
    uint64_t word = 0;
    for (unsigned i = 1; i < agent->islands->len; i++) {
        if (!agent_read(agent, g_array_index(agent->islands, Island, i).range.start, &word, 1))
            return false;
    }
    for (unsigned i = 0; !agent->needs_patches_again && i < agent->patches->len; i++) {
        const Patch *patch = &g_array_index(agent->patches, Patch, i);
        if (!agent_read(agent, patch->address, &word, patch->size) ||
            memcmp(&word, patch->patched, patch->size) != 0)
            return false;
    }
    return !agent->custom_hook ||
           (agent_read(agent, agent->custom_hook, &word, sizeof word) && word);
}

void place_remove_patches(Agent *agent, const Task *stopped)
{
    g_autoptr(GArray) places = pause_others(agent, stopped, any_crosses_lines(agent, 0));
    for (unsigned i = 0; places && i < agent->patches->len; i++) {
        const Patch *patch = &g_array_index(agent->patches, Patch, i);
        replace(agent, patch, patch->patched, patch->original);
    }
    if (places)
        g_array_set_size(agent->patches, 0);
}

void place_unmap(Placing *placing)
{
    Agent *agent = placing->agent;
    for (unsigned i = 1; i < agent->islands->len; i++)
        unmap(placing, g_array_index(agent->islands, Island, i).range);
    unmap(placing, agent->region);
    g_array_set_size(agent->islands, 0);
    agent->region = (Range){0};
    g_queue_unlink(&agent->space->model->agents->placed, &agent->link);
    for_each_measured (metric)
        agent->space->residency->ignored[metric] = 0;
}

void place_close_gate(Agent *agent, int32_t gate)
{
    agent_write(agent, agent->exports_address + gate,
                (const uint8_t *)image_exports() + agent->exports.closed_gate, GATE_PATCH_BYTES);
}
