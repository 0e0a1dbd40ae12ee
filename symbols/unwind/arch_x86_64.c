#include "symbols/unwind/arch.h"
#include "symbols/unwind/x86_decode.h"

#include <glib.h>

enum { RAX, RDX, RCX, RBX, RSI, RDI, RBP, RSP, R8, R9, R10, R11, R12, R13, R14, R15 };

/* Code without unwind tables, such as musl's, still has to undo its frame before it returns. So
 * follow each way onward, track the stack pointer and what is popped, and stop at a `ret`. */

#define PATHS_MAX 64
#define INSTRUCTIONS_MAX 4096

typedef struct {
    uint64_t offset;
    unsigned calls;     /* passed on the way; any of them might never return */
    unsigned base;      /* the stack pointer is now `sp` bytes from this register's first value */
    int64_t sp, sp_max; /* words below sp_max were pushed on the way, and are not the caller's */
    bool pushed;
    uint16_t popped; /* a bit for each register */
    int32_t slots[16];
    bool stored_fp; /* on the way, first of all in `fp_slot` */
    int64_t fp_slot;
} Path;

typedef enum { PATH_GOES_ON, PATH_WAITS, PATH_LOST, PATH_RETURNS } PathState;

typedef struct {
    Bytes code;
    Path waiting[PATHS_MAX];
    unsigned count;
    GHashTable *visited;
} Search;

static void postpone(Search *search, const Path *path)
{
    if (search->count < PATHS_MAX)
        search->waiting[search->count++] = *path;
}

static Path take_surest(Search *search)
{
    unsigned best = 0;
    for (unsigned i = 1; i < search->count; i++)
        if (search->waiting[i].calls < search->waiting[best].calls)
            best = i;
    Path path = search->waiting[best];
    search->waiting[best] = search->waiting[--search->count];
    return path;
}

static PathState move_sp(Path *path, int64_t bytes)
{
    path->sp += bytes;
    path->sp_max = MAX(path->sp_max, path->sp);
    path->pushed |= bytes < 0;
    return path->sp == (int32_t)path->sp ? PATH_GOES_ON : PATH_LOST;
}

static PathState pop(Path *path, unsigned encoded)
{
    static const uint8_t numbers[] = {RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI,
                                      R8,  R9,  R10, R11, R12, R13, R14, R15};
    unsigned target = numbers[encoded];
    if (path->sp == path->sp_max) {
        path->popped |= 1U << target;
        path->slots[target] = path->sp;
    }
    /* The return address is next to a saved frame pointer, whatever the code does from here. */
    bool leaves_frame = target == RBP && path->base == RBP && path->sp == 0;
    PathState state = move_sp(path, 8);
    return leaves_frame ? PATH_RETURNS : state;
}

/* GCC 16 saves and restores registers with moves, and only on the paths that use them. */
static PathState store_fp(Path *path, int64_t offset)
{
    if (!path->stored_fp)
        path->fp_slot = path->sp + offset;
    path->stored_fp = true;
    return PATH_GOES_ON;
}

static PathState load_fp(Path *path, int64_t offset)
{
    int64_t slot = path->sp + offset;
    bool is_saved = slot >= path->sp_max && !(path->stored_fp && slot == path->fp_slot);
    path->popped = (path->popped & ~(1U << RBP)) | is_saved << RBP;
    path->slots[RBP] = slot;
    return PATH_GOES_ON;
}

static PathState sp_from_fp(Path *path, int64_t offset)
{
    if (path->popped & 1U << RBP)
        return PATH_LOST;
    path->base = RBP;
    path->sp = path->sp_max = offset;
    path->popped = 0;
    return PATH_GOES_ON;
}

static PathState follow(Search *search, Path *path, X86Instruction instruction)
{
    path->offset += instruction.length;
    switch (instruction.effect) {
    case X86_NONE:
        return PATH_GOES_ON;
    case X86_ADD_SP:
        return move_sp(path, instruction.operand);
    case X86_POP:
        return pop(path, instruction.operand);
    case X86_SP_FROM_FP:
        return sp_from_fp(path, instruction.operand);
    case X86_STORE_FP:
        return store_fp(path, instruction.operand);
    case X86_LOAD_FP:
        return load_fp(path, instruction.operand);
    case X86_LEAVE:
        return sp_from_fp(path, 0) == PATH_LOST ? PATH_LOST : pop(path, X86_BP);
    case X86_BRANCH:
        postpone(search, path);
        path->offset += instruction.operand;
        return PATH_GOES_ON;
    case X86_JUMP:
        path->offset += instruction.operand;
        return PATH_GOES_ON;
    case X86_CALL:
        path->calls++;
        postpone(search, path);
        return PATH_WAITS;
    case X86_RETURN:
        return PATH_RETURNS;
    default:
        return PATH_LOST;
    }
}

static bool reaches_return(Search *search, Path *path)
{
    PathState state = PATH_GOES_ON;
    while (state == PATH_GOES_ON && g_hash_table_size(search->visited) < INSTRUCTIONS_MAX &&
           g_hash_table_add(search->visited, GSIZE_TO_POINTER(path->offset)))
        state = follow(search, path, x86_decode(bytes_from(search->code, path->offset)));
    return state == PATH_RETURNS && path->sp == path->sp_max;
}

static void describe_path(const Path *path, FrameRule *rule)
{
    *rule = (FrameRule){
        .kind = RULE_INFERRED,
        .cfa = recovery_sum(RSP, path->base, path->sp + 8),
        .pc = recovery_load(REGISTER_PC, REGISTER_CFA, -8),
    };
    for (unsigned target = RAX; target <= R15; target++)
        if (path->popped & 1U << target)
            rule->saved[rule->count++] = recovery_load(target, path->base, path->slots[target]);
}

static bool infer_rule(Bytes code, uint64_t offset, bool after_call, FrameRule *rule)
{
    enum { SYSCALL = 0x050f };
    if (!after_call && bytes_integer(code, offset - 1, 2) == SYSCALL)
        offset++;
    g_autoptr(GHashTable) visited = g_hash_table_new(NULL, NULL);
    Search search = {.code = code, .visited = visited};
    postpone(&search, &(Path){.offset = offset, .base = RSP});
    bool found = false;
    while (search.count) {
        Path path = take_surest(&search);
        if (!reaches_return(&search, &path))
            continue;
        /* A path can run past a call that never returns, into the next function. That shows as a
         * frame unaligned for a call, which compilers otherwise allow only among local functions.
         */
        bool is_aligned = !after_call || path.base != RSP || path.sp % 16 == 8;
        if (is_aligned || (!found && (path.sp || !path.pushed))) {
            describe_path(&path, rule);
            found = true;
        }
        if (is_aligned)
            break;
    }
    return found;
}

static const uint8_t sigcontext[] = {R8,  R9,  R10, R11, R12, R13, R14, R15,        RDI,
                                     RSI, RBP, RBX, RDX, RAX, RCX, RSP, REGISTER_PC};

const Arch arch_x86_64 = {
    .word_bytes = 8,
    .register_count = 16,
    .sp = RSP,
    .fp = RBP,
    .link_register = -1,
    .address_mask = UINT64_MAX,
    .signal_returns =
        {
            /* mov $SYS_rt_sigreturn, %rax or %eax; syscall */
            {BYTES_LITERAL("\x48\xc7\xc0\x0f\0\0\0\x0f\x05"), 40, sigcontext, sizeof sigcontext},
            {BYTES_LITERAL("\xb8\x0f\0\0\0\x0f\x05"), 40, sigcontext, sizeof sigcontext},
        },
    .ends_with_call = x86_ends_with_call,
    .marks_outermost = x86_clears_frame_pointer,
    .infer_rule = infer_rule,
};
