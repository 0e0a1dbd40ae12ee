#include "tracer/agent/sandbox.h"

#include "tracer/kernel/arch.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/futex.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

#define ARGUMENT(index) (3U << (4 + 2 * (index)))
enum { NUMBER_AND_ARCH = 3 };

/* `known` has a bit for each 32-bit word of the seccomp_data that is the same in every such call.
 */
static const struct {
    unsigned bars;
    int number;
    uint32_t known;
    uint64_t arguments[6];
} probes[] = {
    {BARS_ALL, SYS_futex, ARGUMENT(1) | ARGUMENT(2), {0, FUTEX_WAKE_PRIVATE}},
    {BARS_PLACING, SYS_mmap, ARGUMENT(2), {[2] = PROT_READ | PROT_EXEC}},
    {BARS_PLACING | BARS_CALLS, SYS_mmap, ARGUMENT(2), {[2] = PROT_READ | PROT_WRITE}},
    {BARS_PLACING | BARS_CALLS, SYS_munmap, 0, {0}},
    {BARS_CALLS, SYS_mprotect, ARGUMENT(2), {[2] = PROT_READ | PROT_WRITE}},
    {BARS_CALLS, SYS_mmap, ARGUMENT(2), {[2] = PROT_NONE}},
    {BARS_CALLS, SYS_mmap, ARGUMENT(2), {[2] = PROT_READ}},
    {BARS_CALLS, SYS_mmap, ARGUMENT(2), {[2] = PROT_WRITE}},
    {BARS_CALLS, SYS_mprotect, ARGUMENT(2), {[2] = PROT_NONE}},
    {BARS_CALLS, SYS_mprotect, ARGUMENT(2), {[2] = PROT_READ}},
    {BARS_CALLS, SYS_mprotect, ARGUMENT(2), {[2] = PROT_WRITE}},
    {BARS_CALLS, SYS_madvise, 0, {0}},
    {BARS_CALLS, SYS_mremap, 0, {0}},
    {BARS_CALLS, SYS_brk, 0, {0}},
    {BARS_CALLS, SYS_mincore, 0, {0}},
    {BARS_CALLS, SYS_getrusage, 0, {0}},
    {BARS_CALLS, SYS_statx, 0, {0}},
    {BARS_CALLS, SYS_readlinkat, 0, {0}},
};

static bool holds(uint16_t code, uint32_t value, uint32_t operand)
{
    switch (BPF_OP(code)) {
    case BPF_JEQ:
        return value == operand;
    case BPF_JGT:
        return value > operand;
    case BPF_JGE:
        return value >= operand;
    default:
        return value & operand;
    }
}

/* It follows the instructions that filter compilers use, and takes any other for a refusal. */
static bool allows(const struct sock_filter *program, size_t length, const uint32_t *data,
                   uint32_t known)
{
    uint32_t value = 0;
    for (const struct sock_filter *at = program; at < program + length; at++) {
        if (at->code == (BPF_LD | BPF_W | BPF_ABS) && at->k < sizeof(struct seccomp_data) &&
            known >> at->k / 4 & 1)
            value = data[at->k / 4];
        else if (at->code == (BPF_ALU | BPF_AND | BPF_K))
            value &= at->k;
        else if (at->code == (BPF_JMP | BPF_JA))
            at += MIN(at->k, (size_t)(program + length - at - 1));
        else if (BPF_CLASS(at->code) == BPF_JMP && BPF_SRC(at->code) == BPF_K)
            at += MIN(holds(at->code, value, at->k) ? at->jt : at->jf, program + length - at - 1);
        else
            return at->code == (BPF_RET | BPF_K) && at->k == SECCOMP_RET_ALLOW;
    }
    return false;
}

static unsigned judge(const struct sock_filter *program, size_t length)
{
    unsigned bars = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(probes); i++) {
        struct seccomp_data call = {.nr = probes[i].number, .arch = arch_conventions[0].audit_arch};
        memcpy(call.args, probes[i].arguments, sizeof call.args);
        uint32_t words[sizeof call / 4];
        memcpy(words, &call, sizeof call);
        bars |=
            allows(program, length, words, probes[i].known | NUMBER_AND_ARCH) ? 0 : probes[i].bars;
    }
    return bars;
}

unsigned sandbox_judge_new(Task *task, uint64_t address)
{
    struct sock_fprog header;
    if (!address) /* libseccomp asks in this way what the kernel can do */
        return 0;
    if (!task_space(task) || space_read(task, address, &header, sizeof header) < sizeof header)
        return BARS_ALL;
    g_autofree struct sock_filter *program = g_new(struct sock_filter, header.len);
    return judge(program,
                 space_read(task, (uintptr_t)header.filter, program, header.len * sizeof *program) /
                     sizeof *program);
}

/* Filters that we have too are those of a container, under which our own such calls work. */
unsigned sandbox_judge_present(const Model *model, const Task *task)
{
    ProcDir dir = task_dir(model, task);
    g_autofree char *status = proc_dir_read(&dir, "status", NULL);
    g_autofree char *own = proc_dir_read(&(ProcDir){"/proc/self"}, "status", NULL);
    uint64_t count = proc_number(status, "Seccomp_filters", 10);
    if (!proc_number(status, "Seccomp", 10))
        return 0;
    g_autofree struct sock_filter *program = g_new(struct sock_filter, BPF_MAXINSNS);
    unsigned bars = 0;
    for (long i = 0, length;
         (length = ptrace(PTRACE_SECCOMP_GET_FILTER, task->tid, i, program)) > 0; i++)
        bars |= judge(program, length);
    if (errno == ENOENT)
        return bars;
    return count && count == proc_number(own, "Seccomp_filters", 10) ? 0 : BARS_ALL;
}
