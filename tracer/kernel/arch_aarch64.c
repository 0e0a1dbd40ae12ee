#include "tracer/kernel/arch.h"

#include <asm/perf_regs.h>
#include <elf.h>
#include <errno.h>
#include <linux/audit.h>
#include <signal.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

#define SVC_0 0xd4000001
enum { INSTRUCTION_BYTES = 4 };

const Convention arch_conventions[] = {
    {AUDIT_ARCH_AARCH64, 8, native_calls},
    {0},
};

bool cpu_read(int tid, Cpu *cpu)
{
    *cpu = (Cpu){0};
    struct iovec set = {&cpu->raw, sizeof cpu->raw};
    if (ptrace(PTRACE_GETREGSET, tid, NT_PRSTATUS, &set) < 0)
        return false;
    cpu->compat = set.iov_len != sizeof cpu->raw;
    return true;
}

bool cpu_write(int tid, const Cpu *cpu)
{
    struct iovec set = {(void *)&cpu->raw, sizeof cpu->raw};
    return !cpu->compat && ptrace(PTRACE_SETREGSET, tid, NT_PRSTATUS, &set) == 0;
}

Registers cpu_registers(const Cpu *cpu)
{
    Registers registers = {.abi = cpu->compat ? ABI_OTHER : ABI_AARCH64, .pc = cpu->raw.pc};
    memcpy(registers.general, cpu->raw.regs, sizeof cpu->raw.regs);
    registers.general[31] = cpu->raw.sp;
    return registers;
}

uint64_t cpu_stack_pointer(const Cpu *cpu)
{
    return cpu->raw.sp;
}

void cpu_set_pc(Cpu *cpu, uint64_t value)
{
    cpu->raw.pc = value;
}

uint32_t cpu_audit_arch(const Cpu *cpu)
{
    return cpu->compat ? AUDIT_ARCH_ARM : AUDIT_ARCH_AARCH64;
}

uint64_t cpu_call_number(const Cpu *cpu)
{
    return cpu->raw.regs[8];
}

uint64_t cpu_argument(const Cpu *cpu, unsigned index)
{
    return cpu->raw.regs[index];
}

void cpu_set_first_argument(Cpu *cpu, uint64_t value)
{
    cpu->raw.regs[0] = value;
}

void arch_skip_call(int tid, int64_t result)
{
    int none = -1;
    struct iovec set = {&none, sizeof none};
    Cpu cpu;
    if (ptrace(PTRACE_SETREGSET, tid, NT_ARM_SYSTEM_CALL, &set) < 0 || !cpu_read(tid, &cpu))
        return;
    cpu_set_result(&cpu, result);
    cpu_write(tid, &cpu);
}

static bool is_call_instruction(int tid, uint64_t address)
{
    return (uint32_t)ptrace(PTRACE_PEEKTEXT, tid, address, NULL) == SVC_0;
}

/* The result has replaced the first argument. Only PTRACE_GET_SYSCALL_INFO shows the kernel's copy,
 * and only at a stop whose siginfo says that it is in a call; so for a moment it says that. */
static bool recover_first_argument(int tid, Cpu *cpu)
{
    siginfo_t real, in_call = {.si_signo = SIGTRAP, .si_code = SIGTRAP | PTRACE_EVENT_SECCOMP << 8};
    struct __ptrace_syscall_info info = {0};
    if (ptrace(PTRACE_GETSIGINFO, tid, NULL, &real) < 0)
        return false;
    ptrace(PTRACE_SETSIGINFO, tid, NULL, &in_call);
    ptrace(PTRACE_GET_SYSCALL_INFO, tid, sizeof info, &info);
    ptrace(PTRACE_SETSIGINFO, tid, NULL, &real);
    cpu_set_first_argument(cpu, info.seccomp.args[0]);
    return info.op == PTRACE_SYSCALL_INFO_SECCOMP;
}

/* By now the kernel has forgotten that there was a call, and will not restart it for us. */
bool cpu_read_returned_call(int tid, Cpu *cpu, int64_t *result)
{
    if (!cpu_read(tid, cpu) || cpu->compat)
        return false;
    *result = (int64_t)cpu->raw.regs[0];
    return is_call_instruction(tid, cpu->raw.pc - INSTRUCTION_BYTES) &&
           recover_first_argument(tid, cpu);
}

void cpu_set_result(Cpu *cpu, int64_t value)
{
    cpu->raw.regs[0] = value;
}

void cpu_restart_call(Cpu *cpu)
{
    cpu->raw.pc -= INSTRUCTION_BYTES;
}

void arch_cancel_restart(int tid, uint64_t number)
{
    Cpu cpu;
    if (!cpu_read(tid, &cpu) || cpu_call_number(&cpu) != number ||
        !is_call_instruction(tid, cpu.raw.pc))
        return;
    cpu.raw.pc += INSTRUCTION_BYTES;
    cpu_set_result(&cpu, -EINTR);
    cpu_write(tid, &cpu);
}

const bool arch_confuses_signal_returns = true;

void cpu_make_call(Cpu *cpu, uint64_t number, const uint64_t arguments[6])
{
    memcpy(cpu->raw.regs, arguments, sizeof(uint64_t[6]));
    cpu->raw.regs[8] = number;
    cpu_restart_call(cpu);
}

const uint64_t arch_sampled_registers = 1ULL << PERF_REG_ARM64_X29 | 1ULL << PERF_REG_ARM64_LR |
                                        1ULL << PERF_REG_ARM64_SP | 1ULL << PERF_REG_ARM64_PC;

uint64_t arch_read_sample(const uint64_t *values, bool compat, Registers *registers)
{
    Cpu cpu = {{.regs = {[29] = values[0], [30] = values[1]}, .sp = values[2], .pc = values[3]},
               compat};
    *registers = cpu_registers(&cpu);
    return cpu_stack_pointer(&cpu);
}
