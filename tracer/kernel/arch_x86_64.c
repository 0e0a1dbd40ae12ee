#include "tracer/kernel/arch.h"

#include <asm/perf_regs.h>
#include <errno.h>
#include <linux/audit.h>
#include <sys/ptrace.h>

enum { SEGMENT_32_BIT_CODE = 0x23 };
/* The kernel's code for "start again, unless a handler runs". */
enum { RESTART_UNLESS_HANDLED = -514 };

static const CallNumber calls_32[] = {
    {192, CALL_MMAP2},
    {91, CALL_MUNMAP},
    {125, CALL_MPROTECT},
    {45, CALL_BRK},
    {219, CALL_MADVISE},
    {163, CALL_MREMAP},
    {380, CALL_MPROTECT}, /* pkey_mprotect */
    {397, CALL_SHMAT},
    {398, CALL_SHMDT},
    {90, CALL_OTHER_MAPPING},  /* the old mmap, with its arguments in memory */
    {117, CALL_OTHER_MAPPING}, /* ipc, which includes shmat and shmdt */
    {245, CALL_OTHER_MAPPING}, /* io_setup */
    {246, CALL_OTHER_MAPPING}, /* io_destroy */
    {257, CALL_OTHER_MAPPING}, /* remap_file_pages */
    {22, CALL_UMOUNT},
    {52, CALL_UMOUNT},
    {93, CALL_TRUNCATE},
    {194, CALL_TRUNCATE}, /* ftruncate64 */
    {92, CALL_TRUNCATE},
    {193, CALL_TRUNCATE}, /* truncate64 */
    {324, CALL_TRUNCATE}, /* fallocate */
    {8, CALL_TRUNCATE},   /* creat */
    {437, CALL_TRUNCATE}, /* openat2 */
    {5, CALL_OPEN},
    {295, CALL_OPENAT},
    {172, CALL_PRCTL},
    {354, CALL_SECCOMP},
    {11, CALL_EXEC},
    {358, CALL_EXEC}, /* execveat */
    {120, CALL_CLONE},
    {435, CALL_CLONE3},
    {186, CALL_SIGALTSTACK},
    {2, CALL_FORK},
    {190, CALL_VFORK},
    {1, CALL_EXIT_THREAD},
    {0},
};

const Convention arch_conventions[] = {
    {AUDIT_ARCH_X86_64, 8, native_calls},
    {AUDIT_ARCH_I386, 4, calls_32},
    {0},
};

/* PTRACE_GETREGS gives a 64-bit tracer the 64-bit layout, whatever the tracee is. */
bool cpu_read(int tid, Cpu *cpu)
{
    if (ptrace(PTRACE_GETREGS, tid, NULL, &cpu->raw) < 0)
        return false;
    cpu->compat = cpu->raw.cs == SEGMENT_32_BIT_CODE;
    return true;
}

bool cpu_write(int tid, const Cpu *cpu)
{
    return ptrace(PTRACE_SETREGS, tid, NULL, &cpu->raw) == 0;
}

Registers cpu_registers(const Cpu *cpu)
{
    const struct user_regs_struct *r = &cpu->raw;
    if (cpu->compat)
        return (Registers){
            ABI_I386, r->rip, {r->rax, r->rcx, r->rdx, r->rbx, r->rsp, r->rbp, r->rsi, r->rdi}};
    return (Registers){ABI_X86_64,
                       r->rip,
                       {r->rax, r->rdx, r->rcx, r->rbx, r->rsi, r->rdi, r->rbp, r->rsp, r->r8,
                        r->r9, r->r10, r->r11, r->r12, r->r13, r->r14, r->r15}};
}

uint64_t cpu_stack_pointer(const Cpu *cpu)
{
    return cpu->raw.rsp;
}

void cpu_set_pc(Cpu *cpu, uint64_t value)
{
    cpu->raw.rip = value;
}

uint32_t cpu_audit_arch(const Cpu *cpu)
{
    return cpu->compat ? AUDIT_ARCH_I386 : AUDIT_ARCH_X86_64;
}

uint64_t cpu_call_number(const Cpu *cpu)
{
    return cpu->raw.orig_rax;
}

uint64_t cpu_argument(const Cpu *cpu, unsigned index)
{
    const struct user_regs_struct *r = &cpu->raw;
    const uint64_t wide[] = {r->rdi, r->rsi, r->rdx, r->r10, r->r8, r->r9};
    const uint32_t narrow[] = {r->rbx, r->rcx, r->rdx, r->rsi, r->rdi, r->rbp};
    return cpu->compat ? narrow[index] : wide[index];
}

void cpu_set_first_argument(Cpu *cpu, uint64_t value)
{
    *(cpu->compat ? &cpu->raw.rbx : &cpu->raw.rdi) = value;
}

void arch_skip_call(int tid, int64_t result)
{
    Cpu cpu;
    if (!cpu_read(tid, &cpu))
        return;
    cpu.raw.orig_rax = -1;
    cpu_set_result(&cpu, result);
    cpu_write(tid, &cpu);
}

/* Registers do not show whether a 64-bit program has used `int 0x80`. */
bool cpu_read_returned_call(int tid, Cpu *cpu, int64_t *result)
{
    if (!cpu_read(tid, cpu) || (int64_t)cpu->raw.orig_rax < 0)
        return false;
    *result = (int64_t)cpu->raw.rax;
    struct __ptrace_syscall_info info = {0};
    ptrace(PTRACE_GET_SYSCALL_INFO, tid, sizeof info, &info);
    return info.arch == AUDIT_ARCH_X86_64;
}

void cpu_set_result(Cpu *cpu, int64_t value)
{
    cpu->raw.rax = value;
}

void cpu_restart_call(Cpu *cpu)
{
    cpu_set_result(cpu, RESTART_UNLESS_HANDLED);
}

void arch_cancel_restart(int tid __attribute__((unused)), uint64_t number __attribute__((unused)))
{
}

const bool arch_confuses_signal_returns = false;

void cpu_make_call(Cpu *cpu, uint64_t number, const uint64_t arguments[6])
{
    enum { SYSCALL_INSTRUCTION_BYTES = 2 };
    struct user_regs_struct *r = &cpu->raw;
    unsigned long long *places[] = {&r->rdi, &r->rsi, &r->rdx, &r->r10, &r->r8, &r->r9};
    for (unsigned i = 0; i < 6; i++)
        *places[i] = arguments[i];
    r->rax = number;
    r->rip -= SYSCALL_INSTRUCTION_BYTES;
}

const uint64_t arch_sampled_registers =
    1 << PERF_REG_X86_BX | 1 << PERF_REG_X86_BP | 1 << PERF_REG_X86_SP | 1 << PERF_REG_X86_IP;

uint64_t arch_read_sample(const uint64_t *values, bool compat, Registers *registers)
{
    Cpu cpu = {{.rbx = values[0], .rbp = values[1], .rsp = values[2], .rip = values[3]}, compat};
    *registers = cpu_registers(&cpu);
    return cpu_stack_pointer(&cpu);
}
