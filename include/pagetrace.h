/* Marks for programs that run under pagetrace. For C and C++; needs no library. MIT licence.
 *
 * Each mark makes one system call that does nothing, which pagetrace sees if it is there:
 *
 *     madvise(NULL, 0, MADV_DONTNEED, PAGETRACE_REQUEST + request, text)
 *
 * Define PAGETRACE_DISABLE to compile the calls out. Names and labels are cut after 200 bytes. */
#ifndef PAGETRACE_H
#define PAGETRACE_H

#include <stddef.h>

#define PAGETRACE_REQUEST 0x70677400

enum {
    PAGETRACE_PHASE = 1,
    PAGETRACE_PUSH = 2,
    PAGETRACE_POP = 3,
    PAGETRACE_MARK = 4,
    PAGETRACE_PAUSE = 5,
    PAGETRACE_RESUME = 6,
    PAGETRACE_FIND_HOOK = 7
};

typedef void PagetraceBlockHook(const char *heap, const void *old_block, const void *block,
                                size_t bytes);

#if defined(__linux__) && !defined(PAGETRACE_DISABLE)
#include <sys/syscall.h>

/* syscall(2), which strict language modes do not declare. */
extern long pagetrace_syscall_(long number, ...) __asm__("syscall");

static __inline__ void pagetrace_request_(long request, const char *text)
{
    pagetrace_syscall_(SYS_madvise, 0L, 0L, 4L, PAGETRACE_REQUEST + request, text);
}

/* Each source file asks once. After that, a call without --heap costs a load and a branch. */
static __inline__ PagetraceBlockHook *pagetrace_hook_(void)
{
    static size_t known; /* 1: there is none */
    size_t hook = __atomic_load_n(&known, __ATOMIC_RELAXED);
    if (__builtin_expect(hook == 1, 1))
        return NULL;
    if (!hook) {
        size_t found = 1;
        pagetrace_syscall_(SYS_madvise, 0L, 0L, 4L, PAGETRACE_REQUEST + 0L + PAGETRACE_FIND_HOOK,
                           &found);
        __atomic_store_n(&known, hook = found, __ATOMIC_RELAXED);
    }
    return hook == 1 ? NULL : (PagetraceBlockHook *)hook;
}
#else
static __inline__ PagetraceBlockHook *pagetrace_hook_(void)
{
    return NULL;
}

static __inline__ void pagetrace_request_(long request, const char *text)
{
    (void)request;
    (void)text;
}
#endif

/* Ends the current phase of the whole program, and begins this one. */
static __inline__ void pagetrace_phase(const char *name)
{
    pagetrace_request_(PAGETRACE_PHASE, name);
}

/* Opens a scope in the calling thread. Scopes nest. */
static __inline__ void pagetrace_push(const char *name)
{
    pagetrace_request_(PAGETRACE_PUSH, name);
}

static __inline__ void pagetrace_pop(void)
{
    pagetrace_request_(PAGETRACE_POP, "");
}

/* Takes a detailed snapshot, for `report --at LABEL` and `compare PROFILE@LABEL`. */
static __inline__ void pagetrace_mark(const char *label)
{
    pagetrace_request_(PAGETRACE_MARK, label);
}

/* Until the matching resume, what this process acquires goes to [paused]. Totals stay right. */
static __inline__ void pagetrace_pause(void)
{
    pagetrace_request_(PAGETRACE_PAUSE, "");
}

static __inline__ void pagetrace_resume(void)
{
    pagetrace_request_(PAGETRACE_RESUME, "");
}

/* With --heap, a custom allocator can report its blocks under a heap's name, of up to 63 bytes.
 * Report a block after obtaining it, and its release before anyone else can obtain it. A NULL block
 * counts nothing, so a failed resize keeps the old one. */
static __inline__ void pagetrace_block_resized(const char *heap, const void *old_block,
                                               const void *block, size_t bytes)
{
    PagetraceBlockHook *hook = pagetrace_hook_();
    if (hook && block)
        hook(heap, old_block, block, bytes);
}

static __inline__ void pagetrace_block_allocated(const char *heap, const void *block, size_t bytes)
{
    pagetrace_block_resized(heap, NULL, block, bytes);
}

static __inline__ void pagetrace_block_released(const char *heap, const void *block)
{
    PagetraceBlockHook *hook = pagetrace_hook_();
    if (hook)
        hook(heap, block, NULL, 0);
}

#ifdef __cplusplus
/* A scope that lasts as long as this object. */
class PagetraceScope
{
  public:
    explicit PagetraceScope(const char *name)
    {
        pagetrace_push(name);
    }
    ~PagetraceScope()
    {
        pagetrace_pop();
    }

  private:
    PagetraceScope(const PagetraceScope &);
    PagetraceScope &operator=(const PagetraceScope &);
};
#endif

#endif
