/* Walks the call stacks of one address space, which it reads only through a callback. */
#pragma once

#include "base/registers.h"
#include "symbols/elf/module_set.h"

typedef struct Unwinder Unwinder;

/* Both are cheap: thousands of processes come and go. Addresses outside every added range belong
 * to `generated`. An unwinder counts its own uses of modules. */
Unwinder *unwinder_create(Module *generated);
Unwinder *unwinder_fork(const Unwinder *parent, Module *generated);
void unwinder_destroy(Unwinder *unwinder);

/* Executable mappings of files. Adding replaces what was there; removing a range that holds no
 * code costs one search. */
void unwinder_add_code(Unwinder *unwinder, uint64_t start, uint64_t end, uint64_t file_offset,
                       Module *module);
void unwinder_remove_code(Unwinder *unwinder, uint64_t start, uint64_t end);

CodeAddress unwinder_locate(const Unwinder *unwinder, uint64_t address);
/* Tells a function's address from a constant's, which an executable mapping may hold as well. */
bool unwinder_is_code(const Unwinder *unwinder, uint64_t address);

#define UNWIND_FRAMES_MAX 256

/* Where a frame was found. */
typedef struct {
    uint64_t address, sp, fp;
    bool after_call;
} FramePlace;

typedef struct {
    unsigned count;
    bool cut_short; /* it stopped before both the outermost frame and the limit */
    /* Innermost first. Return addresses are moved back into their call instruction. */
    CodeAddress frames[UNWIND_FRAMES_MAX];
    FramePlace places[UNWIND_FRAMES_MAX];
    uint64_t stack_pointer;
    bool is_at_limit, has_hidden;
} Backtrace;

/* `registers->pc` is taken as it is, so after a system call pass an address inside the call. */
void unwinder_unwind(Unwinder *unwinder, const Registers *registers, ReadMemory *read,
                     void *context, unsigned limit, Backtrace *backtrace);
