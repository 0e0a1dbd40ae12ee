#include "tracer/agent/rules.h"

#include "symbols/unwind/frame_rules.h"
#include "tracer/agent/stub.h"

#include <sys/mman.h>

#define WRAPPER_BYTES (ENTRY_FRAME_BYTES + 16)
enum { STACK_PAGE_BYTES = 4096 };

static const StepRule by_frame_pointer = {.kind = STEP_TAKE,
                                          .cfa_from_fp = true,
                                          .cfa_offset = 16,
                                          .pc_offset = -8,
                                          .fp_is_stored = true,
                                          .fp_offset = -16};
static const StepRule unknown = {.kind = STEP_ASK};

static bool add_frame_pointer(StepRule *step, Recovery cfa, Recovery saved)
{
    if (saved.base == cfa.base && !cfa.load) {
        saved.base = REGISTER_CFA;
        saved.offset -= cfa.offset;
    }
    step->fp_is_stored = true;
    step->fp_from_fp = saved.base == stub_arch->fp;
    step->fp_offset = (int16_t)saved.offset;
    return saved.load && step->fp_offset == saved.offset &&
           (step->fp_from_fp || saved.base == REGISTER_CFA);
}

/* The walker follows only the stack pointer and the frame pointer. */
static StepRule reduce(const FrameRule *rule)
{
    const Arch *arch = stub_arch;
    Recovery pc = rule->pc;
    if (pc.load && pc.base == rule->cfa.base && !rule->cfa.load)
        pc = recovery_load(REGISTER_PC, REGISTER_CFA, pc.offset - rule->cfa.offset);
    StepRule step = {.kind = STEP_TAKE,
                     .cfa_from_fp = rule->cfa.base == arch->fp,
                     .cfa_is_stored = rule->cfa.load,
                     .cfa_offset = rule->cfa.offset,
                     .pc_in_link = !pc.load && pc.base == arch->link_register && !pc.offset,
                     .pc_offset = pc.offset};
    bool fits =
        (step.cfa_from_fp || rule->cfa.base == arch->sp) && step.cfa_offset == rule->cfa.offset &&
        (step.pc_in_link || (pc.load && pc.base == REGISTER_CFA && step.pc_offset == pc.offset));
    for (const Recovery *saved = rule->saved; saved < rule->saved + rule->count; saved++) {
        if (saved->target == arch->fp)
            fits &= add_frame_pointer(&step, rule->cfa, *saved);
        fits &= saved->target != arch->sp || (saved->base == REGISTER_CFA && !saved->offset);
    }
    return fits ? step : unknown;
}

static bool leads_to(StepRule rule, const FramePlace *place)
{
    uint64_t gap = place[1].sp - (rule.cfa_from_fp ? place->fp : place->sp) - rule.cfa_offset;
    return rule.kind == STEP_TAKE && (gap == 0 || gap == WRAPPER_BYTES);
}

/* A guess is taught only if it is the one that the unwinder made. */
static StepRule rule_of(const Backtrace *backtrace, unsigned index)
{
    const FramePlace *place = &backtrace->places[index];
    CodeAddress code = backtrace->frames[index];
    const FrameRule *rule = frame_rules_find(code.module, stub_arch,
                                             code.offset + place->after_call, place->after_call);
    if (rule->kind == RULE_TABLE)
        return reduce(rule);
    if (rule->kind == RULE_OUTERMOST)
        return (StepRule){.kind = STEP_OUTERMOST};
    if (rule->kind != RULE_INFERRED && rule->kind != RULE_UNKNOWN)
        return unknown;
    if (index + 1 == backtrace->count && (backtrace->is_at_limit || !code.module->path))
        return (StepRule){0};
    if (index + 1 == backtrace->count)
        return (StepRule){.kind = backtrace->cut_short ? STEP_CUT_SHORT : STEP_OUTERMOST};
    if (rule->kind == RULE_INFERRED && leads_to(reduce(rule), place))
        return reduce(rule);
    StepRule guess = by_frame_pointer;
    guess.loses_sp = stub_arch->link_register >= 0;
    if (leads_to(guess, place))
        return guess;
    /* The unwinder found the thread's first call, past code that never returns. */
    bool is_last_but_one =
        index + 2 == backtrace->count && !backtrace->cut_short && !backtrace->is_at_limit;
    StepRule observed = {
        .kind = STEP_TAKE, .cfa_offset = (int)(place[1].sp - place->sp), .pc_offset = -8};
    return is_last_but_one && code.module->path && stub_arch->link_register < 0 ? observed
                                                                                : (StepRule){0};
}

static bool is_in_allocator(const Agent *agent, uint64_t address)
{
    for (unsigned i = 0; i < agent->patches->len; i++) {
        Range function = g_array_index(agent->patches, Patch, i).function;
        if (address - function.start < range_bytes(function))
            return true;
    }
    return false;
}

static void teach_frame(Agent *agent, const Backtrace *backtrace, unsigned index)
{
    const Config *config = &agent->config;
    uint64_t address = backtrace->places[index].address, key = rule_key(config->epoch, address);
    uint64_t first = hash_to_bits(key, config->rule_bits),
             slot = first + agent->space->model->sequence % RULE_PROBES;
    for (uint64_t probe = first + RULE_PROBES; probe-- > first;) {
        if (agent->rule_keys[probe] == key)
            return;
        if ((agent->rule_keys[probe] ^ key) >> EPOCH_SHIFT)
            slot = probe;
    }
    StepRule rule = rule_of(backtrace, index);
    if (!rule.kind)
        return;
    rule.in_allocator = is_in_allocator(agent, address);
    agent->knows_generated_code |= !backtrace->frames[index].module->path;
    agent->rule_keys[slot] = key;
    const uint64_t entry[] = {key ^ rule.word, rule.word};
    agent_write(agent, (uintptr_t)(config->rules + slot), entry, sizeof entry);
}

/* The model may not yet know how far down the main stack has grown. */
static uint64_t readable_end(const AddressSpace *space, uint64_t pointer)
{
    uint64_t end = pointer;
    Range above = {pointer, UINT64_MAX};
    range_map_for_each (mapping, space->map->mappings, above) {
        bool adjoins = mapping->range.start <= end || (mapping->grows_down && end == pointer);
        if (!adjoins || !(mapping->prot & PROT_WRITE) || (mapping->object && end > pointer))
            break;
        end = mapping->range.end;
    }
    return end;
}

/* From the stack pointer to the outermost frame on the same stack, and a little room for that one.
 */
static void teach_stack(Agent *agent, Task *task, const Backtrace *backtrace)
{
    uint64_t pointer = backtrace->stack_pointer, limit = readable_end(agent->space, pointer),
             top = pointer;
    for (unsigned i = 0; i < backtrace->count && backtrace->places[i].sp - top <= limit - top; i++)
        top = backtrace->places[i].sp;
    Extent stack = {pointer & -STACK_PAGE_BYTES, MIN(limit, (top | (STACK_PAGE_BYTES - 1)) + 1)};
    Config *config = &agent->config;
    unsigned place = STACK_COUNT;
    for (unsigned i = config->stack_count; limit > pointer && i-- > 0;) {
        Extent known = stack_unpack(config->stacks[i]);
        bool is_same = known.start < stack.end && stack.start < known.end;
        if (is_same)
            stack = (Extent){MIN(known.start, stack.start), MAX(known.end, stack.end)};
        if (is_same || !config->stacks[i])
            config->stacks[place = i] = 0;
    }
    if (limit == pointer)
        return;
    if (place == STACK_COUNT)
        place = config->stack_count < STACK_COUNT ? config->stack_count++
                                                  : agent->next_stack++ % STACK_COUNT;
    config->stacks[place] = stack_pack(stack);
    agent->threads[place] = task;
}

void rules_teach(Agent *agent, Task *task, const Backtrace *backtrace)
{
    if (!agent->rule_keys)
        agent->rule_keys = g_new0(uint64_t, (1 << agent->config.rule_bits) + RULE_PROBES);
    for (unsigned i = 0; i < backtrace->count; i++)
        teach_frame(agent, backtrace, i);
    teach_stack(agent, task, backtrace);
}

void rules_forget_stacks(Agent *agent, Range range, const Task *task)
{
    for (unsigned i = 0; i < agent->config.stack_count; i++) {
        Extent stack = stack_unpack(agent->config.stacks[i]);
        if (range_bytes(range_overlap(range, (Range){stack.start, stack.end})))
            agent->config.stacks[i] = 0;
        if (task && agent->threads[i] == task) {
            agent->config.stacks[i] = 0;
            agent->threads[i] = NULL;
        }
    }
}

void rules_forget_all(Agent *agent)
{
    agent->config.epoch = agent->config.epoch % UINT16_MAX + 1;
    agent->knows_generated_code = false;
    agent_renew_seed(agent);
}
