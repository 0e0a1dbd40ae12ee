/* What the wrappers share: the allocator underneath, and the reporting of one block. */
#pragma once

#include "tracer/agent/inside/sampler.h"
#include "tracer/agent/inside/sites.h"

#define EXPORT __attribute__((visibility("default")))

typedef struct {
    Sampler sampler;
    Sender sender;
    /* Inside a wrapper. What the allocator then calls is part of the same request. */
    bool is_busy;
    const void *last_block; /* the latest that was reported, or passed over */
    /* operator new has rounded a request up, and is about to pass it on. */
    size_t rounded_bytes, asked_bytes;
} ThreadState;

extern __thread ThreadState self __attribute__((tls_model("initial-exec")));

typedef struct {
    void *(*malloc)(size_t);
    void (*free)(void *);
    void *(*calloc)(size_t, size_t);
    void *(*realloc)(void *, size_t);
    void *(*memalign)(size_t, size_t);
    void *(*aligned_alloc)(size_t, size_t);
    int (*posix_memalign)(void **, size_t, size_t);
    void *(*valloc)(size_t);
    void *(*pvalloc)(size_t);
    size_t (*usable_size)(void *); /* NULL unless it is malloc's own */
    uintptr_t module;              /* malloc's */
} Allocator;

extern Allocator next;

void block_events_start(void);
void operators_start(void);

/* The loader can call malloc before any constructor. There is only one thread then. */
static inline void report_ensure_started(void)
{
    if (__builtin_expect(!next.malloc, false))
        block_events_start();
}

/* Returns whether this is the thread's outermost wrapper, which must then call report_leave. */
static inline bool block_events_enter(void)
{
    report_ensure_started();
    if (self.is_busy)
        return false;
    self.is_busy = true;
    atomic_signal_fence(memory_order_seq_cst);
    return true;
}

static inline void block_events_leave(void)
{
    atomic_signal_fence(memory_order_seq_cst);
    self.is_busy = false;
}

/* These are called between report_enter and report_leave. A NULL block counts nothing, and `name`
 * is NULL for malloc's heap. */
void block_events_allocation(const Caller *caller, const HeapName *name, const void *block,
                             size_t bytes);
/* `type` is EVENT_FREE or EVENT_RESIZE_BEGIN. Returns whether it was reported. */
bool block_events_release(EventType type, const HeapName *name, const void *block);
/* After a reported EVENT_RESIZE_BEGIN. */
void block_events_resize_end(const void *old_block, bool failed);
