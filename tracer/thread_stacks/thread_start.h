/* Where a new thread's stack lies and what it will run, from the arguments of its clone call. */
#pragma once

#include "tracer/model/address_space.h"

typedef struct {
    uint64_t flags;
    Range stack; /* `end` is the first stack pointer; only clone3 gives `start` */
    uint64_t parent_tid_address;
} CloneRequest;

typedef struct {
    Range stack;       /* without its guard; empty when its bounds are unknown */
    uint64_t function; /* 0 when unknown */
    uint64_t argument; /* to that function */
} ThreadStart;

/* `parent` is stopped in the clone call, and the new thread has not run. */
ThreadStart thread_start_find(Task *parent, const CloneRequest *request, unsigned word_bytes);
/* The mapping around `address`, or all of the main stack as far as it has grown. */
Range thread_stack_around(const AddressSpace *space, uint64_t address);
/* For a thread of libstdc++'s std::thread: the function that it was given, or for a lambda or
 * another object, the one that the compiler made to call it. Else 0. */
uint64_t thread_start_unwrap(Task *parent, const ThreadStart *start, unsigned word_bytes);
