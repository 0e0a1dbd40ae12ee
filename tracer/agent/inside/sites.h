/* Turns the calling thread's stack into one word, a site, and describes each site once.
 *
 * The library reads no unwind tables. It keeps the supervisor's answer for each return address, so
 * a known stack costs one table look-up a frame, and an unknown address costs one stop. */
#pragma once

#include "tracer/agent/inside/sender.h"

/* The registers with which a wrapper will return. */
typedef struct {
    uint64_t pc, sp, fp;
} Caller;

#define CALLER                                                                                     \
    ((Caller){(uintptr_t)__builtin_return_address(0), (uintptr_t)__builtin_dwarf_cfa(),            \
              *(uint64_t *)__builtin_frame_address(0)})

/* A custom allocator's heap; malloc's has none. */
typedef struct {
    uint64_t words[SITE_NAME_WORDS];
    uint64_t hash;
} HeapName;

void heap_name_init(HeapName *name, const char *text);

/* `name` may be NULL. */
uint64_t site_of(Sender *sender, const Caller *caller, const HeapName *name);
