#include "symbols/unwind/expression.h"

#include <dwarf.h>

#define DEPTH_MAX 64
#define STEPS_MAX 10000

/* Once `failed` is set, the values mean nothing. */
typedef struct {
    const ExpressionFrame *frame;
    uint64_t stack[DEPTH_MAX];
    unsigned depth;
    bool failed;
} Machine;

static uint64_t fail(Machine *machine)
{
    machine->failed = true;
    return 0;
}

static uint64_t low_bytes(uint64_t value, unsigned count)
{
    return count < 8 ? value & ((UINT64_C(1) << 8 * count) - 1) : value;
}

static int64_t as_signed(const Machine *machine, uint64_t value)
{
    return machine->frame->arch->word_bytes == 4 ? (int32_t)value : (int64_t)value;
}

static void push(Machine *machine, uint64_t value)
{
    if (machine->depth == DEPTH_MAX)
        fail(machine);
    else
        machine->stack[machine->depth++] = low_bytes(value, machine->frame->arch->word_bytes);
}

static uint64_t pop(Machine *machine)
{
    return machine->depth ? machine->stack[--machine->depth] : fail(machine);
}

static uint64_t peek(Machine *machine, uint64_t below)
{
    return below < machine->depth ? machine->stack[machine->depth - 1 - below] : fail(machine);
}

/* Moves the top of the stack down, past `count` values. */
static void sink(Machine *machine, unsigned count)
{
    if (count >= machine->depth) {
        fail(machine);
        return;
    }
    uint64_t top = peek(machine, 0), *place = &machine->stack[machine->depth - 1 - count];
    memmove(place + 1, place, count * sizeof *place);
    *place = top;
}

/* Each ABI numbers the program counter just after its general registers. */
static uint64_t read_register(Machine *machine, uint64_t number)
{
    unsigned count = machine->frame->arch->register_count;
    return number <= count ? machine->frame->registers[number == count ? REGISTER_PC : number]
                           : fail(machine);
}

static uint64_t load(Machine *machine, uint64_t address, unsigned size)
{
    uint64_t word;
    return !machine->failed && stack_reader_word(machine->frame->memory, address, &word)
               ? low_bytes(word, size)
               : fail(machine);
}

static uint64_t combine(Machine *machine, unsigned atom)
{
    uint64_t b = pop(machine), a = pop(machine);
    int64_t left = as_signed(machine, a), right = as_signed(machine, b);
    // clang-format off
    switch (atom) {
    case DW_OP_and:   return a & b;
    case DW_OP_or:    return a | b;
    case DW_OP_xor:   return a ^ b;
    case DW_OP_plus:  return a + b;
    case DW_OP_minus: return a - b;
    case DW_OP_mul:   return a * b;
    case DW_OP_div:   return right == -1 ? -a : right ? (uint64_t)(left / right) : fail(machine);
    case DW_OP_mod:   return b ? a % b : fail(machine);
    case DW_OP_shl:   return b < 64 ? a << b : 0;
    case DW_OP_shr:   return b < 64 ? a >> b : 0;
    case DW_OP_shra:  return left >> (b < 64 ? b : 63);
    case DW_OP_eq:    return left == right;
    case DW_OP_ne:    return left != right;
    case DW_OP_lt:    return left < right;
    case DW_OP_le:    return left <= right;
    case DW_OP_gt:    return left > right;
    case DW_OP_ge:    return left >= right;
    default:          return fail(machine);
    }
    // clang-format on
}

/* What an operation pushes, once it has popped its operands. */
static uint64_t compute(Machine *machine, const Dwarf_Op *op)
{
    const ExpressionFrame *frame = machine->frame;
    // clang-format off
    switch (op->atom) {
    case DW_OP_lit0 ... DW_OP_lit31:     return op->atom - DW_OP_lit0;
    case DW_OP_const1u ... DW_OP_consts: return op->number;
    case DW_OP_addr:                     return frame->bias + op->number;
    case DW_OP_call_frame_cfa:           return frame->registers[REGISTER_CFA];
    case DW_OP_reg0 ... DW_OP_reg31:     return read_register(machine, op->atom - DW_OP_reg0);
    case DW_OP_regx:                     return read_register(machine, op->number);
    case DW_OP_breg0 ... DW_OP_breg31:
        return read_register(machine, op->atom - DW_OP_breg0) + op->number;
    case DW_OP_bregx:       return read_register(machine, op->number) + op->number2;
    case DW_OP_dup:         return peek(machine, 0);
    case DW_OP_over:        return peek(machine, 1);
    case DW_OP_pick:        return peek(machine, op->number);
    case DW_OP_deref:       return load(machine, pop(machine), frame->arch->word_bytes);
    case DW_OP_deref_size:  return load(machine, pop(machine), op->number);
    case DW_OP_plus_uconst: return pop(machine) + op->number;
    case DW_OP_neg:         return -pop(machine);
    case DW_OP_not:         return ~pop(machine);
    case DW_OP_abs:
        return as_signed(machine, peek(machine, 0)) < 0 ? -pop(machine) : pop(machine);
    default:                return combine(machine, op->atom);
    }
    // clang-format on
}

/* Returns whether the operation jumps. */
static bool execute(Machine *machine, const Dwarf_Op *op)
{
    if (op->atom == DW_OP_skip || op->atom == DW_OP_bra)
        return op->atom == DW_OP_skip || pop(machine);
    if (op->atom == DW_OP_drop)
        pop(machine);
    else if (op->atom == DW_OP_swap || op->atom == DW_OP_rot)
        sink(machine, op->atom == DW_OP_swap ? 1 : 2);
    else if (op->atom != DW_OP_nop && op->atom != DW_OP_stack_value)
        push(machine, compute(machine, op));
    return false;
}

/* A jump counts bytes from its own end. One that meets no operation ends the expression. */
static size_t jump_target(const Dwarf_Op *ops, size_t count, size_t from)
{
    enum { JUMP_BYTES = 3 };
    int16_t distance = (int16_t)ops[from].number;
    uint64_t offset = ops[from].offset + JUMP_BYTES + distance;
    size_t at = from;
    while (at < count && ops[at].offset != offset)
        at += distance < 0 ? -1 : 1;
    return at;
}

bool expression_value(const ExpressionFrame *frame, const Dwarf_Op *ops, size_t count,
                      uint64_t *value)
{
    Machine machine = {.frame = frame};
    size_t at = 0;
    for (unsigned steps = 0; at < count && !machine.failed && steps < STEPS_MAX; steps++)
        at = execute(&machine, &ops[at]) ? jump_target(ops, count, at) : at + 1;
    if (at < count || machine.failed || !machine.depth)
        return false;
    *value = pop(&machine);
    return true;
}

bool expression_fetch(const ExpressionFrame *frame, const Dwarf_Op *ops, size_t count,
                      uint64_t *value)
{
    unsigned last = count ? ops[count - 1].atom : DW_OP_nop;
    if (last == DW_OP_stack_value || last == DW_OP_regx ||
        (last >= DW_OP_reg0 && last <= DW_OP_reg31))
        return expression_value(frame, ops, count, value);
    uint64_t address;
    return expression_value(frame, ops, count, &address) &&
           stack_reader_word(frame->memory, address, value);
}
