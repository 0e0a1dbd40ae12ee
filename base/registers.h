/* A thread's registers, and the way to its memory: all that unwinding starts from. */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef enum { ABI_X86_64, ABI_I386, ABI_AARCH64, ABI_OTHER } Abi;

typedef struct {
    Abi abi;
    uint64_t pc;
    uint64_t general[32]; /* by the ABI's DWARF register numbers, stack pointer included */
} Registers;

/* Returns how many bytes it could read from the start of the range. */
typedef size_t ReadMemory(void *context, uint64_t address, void *buffer, size_t size);
