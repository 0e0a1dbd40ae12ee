/* --stacks: a record of each thread, with its stack's high-water mark. Without that option these
 * only tell stacks from other memory, and keep the record of a thread that dies of overflow. */
#pragma once

#include "tracer/kernel/arch.h"
#include "tracer/thread_stacks/thread_start.h"

void thread_stacks_begin_thread(Task *task, Task *parent, const Cpu *parent_cpu,
                                const CloneRequest *request);
/* For a stopped thread that has just execed, or was there before we attached. */
void thread_stacks_begin_running(Task *task);

/* `address` is that of the stack_t that the thread passes to sigaltstack. */
void thread_stacks_set_altstack(Task *task, uint64_t address, unsigned word_bytes);

/* The live threads' records: an array of Thread. */
GArray *thread_stacks_list(Tracee *tracee);
/* At a SIGSEGV: keeps the thread's call stack if it has overflowed. */
void overflow_check(Task *task);

extern const Feature thread_stacks_feature;
