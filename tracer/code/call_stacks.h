/* The call stacks of a run, each as one number, before they have names. */
#pragma once

#include "base/pair_table.h"
#include "symbols/unwind/unwinder.h"

typedef struct {
    CodeAddress address;
    const char *pseudo; /* a name in place of the address: FRAME_*, or generated code's */
} RawFrame;

/* Generated code is made anew without end. So only this many of its addresses are kept, to be named
 * when the process has ended. Later ones get the name that the perf map has by then, or FRAME_JIT.
 */
enum { GENERATED_FRAMES_MAX = 16384 };
/* A frame at this offset is in no stack. It asks for its module's perf map to be read. */
enum { GENERATED_BY_NAME = 0 };
/* NULL if unknown. The name must last. */
typedef const char *GeneratedNamer(void *context, CodeAddress address);

typedef struct {
    PairTable tree; /* (caller's stack, index in `frames`) */
    GArray *frames; /* RawFrame */
    GHashTable *frame_ids;
    unsigned generated_frames;
    GeneratedNamer *name_generated;
    void *context;
} CallStacks;

void call_stacks_init(CallStacks *stacks, GeneratedNamer *name_generated, void *context);

static inline bool call_stacks_names_generated(const CallStacks *stacks)
{
    return stacks->generated_frames >= GENERATED_FRAMES_MAX;
}

bool call_stacks_are_full(const CallStacks *stacks);
/* Once they are full, new stacks all become FRAME_NO_STACK. */
uint32_t call_stacks_intern(CallStacks *stacks, const Backtrace *backtrace);
/* The stack that is just this pseudo-frame. `name` must be a literal. */
uint32_t call_stacks_pseudo(CallStacks *stacks, const char *name);
