/* What unwinding needs to know of each ABI. One file describes each; all are built everywhere. */
#pragma once

#include "base/bytes.h"
#include "base/registers.h"
#include "symbols/unwind/frame_rule.h"

/* The code to which a signal handler returns, and where the kernel saved the registers. */
typedef struct {
    Bytes code;
    int32_t offset;       /* of the first saved word, from the stack pointer */
    const uint8_t *order; /* the register in each word */
    unsigned count;
} SignalReturn;

/* Code before an address is passed as the window that ends there. */
#define CODE_BEFORE_BYTES 32

typedef struct {
    unsigned word_bytes;
    unsigned register_count;
    unsigned sp, fp;
    int link_register;     /* -1 where calls push the return address */
    uint64_t address_mask; /* the bits of a return address that are not a signature */
    SignalReturn signal_returns[2];

    bool (*ends_with_call)(Bytes before);
    /* Whether the code that made this call cleared the frame pointer, as a thread's first does. */
    bool (*marks_outermost)(Bytes before);
    /* Works out a rule from the instructions at `offset` and beyond. May be NULL. */
    bool (*infer_rule)(Bytes code, uint64_t offset, bool after_call, FrameRule *rule);
} Arch;

extern const Arch arch_x86_64, arch_i386, arch_aarch64;

/* NULL for ABI_OTHER. */
const Arch *arch_of(Abi abi);
bool arch_signal_rule(const Arch *arch, Bytes code, FrameRule *rule);
