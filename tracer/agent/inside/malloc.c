/* The C allocation functions. */
#include "tracer/agent/inside/block_events.h"

#include <errno.h>
#include <malloc.h>
#include <stdlib.h>

/* The body of a wrapper whose `call` returns a new block. */
#define RETURN_REPORTED(call, bytes)                                                               \
    bool outermost = block_events_enter();                                                         \
    void *block = (call);                                                                          \
    if (outermost) {                                                                               \
        block_events_allocation(&CALLER, NULL, block, bytes);                                      \
        block_events_leave();                                                                      \
    }                                                                                              \
    return block

/* Reached by a tail call, so that malloc itself needs no frame. */
__attribute__((noinline)) static void *malloc_reported(size_t bytes)
{
    RETURN_REPORTED(next.malloc(bytes), bytes);
}

EXPORT void *malloc(size_t bytes)
{
    if (!self.is_busy && sampler_passes(&self.sampler, bytes))
        return next.malloc(bytes);
    return malloc_reported(bytes);
}

__attribute__((noinline)) static void free_reported(void *block)
{
    bool outermost = block_events_enter();
    if (outermost)
        block_events_release(EVENT_FREE, NULL, block);
    next.free(block);
    if (outermost)
        block_events_leave();
}

EXPORT void free(void *block)
{
    if (sampled_surely_not((uintptr_t)block))
        next.free(block);
    else
        free_reported(block);
}

EXPORT void *calloc(size_t count, size_t bytes)
{
    RETURN_REPORTED(next.calloc(count, bytes), count * bytes);
}

static inline void *resize(const Caller *caller, void *old_block, size_t bytes)
{
    if (!block_events_enter())
        return next.realloc(old_block, bytes);
    bool reported = block_events_release(EVENT_RESIZE_BEGIN, NULL, old_block);
    void *block = next.realloc(old_block, bytes);
    if (reported)
        block_events_resize_end(old_block, !block && bytes); /* to no bytes, NULL means freed */
    block_events_allocation(caller, NULL, block, bytes);
    block_events_leave();
    return block;
}

EXPORT void *realloc(void *old_block, size_t bytes)
{
    return resize(&CALLER, old_block, bytes);
}

EXPORT void *reallocarray(void *old_block, size_t count, size_t bytes)
{
    size_t total;
    if (!__builtin_mul_overflow(count, bytes, &total))
        return resize(&CALLER, old_block, total);
    errno = ENOMEM;
    return NULL;
}

EXPORT void *memalign(size_t alignment, size_t bytes)
{
    RETURN_REPORTED(next.memalign(alignment, bytes), bytes);
}

EXPORT void *aligned_alloc(size_t alignment, size_t bytes)
{
    RETURN_REPORTED(next.aligned_alloc(alignment, bytes), bytes);
}

EXPORT void *valloc(size_t bytes)
{
    RETURN_REPORTED(next.valloc(bytes), bytes);
}

EXPORT void *pvalloc(size_t bytes)
{
    RETURN_REPORTED(next.pvalloc ? next.pvalloc(bytes) : NULL, bytes);
}

EXPORT int posix_memalign(void **block, size_t alignment, size_t bytes)
{
    bool outermost = block_events_enter();
    int problem = next.posix_memalign(block, alignment, bytes);
    if (outermost) {
        block_events_allocation(&CALLER, NULL, problem ? NULL : *block, bytes);
        block_events_leave();
    }
    return problem;
}
