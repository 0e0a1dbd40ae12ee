#include "symbols/unwind/arch.h"

#include <glib.h>

const Arch *arch_of(Abi abi)
{
    static const Arch *const table[ABI_OTHER + 1] = {
        [ABI_X86_64] = &arch_x86_64,
        [ABI_I386] = &arch_i386,
        [ABI_AARCH64] = &arch_aarch64,
    };
    return table[abi];
}

static void describe_signal_frame(const Arch *arch, const SignalReturn *frame, FrameRule *rule)
{
    *rule = (FrameRule){.kind = RULE_SIGNAL};
    for (unsigned i = 0; i < frame->count; i++) {
        unsigned target = frame->order[i];
        Recovery recovery = recovery_load(target, arch->sp, frame->offset + i * arch->word_bytes);
        if (target == arch->sp)
            rule->cfa = recovery;
        else if (target == REGISTER_PC)
            rule->pc = recovery;
        else if (target < arch->register_count)
            rule->saved[rule->count++] = recovery;
    }
}

bool arch_signal_rule(const Arch *arch, Bytes code, FrameRule *rule)
{
    for (size_t i = 0; i < G_N_ELEMENTS(arch->signal_returns); i++) {
        if (bytes_start_with(code, arch->signal_returns[i].code)) {
            describe_signal_frame(arch, &arch->signal_returns[i], rule);
            return true;
        }
    }
    return false;
}
