#include "tracer/agent/stub.h"

#define PUSH_X16_X17 0xa9bf47f0
#define POP_X16_X17 0xa8c147f0
#define RETURN 0xd65f03c0
#define SIGN_RETURN_ADDRESS 0xd503233f /* paciasp; with the B key, 0x40 more */
#define SIGN_TO_CHECK 0x80             /* from that to autiasp */
enum { WORD = 4, SITE_WORDS_MAX = 8 };

const Arch *const stub_arch = &arch_aarch64;
const uint64_t stub_reach_bytes = 120 << 20;
const Bytes stub_system_call = BYTES_LITERAL("\x01\x00\x00\xd4");

static void emit(Stub *stub, uint32_t instruction)
{
    g_byte_array_append(stub->code, (uint8_t *)&instruction, sizeof instruction);
}

static uint32_t jump(uint64_t from, uint64_t to)
{
    return 0x14000000 | ((to - from) >> 2 & 0x3ffffff);
}

static void emit_jump(Stub *stub, uint64_t target)
{
    emit(stub, jump(stub_here(stub), target));
}

static int64_t signed_field(uint32_t instruction, unsigned low, unsigned bits)
{
    return (int64_t)((uint64_t)instruction << (64 - low - bits)) >> (64 - bits);
}

static uint32_t with_address_field(uint32_t instruction, int64_t value)
{
    return (instruction & 0x9f00001f) | (value & 3) << 29 | (value >> 2 & 0x7ffff) << 5;
}

static void set_patch(Stub *stub, uint32_t original, uint64_t address)
{
    uint32_t patched = jump(address, stub_here(stub));
    stub->patch = (Patch){.address = address, .size = WORD};
    memcpy(stub->patch.original, &original, WORD);
    memcpy(stub->patch.patched, &patched, WORD);
}

/* Once the agent has done the work, it jumps to `done_target`, or with 0 returns. */
static void emit_entry(Stub *stub, uint64_t done_target)
{
    emit(stub, PUSH_X16_X17);
    emit(stub,
         with_address_field(0x10000010, (int64_t)(stub->address - stub_here(stub)))); /* adr */
    emit(stub, 0xf9400211); /* ldr x17, [x16] */
    emit(stub, 0xd61f0220); /* br x17 */
    stub->hook.done = stub_here(stub);
    emit(stub, POP_X16_X17);
    emit(stub, done_target ? jump(stub_here(stub), done_target) : RETURN);
    stub->hook.resume = stub_here(stub);
    emit(stub, POP_X16_X17);
}

static bool is_movable(uint32_t instruction)
{
    bool flows = (instruction & 0x1c000000) == 0x14000000; /* branches and system instructions */
    bool is_address = (instruction & 0x1f000000) == 0x10000000;
    bool loads_literal = (instruction & 0x3b000000) == 0x18000000;
    return instruction == 0xd503201f || (!flows && !is_address && !loads_literal);
}

/* Only the instruction that loads the call's number is replaced. */
bool stub_for_call(Stub *stub, Bytes before, uint64_t end, unsigned number)
{
    uint32_t load = 0x52800008 | number << 5;
    for (unsigned size = WORD; size <= SITE_WORDS_MAX * WORD && size + WORD <= before.size;
         size += WORD) {
        Bytes moved = bytes_slice(before, before.size - WORD - size, size);
        uint32_t instruction = bytes_integer(moved, 0, WORD);
        if (!is_movable(instruction))
            return false;
        if ((instruction & INT32_MAX) != load)
            continue;
        set_patch(stub, instruction, end - WORD - size);
        g_byte_array_append(stub->code, moved.data, size);
        emit_entry(stub, end);
        emit_jump(stub, end - WORD);
        return true;
    }
    return false;
}

/* Makes the instruction do here what it did at `address`. */
static bool emit_moved(Stub *stub, uint32_t instruction, uint64_t address)
{
    bool tests_bit = (instruction & 0x7e000000) == 0x36000000;
    bool compares = (instruction & 0x7e000000) == 0x34000000;
    if ((instruction & 0x9f000000) == 0x90000000) { /* adrp */
        int64_t pages = signed_field(instruction, 5, 19) * 4 + (instruction >> 29 & 3) +
                        (int64_t)(address >> 12) - (int64_t)(stub_here(stub) >> 12);
        emit(stub, with_address_field(instruction, pages));
        return pages == signed_field(pages, 0, 21);
    }
    if ((instruction & 0xfc000000) == 0x14000000) {
        uint64_t target = address + signed_field(instruction, 0, 26) * WORD;
        emit_jump(stub, target);
        return target - stub->address + stub_reach_bytes < 2 * stub_reach_bytes;
    }
    if (tests_bit || compares) { /* the opposite condition skips a jump */
        unsigned bits = tests_bit ? 14 : 19;
        emit(stub, ((instruction ^ 1 << 24) & ~(((1U << bits) - 1) << 5)) | 2 << 5);
        emit_jump(stub, address + signed_field(instruction, 5, bits) * WORD);
        return true;
    }
    emit(stub, instruction);
    return is_movable(instruction) || instruction == RETURN;
}

/* A function's first instruction may be all that an indirect branch is allowed to land on. */
bool stub_for_function(Stub *stub, Bytes function, uint64_t start,
                       const Config *config G_GNUC_UNUSED)
{
    unsigned at =
        (bytes_integer(function, 0, WORD) & 0xffffff3f) == 0xd503241f ? WORD : 0; /* bti */
    uint32_t sign = bytes_integer(function, at, WORD);
    sign = (sign & ~0x40U) == SIGN_RETURN_ADDRESS ? sign : 0;
    at += sign ? WORD : 0;
    uint32_t instruction = bytes_integer(function, at, WORD);
    set_patch(stub, instruction, start + at);
    if (sign)
        emit(stub, sign + SIGN_TO_CHECK);
    emit_entry(stub, 0);
    if (sign)
        emit(stub, sign);
    bool is_moved = at < function.size && emit_moved(stub, instruction, start + at);
    emit_jump(stub, start + at + WORD);
    return is_moved;
}

uint64_t stub_alone(Stub *stub)
{
    uint64_t start = stub_here(stub);
    emit_entry(stub, 0);
    emit(stub, RETURN);
    return start;
}
