#include "tracer/self/rlimits.h"

#include "base/error.h"
#include "base/units.h"

#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#define LEAST_ROOM_BYTES (16 * MIB)
#define AMPLE_ROOM_BYTES (32 * MIB) /* for debug information the size of libc's */
enum { LEAST_DESCRIPTORS = 20, SAVING_CPU_S = 60 };

static struct {
    rlim_t cpu_s, mapped_bytes, data_bytes;
    int statm_fd;
    uint64_t first_room_bytes, reserve_bytes;
    void *reserves[RESERVE_COUNT];
} limits = {RLIM_INFINITY, RLIM_INFINITY, RLIM_INFINITY, .statm_fd = -1,
            .first_room_bytes = UINT64_MAX};

static rlim_t hard_limit(int resource)
{
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
    getrlimit(resource, &limit);
    return limit.rlim_max;
}

static rlim_t raise_to_hard_limit(int resource)
{
    rlim_t hard = hard_limit(resource);
    setrlimit(resource, &(struct rlimit){hard, hard});
    return hard;
}

typedef struct {
    uint64_t bytes;
    const char *limit;
} Room;

static Room memory_room(void)
{
    char text[128] = "", *at = text;
    uint64_t bytes[6] = {0}; /* the first is what is mapped, the last is data */
    bool known = pread(limits.statm_fd, text, sizeof text - 1, 0) > 0;
    for (size_t i = 0; known && i < G_N_ELEMENTS(bytes); i++)
        bytes[i] = strtoull(at, &at, 10) * getpagesize();
    uint64_t mapped = limits.mapped_bytes - MIN(limits.mapped_bytes, bytes[0]);
    uint64_t data = limits.data_bytes - MIN(limits.data_bytes, bytes[5]);
    return mapped < data ? (Room){mapped, "ulimit -v"} : (Room){data, "ulimit -d"};
}

/* Each further arena of malloc's would take 64 MiB of addresses, and without a fixed threshold it
 * would keep large blocks that are freed. */
static bool adopt_memory_limits(GError **error)
{
    mallopt(M_ARENA_MAX, 1);
    mallopt(M_MMAP_THRESHOLD, 128 * KIB);
    limits.statm_fd = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
    Room room = memory_room();
    if (room.bytes < LEAST_ROOM_BYTES)
        return fail(error, "'%s' leaves pagetrace too little memory; raise it by at least %s",
                    room.limit, size_text(LEAST_ROOM_BYTES - room.bytes + MIB).text);
    limits.first_room_bytes = room.bytes;
    limits.reserve_bytes = MIN(room.bytes / 8, GIB);
    for (Reserve reserve = 0; reserve < RESERVE_COUNT; reserve++)
        limits.reserves[reserve] = mmap(NULL, limits.reserve_bytes, PROT_READ | PROT_WRITE,
                                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return true;
}

/* libdw needs more stack than a low `ulimit -s` gives. */
static void size_thread_stacks(void)
{
    uint64_t share = limits.first_room_bytes / 32;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, CLAMP(share, MIB, 8 * MIB) & -MIB);
    pthread_setattr_default_np(&attributes);
    pthread_attr_destroy(&attributes);
}

bool rlimits_adopt(GError **error)
{
    raise_to_hard_limit(RLIMIT_FSIZE);
    raise_to_hard_limit(RLIMIT_NPROC);
    limits.cpu_s = raise_to_hard_limit(RLIMIT_CPU);
    limits.mapped_bytes = raise_to_hard_limit(RLIMIT_AS);
    limits.data_bytes = raise_to_hard_limit(RLIMIT_DATA);
    if (raise_to_hard_limit(RLIMIT_NOFILE) < LEAST_DESCRIPTORS)
        return fail(error, "'ulimit -n' leaves pagetrace too few descriptors; raise it to %d",
                    LEAST_DESCRIPTORS);
    if (rlimits_bound_memory() && !adopt_memory_limits(error))
        return false;
    size_thread_stacks();
    return true;
}

bool rlimits_bound_cpu(void)
{
    return hard_limit(RLIMIT_CPU) != RLIM_INFINITY;
}

bool rlimits_bound_memory(void)
{
    return limits.mapped_bytes != RLIM_INFINITY || limits.data_bytes != RLIM_INFINITY;
}

uint64_t rlimits_memory_bytes(void)
{
    return limits.first_room_bytes;
}

const char *rlimits_memory_name(void)
{
    return memory_room().limit;
}

bool rlimits_memory_is_short(void)
{
    return rlimits_bound_memory() &&
           memory_room().bytes < CLAMP(limits.first_room_bytes / 4, AMPLE_ROOM_BYTES, GIB);
}

static bool cpu_is_spent(void)
{
    struct timespec used = {0};
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    double kept_s = MIN((double)limits.cpu_s / 2, SAVING_CPU_S);
    return (double)used.tv_sec + (double)used.tv_nsec / 1e9 + kept_s >= (double)limits.cpu_s;
}

const char *rlimits_reached(void)
{
    if (limits.cpu_s != RLIM_INFINITY && cpu_is_spent())
        return "ulimit -t";
    if (!rlimits_bound_memory())
        return NULL;
    Room room = memory_room();
    return room.bytes < MIN(limits.first_room_bytes / 16, 64 * MIB) ? room.limit : NULL;
}

void rlimits_release_reserve(Reserve reserve)
{
    void *memory = g_steal_pointer(&limits.reserves[reserve]);
    if (memory && memory != MAP_FAILED)
        munmap(memory, limits.reserve_bytes);
}
