/* The machine code that leads from a patch to the agent. One file writes it for each architecture.
 */
#pragma once

#include "base/bytes.h"
#include "symbols/unwind/arch.h"
#include "tracer/agent/instance.h"

enum { STUB_BYTES_MAX = 256 };

typedef struct {
    uint64_t address; /* where it will lie */
    Hook hook;        /* its kind, shape, entry and pc are given */
    GByteArray *code; /* what follows the Hook */
    Patch patch;
} Stub;

extern const Arch *const stub_arch;
/* How far a patch can jump. */
extern const uint64_t stub_reach_bytes;
/* A system call instruction. */
extern const Bytes stub_system_call;

/* These complete the stub, or return false if the code is not what they can patch safely. */

/* `before` ends with a system call instruction, at address `end`, that makes call `number`. */
bool stub_for_call(Stub *stub, Bytes before, uint64_t end, unsigned number);
/* `function` is the whole of it. When sampling, most blocks may pass without the agent. */
bool stub_for_function(Stub *stub, Bytes function, uint64_t start, const Config *config);
/* For a function that does nothing else. Returns its address. */
uint64_t stub_alone(Stub *stub);

static inline uint64_t stub_here(const Stub *stub)
{
    return stub->address + sizeof(Hook) + stub->code->len;
}
