/* Evaluates the DWARF expressions of unwind tables, as libdw has parsed them. */
#pragma once

#include "symbols/unwind/arch.h"
#include "symbols/unwind/stack_reader.h"

#include <elfutils/libdw.h>

/* The frame in which an expression is evaluated. */
typedef struct {
    const Arch *arch;
    StackReader *memory;
    uint64_t bias; /* the module's load address */
    uint64_t registers[REGISTER_COUNT];
} ExpressionFrame;

/* These fail on unreadable memory, an unknown register or operation, and a loop that goes on. */
bool expression_value(const ExpressionFrame *frame, const Dwarf_Op *ops, size_t count,
                      uint64_t *value);
/* For an expression that says where a value is. */
bool expression_fetch(const ExpressionFrame *frame, const Dwarf_Op *ops, size_t count,
                      uint64_t *value);
