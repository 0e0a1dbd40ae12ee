#include "tracer/agent/heap_private.h"

#include "symbols/unwind/frame_rules.h"

#include <sys/mman.h>

#ifdef __aarch64__
#define NATIVE (&arch_aarch64)
#else
#define NATIVE (&arch_x86_64)
#endif

static const StepRule by_frame_pointer = {.kind = STEP_RULE_GUESS,
                                          .cfa_from_fp = true,
                                          .cfa_offset = 16,
                                          .pc_offset = -8,
                                          .fp_is_stored = true,
                                          .fp_offset = -16};

static bool add_frame_pointer(StepRule *step, Recovery cfa, Recovery saved)
{
    if (saved.base == cfa.base && !cfa.load) {
        saved.base = REGISTER_CFA;
        saved.offset -= cfa.offset;
    }
    step->fp_is_stored = true;
    step->fp_from_fp = saved.base == NATIVE->fp;
    step->fp_offset = (int16_t)saved.offset;
    return saved.load && step->fp_offset == saved.offset &&
           (step->fp_from_fp || saved.base == REGISTER_CFA);
}

/* The library follows only the stack pointer and the frame pointer. */
static StepRule reduce(const FrameRule *rule, StepRuleKind kind)
{
    StepRule step = {.kind = kind,
                     .cfa_from_fp = rule->cfa.base == NATIVE->fp,
                     .cfa_is_stored = rule->cfa.load,
                     .cfa_offset = rule->cfa.offset,
                     .pc_offset = rule->pc.offset};
    bool fits = (step.cfa_from_fp || rule->cfa.base == NATIVE->sp) && rule->pc.load &&
                rule->pc.base == REGISTER_CFA && step.pc_offset == rule->pc.offset;
    for (const Recovery *saved = rule->saved; saved < rule->saved + rule->count; saved++) {
        if (saved->target == NATIVE->fp)
            fits &= add_frame_pointer(&step, rule->cfa, *saved);
        fits &= saved->target != NATIVE->sp || (saved->base == REGISTER_CFA && !saved->offset);
    }
    return fits ? step : (StepRule){.kind = STEP_RULE_ASK};
}

static StepRule guess(AddressSpace *space, CodeAddress call, uint64_t return_address)
{
    if (call.module->path)
        return module_call_is_outermost(call.module, NATIVE, call.offset + 1)
                   ? (StepRule){.kind = STEP_RULE_OUTERMOST}
                   : by_frame_pointer;
    const Mapping *mapping = range_map_at(space->map->mappings, return_address - 1);
    return space->maps_unreadable || (mapping && mapping->prot & PROT_EXEC)
               ? by_frame_pointer
               : (StepRule){.kind = STEP_RULE_NOT_CODE};
}

StepRule heap_rule_at(AddressSpace *space, uint64_t return_address)
{
    CodeAddress call = unwinder_locate(space->code.unwinder, return_address - 1);
    const FrameRule *rule = frame_rules_find(call.module, NATIVE, call.offset + 1, true);
    switch (rule->kind) {
    case RULE_TABLE:
        return reduce(rule, STEP_RULE_TABLE);
    case RULE_INFERRED:
        return reduce(rule, STEP_RULE_GUESS);
    case RULE_OUTERMOST:
        return (StepRule){.kind = STEP_RULE_OUTERMOST};
    case RULE_UNKNOWN:
        return guess(space, call, return_address);
    default:
        return (StepRule){.kind = STEP_RULE_ASK};
    }
}

uint64_t heap_stack_top(AddressSpace *space, uint64_t stack_pointer)
{
    MapsEntry entry;
    uint64_t top = stack_pointer;
    if (maps_query(proc_files_fd(&space->files, PROC_MAPS), stack_pointer, &entry))
        top = entry.range.end;
    /* The model may not yet know how far down the main stack has grown. */
    Range above = {top, UINT64_MAX};
    range_map_for_each (mapping, space->map->mappings, above) {
        bool adjoins = mapping->range.start <= top || (mapping->grows_down && top == stack_pointer);
        if (!adjoins || !(mapping->prot & PROT_WRITE) || (mapping->object && top > stack_pointer))
            break;
        top = mapping->range.end;
    }
    return top;
}
