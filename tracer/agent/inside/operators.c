/* C++'s new and delete.
 *
 * What lies underneath is one of three things. The allocator's own operator (jemalloc, mimalloc)
 * calls no malloc, so the block is reported here. A C++ runtime's ends in malloc or in the
 * program's replacement, so it is left to them. And where the runtime comes later, by dlopen, we do
 * its work, and need it only to throw.
 *
 * An exception may pass through new, so the thread is not marked busy around that call. */
#include "tracer/agent/inside/block_events.h"
#include "tracer/agent/inside/lookup.h"

#include <stdlib.h>

/* Every form takes at most three words, and ignores any beyond its own. */
typedef void *NewFunction(size_t bytes, size_t second, size_t third);
typedef void DeleteFunction(void *block, size_t second, size_t third);

#define NEW_FORMS(X)                                                                               \
    X(_Znwm, false)                                                                                \
    X(_Znam, false)                                                                                \
    X(_ZnwmRKSt9nothrow_t, false)                                                                  \
    X(_ZnamRKSt9nothrow_t, false)                                                                  \
    X(_ZnwmSt11align_val_t, true)                                                                  \
    X(_ZnamSt11align_val_t, true)                                                                  \
    X(_ZnwmSt11align_val_tRKSt9nothrow_t, true)                                                    \
    X(_ZnamSt11align_val_tRKSt9nothrow_t, true)

#define DELETE_FORMS(X)                                                                            \
    X(_ZdlPv)                                                                                      \
    X(_ZdaPv)                                                                                      \
    X(_ZdlPvm)                                                                                     \
    X(_ZdaPvm)                                                                                     \
    X(_ZdlPvRKSt9nothrow_t)                                                                        \
    X(_ZdaPvRKSt9nothrow_t)                                                                        \
    X(_ZdlPvSt11align_val_t)                                                                       \
    X(_ZdaPvSt11align_val_t)                                                                       \
    X(_ZdlPvmSt11align_val_t)                                                                      \
    X(_ZdaPvmSt11align_val_t)                                                                      \
    X(_ZdlPvSt11align_val_tRKSt9nothrow_t)                                                         \
    X(_ZdaPvSt11align_val_tRKSt9nothrow_t)

#define DECLARE(name, ...) static Definition next##name;
NEW_FORMS(DECLARE)
DELETE_FORMS(DECLARE)

void operators_start(void)
{
#define LOOK_UP(name, ...) next##name = lookup_next(#name);
    NEW_FORMS(LOOK_UP)
    DELETE_FORMS(LOOK_UP)
}

static void *new_without_runtime(const char *name, size_t bytes, size_t alignment, size_t second,
                                 size_t third)
{
    void *block = alignment ? aligned_alloc(alignment, self.rounded_bytes) : malloc(bytes ?: 1);
    NewFunction *runtime = block ? NULL : lookup_next(name).function;
    return runtime ? runtime(bytes, second, third) : block;
}

__attribute__((noinline)) static void *new_reported(NewFunction *function, size_t bytes,
                                                    size_t second, size_t third)
{
    self.last_block = NULL;
    void *block = function(bytes, second, third);
    if (block != self.last_block && block_events_enter()) {
        block_events_allocation(&CALLER, NULL, block, bytes);
        block_events_leave();
    }
    return block;
}

static inline void *new_block(const Definition *form, const char *name, bool is_aligned,
                              size_t bytes, size_t second, size_t third)
{
    report_ensure_started();
    NewFunction *function = form->function;
    if (function && form->module == next.module)
        return new_reported(function, bytes, second, third);
    if (is_aligned || !bytes) {
        size_t unit = is_aligned ? second : 1, rounded = ((bytes ?: 1) + unit - 1) & -unit;
        self.asked_bytes = bytes;
        self.rounded_bytes = rounded >= bytes ? rounded : bytes;
    }
    if (function)
        return function(bytes, second, third);
    return new_without_runtime(name, bytes, is_aligned ? second : 0, second, third);
}

static inline void delete_block(const Definition *form, void *block, size_t second, size_t third)
{
    report_ensure_started();
    DeleteFunction *function = form->function;
    if (!function) {
        free(block);
    } else if (form->module != next.module || !block_events_enter()) {
        function(block, second, third);
    } else {
        block_events_release(EVENT_FREE, NULL, block);
        function(block, second, third);
        block_events_leave();
    }
}

#define DEFINE_NEW(name, is_aligned)                                                               \
    EXPORT NewFunction name;                                                                       \
    void *name(size_t bytes, size_t second, size_t third)                                          \
    {                                                                                              \
        return new_block(&next##name, #name, is_aligned, bytes, second, third);                    \
    }
NEW_FORMS(DEFINE_NEW)

#define DEFINE_DELETE(name)                                                                        \
    EXPORT DeleteFunction name;                                                                    \
    void name(void *block, size_t second, size_t third)                                            \
    {                                                                                              \
        delete_block(&next##name, block, second, third);                                           \
    }
DELETE_FORMS(DEFINE_DELETE)
