#include "symbols/unwind/arch.h"
#include "symbols/unwind/x86_decode.h"

enum { EAX, ECX, EDX, EBX, ESP, EBP, ESI, EDI, UNUSED };

static const uint8_t sigcontext[] = {EDI, ESI, EBP,    ESP,    EBX,        EDX,
                                     ECX, EAX, UNUSED, UNUSED, REGISTER_PC};

const Arch arch_i386 = {
    .word_bytes = 4,
    .register_count = 8,
    .sp = ESP,
    .fp = EBP,
    .link_register = -1,
    .address_mask = UINT32_MAX,
    .signal_returns =
        {
            /* pop %eax; mov $SYS_sigreturn, %eax; int $0x80 */
            {BYTES_LITERAL("\x58\xb8\x77\0\0\0\xcd\x80"), 20, sigcontext, sizeof sigcontext},
            /* mov $SYS_rt_sigreturn, %eax; int $0x80 */
            {BYTES_LITERAL("\xb8\xad\0\0\0\xcd\x80"), 176, sigcontext, sizeof sigcontext},
        },
    .ends_with_call = x86_ends_with_call,
    .marks_outermost = x86_clears_frame_pointer,
};
