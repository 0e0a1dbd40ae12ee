#include "tracer/kernel/filter.h"

#include "base/hash.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/sched.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Both architectures are little-endian. */
#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define LOAD_HIGH(field)                                                                           \
    BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field) + 4)
#define JUMP(test, value, if_true, if_false)                                                       \
    BPF_JUMP(BPF_JMP | (test) | BPF_K, value, if_true, if_false)
#define STOP BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRACE | FILTER_DATA)
#define PASS BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)
#define EMIT(program, ...)                                                                         \
    g_array_append_vals(program, (struct sock_filter[]){__VA_ARGS__},                              \
                        G_N_ELEMENTS(((struct sock_filter[]){__VA_ARGS__})))

enum { SYS_MAP_SHADOW_STACK = 453 };

// clang-format off
const CallNumber native_calls[] = {
    {SYS_mmap, CALL_MMAP}, {SYS_munmap, CALL_MUNMAP}, {SYS_mprotect, CALL_MPROTECT},
    {SYS_brk, CALL_BRK}, {SYS_madvise, CALL_MADVISE}, {SYS_mremap, CALL_MREMAP},
    {SYS_pkey_mprotect, CALL_MPROTECT}, {SYS_shmat, CALL_SHMAT}, {SYS_shmdt, CALL_SHMDT},
    {SYS_io_setup, CALL_OTHER_MAPPING}, {SYS_io_destroy, CALL_OTHER_MAPPING},
    {SYS_remap_file_pages, CALL_OTHER_MAPPING}, {SYS_MAP_SHADOW_STACK, CALL_OTHER_MAPPING},
    {SYS_ftruncate, CALL_TRUNCATE}, {SYS_truncate, CALL_TRUNCATE}, {SYS_fallocate, CALL_TRUNCATE},
    {SYS_openat2, CALL_TRUNCATE}, {SYS_openat, CALL_OPENAT}, {SYS_umount2, CALL_UMOUNT},
    {SYS_prctl, CALL_PRCTL}, {SYS_execve, CALL_EXEC}, {SYS_execveat, CALL_EXEC},
    {SYS_clone, CALL_CLONE}, {SYS_clone3, CALL_CLONE3}, {SYS_exit, CALL_EXIT_THREAD},
    {SYS_sigaltstack, CALL_SIGALTSTACK}, {SYS_futex, CALL_FUTEX}, {SYS_seccomp, CALL_SECCOMP},
    {SYS_setrlimit, CALL_SETRLIMIT}, {SYS_prlimit64, CALL_PRLIMIT}, {SYS_mlockall, CALL_MLOCKALL},
#ifdef __x86_64__
    {SYS_creat, CALL_TRUNCATE}, {SYS_open, CALL_OPEN}, {SYS_fork, CALL_FORK}, {SYS_vfork, CALL_VFORK},
#else
    {SYS_rt_sigreturn, CALL_SIGRETURN},
#endif
    {0},
};
// clang-format on

static const uint32_t releasing_advice[] = {
    MADV_DONTNEED,          MADV_FREE,           MADV_REMOVE, MADV_PAGEOUT,
    ADVICE_DONTNEED_LOCKED, ADVICE_GUARD_INSTALL};

bool advice_releases(uint32_t advice)
{
    for (size_t i = 0; i < G_N_ELEMENTS(releasing_advice); i++) {
        if (releasing_advice[i] == advice)
            return true;
    }
    return false;
}

const Convention *convention_find(uint32_t audit_arch)
{
    for (const Convention *convention = arch_conventions; convention->calls; convention++) {
        if (convention->audit_arch == audit_arch)
            return convention;
    }
    return NULL;
}

CallId call_identify(uint32_t audit_arch, uint64_t number)
{
    const Convention *convention = convention_find(audit_arch);
    for (const CallNumber *call = convention ? convention->calls : NULL; call && call->id; call++) {
        if (call->number == number)
            return call->id;
    }
    return CALL_NONE;
}

/* glibc grows a thread's arena with one mprotect per page. So of the read-write calls of at most
 * two pages, one in 32 stops. A hash picks it: alignment would always pick the same one of two
 * callers that take turns. */
static void emit_sampled_commits(GArray *program)
{
    uint32_t small_bytes = 2 * getpagesize();
    EMIT(program, LOAD(args[2]), JUMP(BPF_JEQ, PROT_READ | PROT_WRITE, 1, 0), STOP);
    EMIT(program, LOAD_HIGH(args[1]), JUMP(BPF_JEQ, 0, 1, 0), STOP);
    EMIT(program, LOAD(args[1]), JUMP(BPF_JGT, small_bytes, 0, 1), STOP);
    EMIT(program, LOAD(args[0]),
         BPF_STMT(BPF_ALU | BPF_RSH | BPF_K, g_bit_storage(getpagesize()) - 1),
         BPF_STMT(BPF_ALU | BPF_MUL | BPF_K, HASH_MULTIPLIER >> 32), JUMP(BPF_JGE, 1U << 27, 1, 0),
         STOP, PASS);
}

/* The calls that matter only to the agent. */
static void emit_agent_rule(GArray *program, CallId id, uint32_t marker)
{
    if (!marker) {
        EMIT(program, PASS);
    } else if (id == CALL_FUTEX) {
        EMIT(program, LOAD_HIGH(args[5]), JUMP(BPF_JEQ, marker, 0, 1), STOP, PASS);
    } else if (id == CALL_SETRLIMIT || id == CALL_PRLIMIT) {
        if (id == CALL_PRLIMIT)
            EMIT(program, LOAD(args[2]), JUMP(BPF_JEQ, 0, 0, 3), LOAD_HIGH(args[2]),
                 JUMP(BPF_JEQ, 0, 0, 1), PASS, LOAD(args[1]));
        else
            EMIT(program, LOAD(args[0]));
        EMIT(program, JUMP(BPF_JEQ, RLIMIT_AS, 1, 0), JUMP(BPF_JEQ, RLIMIT_DATA, 0, 1), STOP, PASS);
    } else {
        EMIT(program, STOP);
    }
}

static void emit_rule(GArray *program, CallId id, FilterOptions options)
{
    if (options.marker && id == CALL_MMAP)
        EMIT(program, LOAD_HIGH(args[4]), JUMP(BPF_JEQ, options.marker, 0, 1), PASS);
    else if (options.marker && id >= CALL_MUNMAP && id <= CALL_MADVISE)
        EMIT(program, LOAD_HIGH(args[5]), JUMP(BPF_JEQ, options.marker, 0, 1), PASS);

    if (id >= CALL_SECCOMP && id <= CALL_FUTEX) {
        emit_agent_rule(program, id, options.marker);
    } else if (id == CALL_MPROTECT && !options.exact_commits) {
        emit_sampled_commits(program);
    } else if (id == CALL_MADVISE) {
        EMIT(program, LOAD(args[2]));
        for (size_t i = 0; i < G_N_ELEMENTS(releasing_advice); i++)
            EMIT(program, JUMP(BPF_JEQ, releasing_advice[i], 0, 1), STOP);
        if (options.marker)
            EMIT(program, JUMP(BPF_JEQ, MADV_HUGEPAGE, 0, 1), STOP);
        EMIT(program, PASS);
    } else if (id == CALL_BRK) { /* brk(0) only asks */
        EMIT(program, LOAD(args[0]), JUMP(BPF_JEQ, 0, 0, 3), LOAD_HIGH(args[0]),
             JUMP(BPF_JEQ, 0, 0, 1), PASS, STOP);
    } else if (id == CALL_CLONE) {
        EMIT(program, LOAD(args[0]), JUMP(BPF_JSET, CLONE_UNTRACED, 0, 1), STOP, PASS);
    } else if (id == CALL_OPEN) {
        EMIT(program, LOAD(args[1]), JUMP(BPF_JSET, O_TRUNC, 0, 1), STOP, PASS);
    } else if (id == CALL_OPENAT) {
        EMIT(program, LOAD(args[2]), JUMP(BPF_JSET, O_TRUNC, 0, 1), STOP, PASS);
    } else if (id == CALL_PRCTL) {
        EMIT(program, LOAD(args[0]), JUMP(BPF_JEQ, PR_SET_SECCOMP, 3, 0),
             JUMP(BPF_JEQ, PRCTL_SET_DISPATCH, 2, 0), JUMP(BPF_JEQ, PR_SET_TSC, 1, 0),
             JUMP(BPF_JEQ, PRCTL_SET_VMA, 0, 1), STOP, PASS);
    } else if (id >= CALL_FORK || (id == CALL_SIGALTSTACK && !options.stacks)) {
        EMIT(program, PASS);
    } else {
        EMIT(program, STOP);
    }
}

/* Makes the test at `index` skip all that has been emitted since, when it fails. */
static void close_branch(GArray *program, unsigned index)
{
    unsigned distance = program->len - index - 1;
    g_assert(distance <= UINT8_MAX);
    g_array_index(program, struct sock_filter, index).jf = distance;
}

GArray *filter_create(FilterOptions options)
{
    GArray *program = g_array_new(false, false, sizeof(struct sock_filter));
    EMIT(program, LOAD(arch));
    for (const Convention *convention = arch_conventions; convention->calls; convention++) {
        unsigned past = program->len + 1; /* a test alone cannot jump far enough */
        EMIT(program, JUMP(BPF_JEQ, convention->audit_arch, 1, 0), BPF_STMT(BPF_JMP | BPF_JA, 0),
             LOAD(nr));
        for (const CallNumber *call = convention->calls; call->id; call++) {
            unsigned call_test = program->len;
            EMIT(program, JUMP(BPF_JEQ, call->number, 0, 0));
            emit_rule(program, call->id, options);
            close_branch(program, call_test);
        }
        EMIT(program, PASS);
        g_array_index(program, struct sock_filter, past).k = program->len - past - 1;
    }
    EMIT(program, PASS);
    return program;
}

/* Without SPEC_ALLOW some kernels turn on slow speculation mitigations for the program. */
static bool load(const GArray *program)
{
    struct sock_fprog filter = {program->len, (struct sock_filter *)program->data};
    return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_SPEC_ALLOW, &filter) ==
           0;
}

bool filter_install(const GArray *program)
{
    return load(program) ||
           (errno == EACCES && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && load(program));
}
