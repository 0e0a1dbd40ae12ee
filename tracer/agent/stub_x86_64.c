#include "symbols/unwind/x86_decode.h"
#include "tracer/agent/stub.h"

enum { JUMP_BYTES = 5, SITE_BYTES_MAX = 32, INSTRUCTION_BYTES_MAX = 15 };
enum { JUMP = 0xe9, IF_ABOVE_OR_EQUAL = 3, IF_ZERO = 4, IF_NOT_ZERO = 5, IF_BELOW_OR_EQUAL = 6 };

const Arch *const stub_arch = &arch_x86_64;
const uint64_t stub_reach_bytes = INT32_MAX - (64 << 20);
const Bytes stub_system_call = BYTES_LITERAL("\x0f\x05");

#define EMIT(stub, ...)                                                                            \
    g_byte_array_append((stub)->code, (const uint8_t[]){__VA_ARGS__},                              \
                        sizeof((const uint8_t[]){__VA_ARGS__}))

static void emit_32(Stub *stub, uint32_t value)
{
    g_byte_array_append(stub->code, (uint8_t *)&value, sizeof value);
}

/* The last four bytes of an instruction. */
static void emit_relative(Stub *stub, uint64_t target)
{
    emit_32(stub, target - (stub_here(stub) + sizeof(uint32_t)));
}

static void emit_jump(Stub *stub, uint64_t target)
{
    EMIT(stub, JUMP);
    emit_relative(stub, target);
}

static void emit_branch(Stub *stub, uint8_t condition, uint64_t target)
{
    EMIT(stub, 0x0f, 0x80 | condition);
    emit_relative(stub, target);
}

static void emit_call_of_agent(Stub *stub)
{
    EMIT(stub, 0xff, 0x15); /* call *hook.entry(%rip) */
    emit_relative(stub, stub->address);
}

static void set_patch(Stub *stub, const uint8_t *original, uint64_t address, uint64_t target)
{
    stub->patch = (Patch){address, JUMP_BYTES, .patched = {JUMP}};
    uint32_t distance = target - (address + JUMP_BYTES);
    memcpy(stub->patch.original, original, JUMP_BYTES);
    memcpy(stub->patch.patched + 1, &distance, sizeof distance);
}

/* Makes the instruction do here what it did at `address`. */
static bool emit_moved(Stub *stub, Bytes code, uint64_t address, X86Instruction instruction)
{
    uint64_t next = address + instruction.length, target = next + instruction.operand;
    uint8_t opcode = code.data[0] == 0x0f ? code.data[1] : code.data[0];
    if (instruction.effect == X86_JUMP) {
        emit_jump(stub, target);
    } else if (instruction.effect == X86_BRANCH) {
        emit_branch(stub, opcode & 0xf, target);
        return (opcode & 0xf0) == 0x70 || (opcode & 0xf0) == 0x80;
    } else if (instruction.effect == X86_CALL) { /* it must return to code that has unwind tables */
        EMIT(stub, 0xff, 0x35, JUMP_BYTES, 0, 0, 0);
        emit_jump(stub, target);
        g_byte_array_append(stub->code, (uint8_t *)&next, sizeof next);
        return opcode == 0xe8;
    } else {
        g_byte_array_append(stub->code, code.data, instruction.length);
        unsigned at = instruction.rip_relative_at;
        int64_t distance = (int32_t)bytes_integer(code, at, 4) + (int64_t)(next - stub_here(stub));
        if (at)
            memcpy(stub->code->data + stub->code->len - instruction.length + at, &distance, 4);
        return instruction.is_decoded && (!at || distance == (int32_t)distance);
    }
    return true;
}

static bool leads_straight_to_end(Bytes code)
{
    for (X86Instruction next; code.size; code = bytes_from(code, next.length)) {
        next = x86_decode(code);
        if (next.effect != X86_NONE || next.rip_relative_at)
            return false;
    }
    return true;
}

/* One of the first 15 bytes of `code` starts an instruction. So `offset` does too, if every reading
 * from there that arrives at the closing system call passes through it. */
static bool starts_instruction(Bytes code, size_t offset)
{
    size_t end = code.size - stub_system_call.size;
    bool is_reached = false;
    for (size_t start = 0; offset >= INSTRUCTION_BYTES_MAX && start < INSTRUCTION_BYTES_MAX;
         start++) {
        size_t at = start;
        while (at < end && at != offset) {
            X86Instruction next = x86_decode(bytes_from(code, at));
            at += next.is_decoded ? next.length : code.size;
        }
        if (at == end)
            return false;
        is_reached |= at == offset;
    }
    return is_reached;
}

/* Only the instruction that loads the call's number is replaced. It is as long as a jump, so no
 * thread can be inside it and nothing can jump into it. */
bool stub_for_call(Stub *stub, Bytes before, uint64_t end, unsigned number)
{
    const uint8_t load[JUMP_BYTES] = {0xb8, number};
    for (unsigned size = JUMP_BYTES; size < SITE_BYTES_MAX && size + 3 <= before.size; size++) {
        Bytes moved = {before.data + before.size - 2 - size, size};
        if (memcmp(moved.data, load, sizeof load) != 0 || !leads_straight_to_end(moved) ||
            !starts_instruction(before, moved.data - before.data))
            continue;
        set_patch(stub, moved.data, end - 2 - size, stub_here(stub));
        g_byte_array_append(stub->code, moved.data, size);
        EMIT(stub, 0x48, 0x8d, 0x64, 0x24, 0x80); /* lea -128(%rsp), %rsp */
        emit_call_of_agent(stub);
        EMIT(stub, 0x48, 0x8d, 0xa4, 0x24, 0x80, 0, 0, 0); /* lea 128(%rsp), %rsp */
        emit_branch(stub, IF_ZERO, end - 2);
        emit_jump(stub, end);
        return true;
    }
    return false;
}

static bool is_jumped_into(Bytes function, unsigned from, unsigned to)
{
    for (size_t at = 0; at < function.size;) {
        X86Instruction next = x86_decode(bytes_from(function, at));
        at += next.length;
        bool jumps = next.effect == X86_JUMP || next.effect == X86_BRANCH;
        if (jumps && at + next.operand >= from && at + next.operand < to)
            return true;
    }
    return false;
}

/* A function that is shorter than a jump may use the padding after it. */
static bool emit_prologue(Stub *stub, Bytes function, uint64_t start, unsigned at)
{
    unsigned first = at;
    while (at < first + JUMP_BYTES) {
        Bytes code = bytes_from(function, at);
        X86Instruction next = x86_decode(code);
        if (!code.size || !emit_moved(stub, code, start + at, next))
            return false;
        at += next.length;
        if (next.effect == X86_CALL && at < first + JUMP_BYTES)
            return false;
    }
    emit_jump(stub, start + at);
    return !is_jumped_into(function, first + 1, at);
}

static void emit_address_in_rax(Stub *stub, uint64_t literal)
{
    EMIT(stub, 0x48, 0x03, 0x05); /* add literal(%rip), %rax */
    emit_relative(stub, literal);
}

/* `slow` pops %rax and calls the agent. */
static void emit_shortcut(Stub *stub, const Config *config, uint64_t literal, uint64_t slow)
{
    static const uint8_t registers[] = {0, 7, 6, 2, 1}; /* of the arguments, from 1 */
    Shape shape = stub->hook.shape;
    uint8_t size = registers[shape.size];
    EMIT(stub, 0x50); /* push %rax */
    if (!shape.size) {
        EMIT(stub, 0x69, 0xc0 | registers[shape.old_block]); /* imul $HASH, block, %eax */
        emit_32(stub, HASH_32);
        EMIT(stub, 0xc1, 0xe8, 32 - FILTER_BITS); /* shr */
        emit_address_in_rax(stub, literal);
        EMIT(stub, 0x80, 0xb8); /* cmpb $0, filter(%rax) */
        emit_32(stub, offsetof(Samples, filter));
        EMIT(stub, 0);
        emit_branch(stub, IF_NOT_ZERO, slow);
    } else {
        EMIT(stub, 0x48, 0x81, 0xf8 | size); /* cmp $interval, size */
        emit_32(stub, config->sample_bytes);
        emit_branch(stub, IF_ABOVE_OR_EQUAL, slow);
        EMIT(stub, 0x48, 0x8d, 0x44, 0x24, 8, 0x48, 0xc1, 0xe8, 16, 0x69, 0xc0); /* stripe_of */
        emit_32(stub, HASH_32);
        EMIT(stub, 0xc1, 0xe8, 32 - STRIPE_BITS, 0xc1, 0xe0, __builtin_ctz(sizeof(Stripe)));
        emit_address_in_rax(stub, literal);
        EMIT(stub, 0x48, 0x83, 0x78, offsetof(Stripe, wrapper), 0); /* cmpq $0, wrapper(%rax) */
        emit_branch(stub, IF_NOT_ZERO, slow);
        EMIT(stub, 0x48, 0x39, size << 3); /* cmp size, until_bytes(%rax) */
        emit_branch(stub, IF_BELOW_OR_EQUAL, slow);
        EMIT(stub, 0x48, 0x29, size << 3); /* sub */
    }
    EMIT(stub, 0x58); /* pop %rax */
}

static void emit_entry(Stub *stub)
{
    emit_call_of_agent(stub);
    EMIT(stub, 0x74, 1, 0xc3); /* go on if zero, else return */
    stub->hook.resume = stub_here(stub);
}

bool stub_for_function(Stub *stub, Bytes function, uint64_t start, const Config *config)
{
    unsigned at = bytes_start_with(function, (Bytes)BYTES_LITERAL("\xf3\x0f\x1e\xfa")) ? 4 : 0;
    Shape shape = stub->hook.shape;
    uint64_t literal = stub_here(stub);
    g_byte_array_append(stub->code, (uint8_t *)&config->samples, sizeof(uint64_t));
    uint64_t slow = stub_here(stub);
    EMIT(stub, 0x58); /* pop %rax */
    emit_entry(stub);
    if (!emit_prologue(stub, function, start, at))
        return false;
    bool is_simple = !shape.count && !(shape.size && shape.old_block) && shape.size <= 4;
    bool has_shortcut = stub->hook.kind == HOOK_ALLOCATOR && config->sample_bytes && is_simple;
    set_patch(stub, function.data + at, start + at, has_shortcut ? stub_here(stub) : slow + 1);
    if (has_shortcut)
        emit_shortcut(stub, config, literal, slow);
    return !has_shortcut || emit_prologue(stub, function, start, at);
}

uint64_t stub_alone(Stub *stub)
{
    uint64_t start = stub_here(stub);
    emit_entry(stub);
    EMIT(stub, 0xc3);
    return start;
}
