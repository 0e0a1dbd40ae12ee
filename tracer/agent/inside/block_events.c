#include "tracer/agent/inside/block_events.h"

#include "include/pagetrace.h"
#include "tracer/agent/inside/lookup.h"

#include <string.h>
#include <unistd.h>

__thread ThreadState self;
Allocator next;

/* A custom heap's first block often has the address of the malloc block that holds it. */
static uint64_t key_of(const HeapName *name, const void *block)
{
    return (uintptr_t)block ^ (name ? name->hash | UINT64_C(1) << 63 : 0);
}

void block_events_allocation(const Caller *caller, const HeapName *name, const void *block,
                             size_t bytes)
{
    if (self.rounded_bytes && self.rounded_bytes == bytes)
        bytes = self.asked_bytes;
    self.rounded_bytes = 0;
    self.last_block = block;
    if (!block)
        return;
    unsigned samples = bytes < sample_bytes ? sampler_count(&self.sampler, bytes) : 0;
    if ((bytes < sample_bytes && !samples) || !sender_is_ready(&self.sender))
        return;
    if (sample_bytes)
        sampled_add(key_of(name, block));
    size_t usable = !name && next.usable_size ? next.usable_size((void *)block) : 0;
    const uint64_t words[] = {key_of(name, block), site_of(&self.sender, caller, name), bytes,
                              (usable > bytes ? usable - bytes : 0) << 2 | samples};
    sender_send(&self.sender, EVENT_ALLOCATE, words, 4);
}

bool block_events_release(EventType type, const HeapName *name, const void *block)
{
    uint64_t key = key_of(name, block);
    if (!block || (sample_bytes && !sampled_remove(key)) || !sender_is_ready(&self.sender))
        return false;
    sender_send(&self.sender, type, &key, 1);
    return true;
}

void block_events_resize_end(const void *old_block, bool failed)
{
    if (failed && sample_bytes)
        sampled_add(key_of(NULL, old_block));
    if (sender_is_ready(&self.sender))
        sender_send(&self.sender, failed ? EVENT_RESIZE_FAILED : EVENT_RESIZE_DONE, NULL, 0);
}

static void block_events_custom(const char *heap, const void *old_block, const void *block,
                                size_t bytes)
{
    if (!block_events_enter())
        return;
    HeapName name;
    heap_name_init(&name, heap);
    block_events_release(EVENT_FREE, &name, old_block);
    block_events_allocation(&CALLER, &name, block, bytes);
    block_events_leave();
}

void block_events_start(void)
{
    Definition malloc = lookup_next("malloc"), usable_size = lookup_next("malloc_usable_size");
    next = (Allocator){
        .malloc = malloc.function,
        .free = lookup_next("free").function,
        .calloc = lookup_next("calloc").function,
        .realloc = lookup_next("realloc").function,
        .memalign = lookup_next("memalign").function,
        .aligned_alloc = lookup_next("aligned_alloc").function,
        .posix_memalign = lookup_next("posix_memalign").function,
        .valloc = lookup_next("valloc").function,
        .pvalloc = lookup_next("pvalloc").function,
        .usable_size = usable_size.module == malloc.module ? usable_size.function : NULL,
        .module = malloc.module,
    };
    operators_start();
    PagetraceBlockHook *hook = block_events_custom;
    sender_connect(lookup_own_path(), hook);
    if (connection.channel)
        sampler_start(connection.channel->sample_bytes, connection.channel->random_seed);
}

/* The supervisor put us at the front of LD_PRELOAD, and will do so again at each exec. */
static void leave_environment(char **variables)
{
    static const char prefix[] = "LD_PRELOAD=";
    const char *path = lookup_own_path();
    for (char **variable = variables; path && variable && *variable; variable++) {
        char *value = *variable + sizeof prefix - 1;
        if (strncmp(*variable, prefix, sizeof prefix - 1) != 0 ||
            strncmp(value, path, strlen(path)) != 0)
            continue;
        const char *rest = value + strlen(path);
        if (*rest) {
            memmove(value, rest + 1, strlen(rest));
            return;
        }
        for (; *variable; variable++)
            variable[0] = variable[1];
        return;
    }
}

/* glibc runs this before it has set `environ`; musl passes no arguments. */
__attribute__((constructor)) static void on_load(int count, char **arguments, char **variables)
{
    (void)count;
    (void)arguments;
    leave_environment(environ ?: variables);
    if (block_events_enter()) {
        sender_is_ready(&self.sender);
        block_events_leave();
    }
}
