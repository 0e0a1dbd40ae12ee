/* Just enough of x86 machine code to follow the stack pointer through a function. */
#pragma once

#include "base/bytes.h"

enum { X86_SP = 4, X86_BP = 5 }; /* as instructions number them */

typedef enum {
    X86_UNKNOWN, /* invalid, a trap, or a change to the stack or the flow that cannot be followed */
    X86_NONE,
    X86_ADD_SP,     /* by the operand; pushes too */
    X86_POP,        /* into the register that is the operand */
    X86_SP_FROM_FP, /* plus the operand */
    X86_STORE_FP,   /* at the stack pointer plus the operand */
    X86_LOAD_FP,    /* from there */
    X86_LEAVE,
    X86_BRANCH, /* the operand counts from the next instruction */
    X86_JUMP,
    X86_CALL,   /* likewise, if it is direct */
    X86_RETURN, /* or a tail call through the global offset table */
} X86Effect;

typedef struct {
    X86Effect effect;
    unsigned length;
    int64_t operand;
    unsigned rip_relative_at; /* where its displacement from the next instruction lies; or 0 */
    bool is_decoded;          /* its length is right, whatever its effect */
} X86Instruction;

/* Decodes in 64-bit mode. */
X86Instruction x86_decode(Bytes code);

/* These two hold in 32-bit mode as well. */
bool x86_ends_with_call(Bytes before);
bool x86_clears_frame_pointer(Bytes before);
