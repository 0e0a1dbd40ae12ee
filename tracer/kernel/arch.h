/* System call numbers and registers: all that differs between architectures. */
#pragma once

#include "base/registers.h"

#include <stdbool.h>
#include <sys/user.h>

typedef enum {
    CALL_NONE,
    CALL_MMAP,
    CALL_MMAP2, /* its offset counts 4096-byte units */
    CALL_MUNMAP,
    CALL_MREMAP,
    CALL_BRK,
    CALL_MPROTECT,
    CALL_MADVISE,
    CALL_SHMAT,
    CALL_SHMDT,
    CALL_OTHER_MAPPING, /* rare: the kernel's maps tell what it did */
    CALL_TRUNCATE,      /* it can take shared memory away */
    CALL_OPEN,          /* likewise, with O_TRUNC */
    CALL_OPENAT,
    CALL_UMOUNT,
    CALL_PRCTL,
    CALL_SECCOMP, /* this and the next three can put the agent in the way */
    CALL_SETRLIMIT,
    CALL_PRLIMIT,
    CALL_MLOCKALL,
    CALL_FUTEX, /* stops only when it is the agent that asks */
    CALL_EXEC,
    CALL_CLONE,
    CALL_CLONE3,
    CALL_SIGALTSTACK,
    CALL_SIGRETURN, /* only where arch_confuses_signal_returns */
    /* The filter lets those below pass. */
    CALL_FORK,
    CALL_VFORK,
    CALL_EXIT_THREAD,
    CALL_COUNT
} CallId;

typedef struct {
    uint32_t number;
    CallId id;
} CallNumber;

/* One way of making system calls. A 64-bit x86 program can use either. */
typedef struct {
    uint32_t audit_arch;
    unsigned word_bytes;
    const CallNumber *calls; /* ends with CALL_NONE */
} Convention;

/* Each ends with an empty entry. */
extern const CallNumber native_calls[];
extern const Convention arch_conventions[];

/* A stopped thread's registers. */
typedef struct {
    struct user_regs_struct raw;
    bool compat; /* a 32-bit program */
} Cpu;

bool cpu_read(int tid, Cpu *cpu);
bool cpu_write(int tid, const Cpu *cpu);
Registers cpu_registers(const Cpu *cpu);
uint64_t cpu_stack_pointer(const Cpu *cpu);
void cpu_set_pc(Cpu *cpu, uint64_t value);

/* These hold at a stop inside a system call. */
uint32_t cpu_audit_arch(const Cpu *cpu);
uint64_t cpu_call_number(const Cpu *cpu);
uint64_t cpu_argument(const Cpu *cpu, unsigned index);
void cpu_set_first_argument(Cpu *cpu, uint64_t value);
/* At a call's entry: the call is not made, and has that result. */
void arch_skip_call(int tid, int64_t result);

/* At a signal stop: whether a 64-bit call has just returned. If so, `cpu` has its arguments, and is
 * fit to be written back only after one of the next three. */
bool cpu_read_returned_call(int tid, Cpu *cpu, int64_t *result);
void cpu_make_call(Cpu *cpu, uint64_t number, const uint64_t arguments[6]);
void cpu_set_result(Cpu *cpu, int64_t value);
void cpu_restart_call(Cpu *cpu);
/* At a further signal stop before that call has started again: lets it fail after all, where the
 * kernel would not see to that when a handler runs. */
void arch_cancel_restart(int tid, uint64_t number);
/* Whether a return from a handler to a call that it interrupted looks like a new interruption. */
extern const bool arch_confuses_signal_returns;

/* The registers that unwinding needs from a perf sample, as a mask of perf's numbers. */
extern const uint64_t arch_sampled_registers;
/* `values` has those, in order. Returns the stack pointer. */
uint64_t arch_read_sample(const uint64_t *values, bool compat, Registers *registers);
