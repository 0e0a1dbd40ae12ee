/* Finds a module's allocation functions, by their symbols. */
#pragma once

#include "symbols/elf/module.h"
#include "tracer/agent/inside/protocol.h"

typedef struct {
    uint64_t address, size; /* as the module counts them */
    Shape shape;
    bool throws;
} Target;

typedef struct {
    Target find_fde;         /* libgcc's _Unwind_Find_FDE; its size is 0 if it has none */
    bool has_other_unwinder; /* LLVM's, which cannot be told of the agent's frame */
    bool has_sanitizer;
    bool has_stripped_allocator;
    bool may_inline_allocator; /* an allocator of its own, whose calls need not reach a symbol */
    unsigned count;
    Target targets[];
} Allocators;

/* The module keeps the result. */
const Allocators *allocators_of(Module *module);
