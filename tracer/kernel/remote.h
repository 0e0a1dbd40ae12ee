/* Has a stopped thread make system calls of ours, and keeps other threads out of code that changes.
 */
#pragma once

#include "tracer/kernel/arch.h"
#include "tracer/kernel/proc.h"

typedef struct {
    int tid;
    Cpu saved;
    uint64_t instruction; /* the address of a system call instruction */
    uint64_t blocked;     /* its own signal mask */
    bool is_lost;         /* it has come to some other stop, which is yet to be handled */
} Remote;

/* The thread is at a call's exit, or is interrupted outside one. With `at_entry` it is at a call's
 * entry instead, and will make that call anew afterwards. */
bool remote_begin(Remote *remote, int tid, uint64_t instruction, bool at_entry);
/* The result, or a negative errno value. */
int64_t remote_call(Remote *remote, long number, const uint64_t arguments[6]);
/* Returns whether the thread is still ours to resume. */
bool remote_end(Remote *remote);

typedef enum { PAUSE_STOPPED, PAUSE_ASLEEP, PAUSE_FAILED } Pause;
/* Interrupts the thread if it is running, or with `even_asleep`, and then sets `interrupted`. The
 * stop is left for the loop. With PAUSE_STOPPED, `cpu` has its registers. */
Pause remote_pause(int tid, const ProcDir *dir, bool even_asleep, bool *interrupted, Cpu *cpu);
