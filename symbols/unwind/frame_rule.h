/* How to get from a frame to its caller's, at one place in the code. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Registers go by their DWARF numbers. These two follow the last of any ABI. */
enum {
    REGISTER_PC = 32,
    REGISTER_CFA, /* the canonical frame address: the caller's stack pointer */
    REGISTER_COUNT,
};

/* target = base + offset, or the word stored there. */
typedef struct {
    uint8_t target, base;
    bool load;
    int32_t offset;
} Recovery;

typedef enum {
    RULE_UNKNOWN,
    RULE_TABLE,        /* from the module's tables */
    RULE_INFERRED,     /* from its machine code: believed only if it leads to a call */
    RULE_SIGNAL,       /* the caller was interrupted, and made no call */
    RULE_EXPRESSION,   /* in the tables, but beyond what recoveries can say */
    RULE_STACK_SWITCH, /* only the frame pointer leads on, to another stack */
    RULE_OUTERMOST,
} RuleKind;

/* Recoveries of registers that the frame leaves alone are left out. A rule on the heap ends after
 * its last recovery. */
typedef struct {
    RuleKind kind;
    unsigned count;
    Recovery cfa, pc;
    Recovery saved[REGISTER_PC];
} FrameRule;

static inline Recovery recovery_sum(unsigned target, unsigned base, int32_t offset)
{
    return (Recovery){target, base, false, offset};
}

static inline Recovery recovery_load(unsigned target, unsigned base, int32_t offset)
{
    return (Recovery){target, base, true, offset};
}
