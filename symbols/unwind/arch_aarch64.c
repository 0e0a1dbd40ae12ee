#include "symbols/unwind/arch.h"

enum { FP = 29, LR, SP };

static uint32_t instruction_before(Bytes before, size_t count)
{
    return bytes_integer(before, before.size - 4 * count, 4);
}

static bool ends_with_call(Bytes before)
{
    uint32_t instruction = instruction_before(before, 1);
    return (instruction & 0xfc000000) == 0x94000000 || /* bl */
           (instruction & 0xfefff000) == 0xd63f0000;   /* blr, with or without authentication */
}

static bool marks_outermost(Bytes before)
{
    for (size_t i = 1; i <= before.size / 4; i++) {
        uint32_t instruction = instruction_before(before, i);
        if (instruction == 0xd280001d || instruction == 0xaa1f03fd) /* mov x29, #0 or xzr */
            return true;
    }
    /* musl's clone leaves x29 alone: ldp x1, x0, [sp], #16; blr x1 */
    return instruction_before(before, 2) == 0xa8c103e1 &&
           instruction_before(before, 1) == 0xd63f0020;
}

static const uint8_t sigcontext[] = {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10,
                                     11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21,
                                     22, 23, 24, 25, 26, 27, 28, FP, LR, SP, REGISTER_PC};

const Arch arch_aarch64 = {
    .word_bytes = 8,
    .register_count = 32,
    .sp = SP,
    .fp = FP,
    .link_register = LR,
    /* Pointer authentication signs the bits above; Linux maps nothing there unless asked to. */
    .address_mask = (UINT64_C(1) << 48) - 1,
    /* mov x8, #SYS_rt_sigreturn; svc #0. The registers follow a siginfo_t, 176 bytes of ucontext_t
     * and the fault address. */
    .signal_returns = {{BYTES_LITERAL("\x68\x11\x80\xd2\x01\0\0\xd4"), 128 + 176 + 8, sigcontext,
                        sizeof sigcontext}},
    .ends_with_call = ends_with_call,
    .marks_outermost = marks_outermost,
};
