/* Reads a stack word by word, with few calls of the callback. */
#pragma once

#include "base/bytes.h"
#include "base/registers.h"

typedef struct {
    ReadMemory *read;
    void *context;
    unsigned word_bytes;
    uint64_t floor; /* the current frame's stack pointer: memory below it may not be readable */
    uint64_t start;
    size_t size;
    uint8_t window[16384];
} StackReader;

void stack_reader_init(StackReader *reader, ReadMemory *read, void *context, unsigned word_bytes);
/* Leaves *value alone on failure. */
bool stack_reader_word(StackReader *reader, uint64_t address, uint64_t *value);
