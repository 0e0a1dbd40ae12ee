/* Turns a stopped thread, or a list of frames, into a call stack's number. */
#pragma once

#include "tracer/kernel/arch.h"
#include "tracer/model/address_space.h"

/* `in_call`: it is stopped in a system call. */
uint32_t task_unwind(Task *task, const Cpu *cpu, bool in_call);
/* Its frames, from any registers. */
void task_backtrace(Task *task, const Registers *registers, unsigned limit, Backtrace *backtrace);
/* Numbers a stack, and has the accounting ignore it if --ignore-fn says so. */
uint32_t model_intern_stack(Model *model, const Backtrace *backtrace);
/* The latter half of that, for stacks that were numbered some other way. */
void model_judge_new_stacks(Model *model);
/* How many frames to record: some more than the depth, for the allocator's own. */
unsigned model_frame_limit(const Model *model);
