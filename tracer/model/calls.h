/* Turns system calls into events, whether a thread is stopped in them or the agent has made them.
 *
 * A release is entered at its entry, so that no other thread can be given an address that the model
 * still holds. An acquisition is entered at its exit. */
#pragma once

#include "tracer/kernel/arch.h"
#include "tracer/model/address_space.h"

/* A system call between its entry and its exit. */
typedef struct {
    CallId id;
    unsigned number, word_bytes;
    uint64_t arguments[6];
    uint32_t stack;
    Mapping mapping; /* mmap's, but for the address */
    bool is_past;    /* it is long over, so the kernel can say nothing of its moment */
    bool is_sample;  /* small commits stop only now and then */
} Call;

typedef enum { NEED_NOTHING, NEED_RESULT, NEED_RESULT_AND_STACK } CallNeeds;

CallNeeds call_enter(Task *task, Call *call);
/* For NEED_RESULT_AND_STACK, with the registers of the entry. The call may be running. */
void call_meanwhile(Task *task, Call *call, const Cpu *cpu);
/* In place of that, for a past call that has its stack. `path` is NULL unless it maps a file. */
void call_describe(Task *task, Call *call, const char *path, const struct stat *status);
void call_exit(Task *task, Call *call, uint64_t result, bool failed);
