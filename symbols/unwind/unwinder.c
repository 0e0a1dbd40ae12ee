/* The walk itself. Where tables describe a frame they are trusted. Elsewhere each way of guessing
 * is tried in turn, and a guess stands only if it arrives at something like a return address. */
#include "symbols/unwind/unwinder.h"
#include "symbols/unwind/frame_rules.h"

#define LOWEST_CODE_ADDRESS 4096
#define FRAME_MAX_BYTES (1 << 20) /* for a frame that only a frame pointer vouches for */
#define GENERATED_CODE_WINDOW_BYTES 2048
#define OUTERMOST_SEARCH_WORDS 256

typedef struct {
    uint64_t registers[REGISTER_COUNT];
    bool after_call;  /* the pc is a return address */
    bool sp_is_bound; /* the true stack pointer may be higher */
} Frame;

typedef struct {
    const Unwinder *unwinder;
    const Arch *arch;
    StackReader stack;
} Walk;

typedef enum { STEP_FAILED, STEP_TAKEN, STEP_OUTERMOST } Step;

static bool recover(Walk *walk, const uint64_t *registers, Recovery recovery, uint64_t *value)
{
    uint64_t sum = registers[recovery.base] + recovery.offset;
    if (walk->arch->word_bytes == 4)
        sum = (uint32_t)sum;
    if (recovery.load)
        return stack_reader_word(&walk->stack, sum, value);
    *value = sum;
    return true;
}

/* On aarch64 a frame pointer does not tell where its frame ends, so the next frame's stack pointer
 * is unknown. Its own frame pointer points at the slot where its rule says the last was saved. */
static void place_by_frame_pointer(const Arch *arch, const FrameRule *rule, Frame *frame)
{
    for (unsigned i = 0; i < rule->count; i++) {
        const Recovery *saved = rule->saved + i;
        if (saved->target == arch->fp && saved->base == REGISTER_CFA && rule->cfa.base == arch->sp)
            frame->registers[REGISTER_CFA] = frame->registers[arch->fp] - saved->offset;
    }
}

static bool apply_rule(Walk *walk, const FrameRule *rule, Frame *frame, Frame *caller)
{
    const Arch *arch = walk->arch;
    uint64_t *registers = frame->registers;
    if (!recover(walk, registers, rule->cfa, &registers[REGISTER_CFA]))
        return false;
    if (frame->sp_is_bound)
        place_by_frame_pointer(arch, rule, frame);
    *caller = *frame;
    caller->after_call = rule->kind != RULE_SIGNAL;
    caller->sp_is_bound = false;
    caller->registers[arch->sp] = registers[REGISTER_CFA];
    if (!recover(walk, registers, rule->pc, &caller->registers[REGISTER_PC]))
        return false;
    /* In an epilogue, tables still name slots that were popped, and may be unreadable by now. */
    for (const Recovery *saved = rule->saved; saved < rule->saved + rule->count; saved++)
        recover(walk, registers, *saved, &caller->registers[saved->target]);
    caller->registers[REGISTER_PC] &= arch->address_mask;
    return true;
}

static bool in_file(const Walk *walk, uint64_t return_address)
{
    return unwinder_locate(walk->unwinder, return_address - 1).module->file;
}

bool unwinder_is_code(const Unwinder *unwinder, uint64_t address)
{
    CodeAddress code = unwinder_locate(unwinder, address);
    for (unsigned i = 0; code.module->file && i < code.module->file->sections->len; i++) {
        const Section *section = &g_array_index(code.module->file->sections, Section, i);
        if (section->executable && code.offset - section->address < section->size)
            return true;
    }
    return false;
}

static bool is_return_address(Walk *walk, uint64_t address)
{
    if (address < LOWEST_CODE_ADDRESS)
        return false;
    CodeAddress call = unwinder_locate(walk->unwinder, address - 1);
    if (call.module->file)
        return walk->arch->ends_with_call(module_code_before(call.module, call.offset + 1)) ||
               frame_rules_find(call.module, walk->arch, call.offset + 1, true)->kind ==
                   RULE_SIGNAL;
    uint8_t code[8];
    return walk->stack.read(walk->stack.context, address - sizeof code, code, sizeof code) ==
               sizeof code &&
           walk->arch->ends_with_call((Bytes){code, sizeof code});
}

static bool apply_guess(Walk *walk, const FrameRule *rule, Frame *frame, Frame *caller)
{
    return apply_rule(walk, rule, frame, caller) &&
           is_return_address(walk, caller->registers[REGISTER_PC]);
}

static bool apply_frame_pointer(Walk *walk, Frame *frame, Frame *caller)
{
    const Arch *arch = walk->arch;
    const FrameRule rule = {
        .cfa = recovery_sum(arch->sp, arch->fp, 2 * arch->word_bytes),
        .pc = recovery_load(REGISTER_PC, arch->fp, arch->word_bytes),
        .count = 1,
        .saved = {recovery_load(arch->fp, arch->fp, 0)},
    };
    if (frame->registers[arch->fp] % arch->word_bytes || !apply_rule(walk, &rule, frame, caller))
        return false;
    caller->sp_is_bound = arch->link_register >= 0;
    return true;
}

static bool has_frame_pointer(const Arch *arch, const Frame *frame)
{
    return frame->registers[arch->fp] - frame->registers[arch->sp] < FRAME_MAX_BYTES;
}

static bool guess_by_frame_pointer(Walk *walk, Frame *frame, Frame *caller)
{
    if (!has_frame_pointer(walk->arch, frame) || !apply_frame_pointer(walk, frame, caller))
        return false;
    uint64_t pc = caller->registers[REGISTER_PC];
    if (in_file(walk, pc))
        return is_return_address(walk, pc);
    /* Entry code clears both registers, and the first function to run saves them. */
    if (walk->arch->link_register >= 0 && !pc && !caller->registers[walk->arch->fp])
        return true;
    /* Within generated code a chain that goes on is proof enough, and saves a read for each frame.
     * Other code may keep anything in the register, such as argv, which looks like a chain. */
    bool is_generated = !in_file(walk, frame->registers[REGISTER_PC]);
    return (is_generated && has_frame_pointer(walk->arch, caller)) || is_return_address(walk, pc);
}

/* If so, the frame pointer is already this function's and not its caller's. */
static bool has_saved_link_register(Walk *walk, const Frame *frame)
{
    const Arch *arch = walk->arch;
    uint64_t saved;
    return has_frame_pointer(arch, frame) &&
           stack_reader_word(&walk->stack, frame->registers[arch->fp] + arch->word_bytes, &saved) &&
           saved == frame->registers[arch->link_register];
}

/* A function that has called nothing yet may not have touched the stack. */
static bool guess_leaf(Walk *walk, Frame *frame, Frame *caller)
{
    const Arch *arch = walk->arch;
    bool pushed = arch->link_register < 0;
    const FrameRule rule = {
        .cfa = recovery_sum(arch->sp, arch->sp, pushed ? arch->word_bytes : 0),
        .pc = pushed ? recovery_load(REGISTER_PC, arch->sp, 0)
                     : recovery_sum(REGISTER_PC, arch->link_register, 0),
    };
    if (frame->after_call || (!pushed && has_saved_link_register(walk, frame)) ||
        !apply_guess(walk, &rule, frame, caller))
        return false;
    caller->sp_is_bound = !pushed;
    return true;
}

/* Generated code can change at any time, so what is learnt from it is not kept. */
static bool guess_from_generated_code(Walk *walk, Frame *frame, Frame *caller)
{
    if (!walk->arch->infer_rule)
        return false;
    uint8_t code[GENERATED_CODE_WINDOW_BYTES];
    uint64_t start = frame->registers[REGISTER_PC] - 1;
    Bytes window = {code, walk->stack.read(walk->stack.context, start, code, sizeof code)};
    FrameRule rule;
    return walk->arch->infer_rule(window, 1, frame->after_call, &rule) &&
           apply_guess(walk, &rule, frame, caller);
}

/* A libc without tables starts threads and main from functions that never return, which leaves no
 * epilogue to learn from. The frame is one of those if the thread's first call is just above it,
 * with none of the program's own in between. */
static bool guess_outermost_caller(Walk *walk, const Module *module, Frame *frame, Frame *caller)
{
    const Arch *arch = walk->arch;
    uint64_t slot = frame->registers[arch->sp], word;
    for (int i = 0; i < OUTERMOST_SEARCH_WORDS && stack_reader_word(&walk->stack, slot, &word);
         i++) {
        slot += arch->word_bytes;
        CodeAddress to = unwinder_locate(walk->unwinder, word);
        if (!to.module->file || !is_return_address(walk, word))
            continue;
        if (module_call_is_outermost(to.module, arch, to.offset)) {
            *caller = (Frame){.after_call = true};
            caller->registers[REGISTER_PC] = word;
            caller->registers[arch->sp] = slot;
            return true;
        }
        if (to.module != module ||
            frame_rules_find(to.module, arch, to.offset, true)->kind == RULE_TABLE)
            break;
    }
    return false;
}

static Step guess(Walk *walk, CodeAddress code, const FrameRule *rule, Frame *frame, Frame *caller)
{
    if (rule->kind == RULE_INFERRED && apply_guess(walk, rule, frame, caller))
        return STEP_TAKEN;
    if (!code.module->file)
        return guess_by_frame_pointer(walk, frame, caller) ||
                       guess_from_generated_code(walk, frame, caller)
                   ? STEP_TAKEN
                   : STEP_FAILED;
    if (guess_leaf(walk, frame, caller) || guess_by_frame_pointer(walk, frame, caller))
        return STEP_TAKEN;
    if (frame->after_call && module_call_is_outermost(code.module, walk->arch, code.offset + 1))
        return STEP_OUTERMOST;
    return guess_outermost_caller(walk, code.module, frame, caller) ? STEP_TAKEN : STEP_FAILED;
}

static bool evaluate_expressions(Walk *walk, CodeAddress code, const Frame *frame, Frame *caller)
{
    ExpressionFrame callee = {
        .arch = walk->arch,
        .memory = &walk->stack,
        .bias = frame->registers[REGISTER_PC] - frame->after_call - code.offset,
    };
    memcpy(callee.registers, frame->registers, sizeof callee.registers);
    *caller = (Frame){0};
    bool is_signal;
    if (!frame_rules_evaluate(code, &callee, caller->registers, &is_signal))
        return false;
    caller->after_call = !is_signal;
    caller->registers[REGISTER_PC] &= walk->arch->address_mask;
    return true;
}

static Step step(Walk *walk, CodeAddress code, const FrameRule *rule, Frame *frame, Frame *caller)
{
    walk->stack.floor = frame->registers[walk->arch->sp];
    switch (rule->kind) {
    case RULE_OUTERMOST:
        return STEP_OUTERMOST;
    case RULE_TABLE:
    case RULE_SIGNAL:
        return apply_rule(walk, rule, frame, caller) ? STEP_TAKEN : STEP_FAILED;
    case RULE_STACK_SWITCH:
        if (!frame->registers[walk->arch->fp])
            return STEP_OUTERMOST;
        return apply_frame_pointer(walk, frame, caller) &&
                       in_file(walk, caller->registers[REGISTER_PC])
                   ? STEP_TAKEN
                   : STEP_FAILED;
    case RULE_EXPRESSION:
        if (evaluate_expressions(walk, code, frame, caller))
            return STEP_TAKEN;
        return guess(walk, code, rule, frame, caller);
    default:
        return guess(walk, code, rule, frame, caller);
    }
}

static bool goes_nowhere(const Arch *arch, const Frame *frame, const Frame *caller)
{
    return caller->registers[REGISTER_PC] == frame->registers[REGISTER_PC] &&
           caller->registers[arch->sp] == frame->registers[arch->sp];
}

/* Returns whether it reached the outermost frame or the limit. */
static bool walk_from(Walk *walk, Frame *frame, unsigned limit, Backtrace *backtrace)
{
    for (unsigned steps = 0; backtrace->count < limit && steps < 2 * limit; steps++) {
        uint64_t pc = frame->registers[REGISTER_PC];
        CodeAddress code = unwinder_locate(walk->unwinder, pc - frame->after_call);
        uint64_t offset = code.offset + frame->after_call;
        const FrameRule *rule =
            frame_rules_find(code.module, walk->arch, offset, frame->after_call);
        /* A handler returns to the start of a trampoline that never called it. */
        backtrace->frames[backtrace->count] =
            (CodeAddress){code.module, rule->kind == RULE_SIGNAL ? offset : code.offset};
        backtrace->places[backtrace->count] =
            (FramePlace){pc - frame->after_call, frame->registers[walk->arch->sp],
                         frame->registers[walk->arch->fp], frame->after_call};
        backtrace->count += !code.module->is_hidden;
        backtrace->has_hidden |= code.module->is_hidden;
        if (backtrace->count == limit)
            break;

        Frame caller;
        Step result = step(walk, code, rule, frame, &caller);
        if (result == STEP_OUTERMOST)
            break;
        if (result == STEP_FAILED || goes_nowhere(walk->arch, frame, &caller)) {
            /* What a damaged stack held is not a frame of generated code. */
            if (frame->after_call && !code.module->path && !is_return_address(walk, pc))
                backtrace->count--;
            return false;
        }
        if (caller.after_call && !caller.registers[REGISTER_PC])
            break;
        *frame = caller;
    }
    return true;
}

void unwinder_unwind(Unwinder *unwinder, const Registers *registers, ReadMemory *read,
                     void *context, unsigned limit, Backtrace *backtrace)
{
    backtrace->count = 0;
    backtrace->cut_short = true;
    backtrace->is_at_limit = backtrace->has_hidden = false;
    backtrace->stack_pointer = 0;
    Walk walk; /* not zeroed: it is large */
    walk.unwinder = unwinder;
    walk.arch = arch_of(registers->abi);
    if (!walk.arch)
        return;
    stack_reader_init(&walk.stack, read, context, walk.arch->word_bytes);

    Frame frame = {0};
    memcpy(frame.registers, registers->general, sizeof registers->general);
    frame.registers[REGISTER_PC] = registers->pc;
    backtrace->cut_short = !walk_from(&walk, &frame, MIN(limit, UNWIND_FRAMES_MAX), backtrace);
    backtrace->is_at_limit = backtrace->count == MIN(limit, UNWIND_FRAMES_MAX);
    backtrace->stack_pointer = registers->general[walk.arch->sp];
}
