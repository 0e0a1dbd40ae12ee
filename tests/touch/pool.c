/* Several functions fill one pool, in the way that the first argument names. */
#include "include/pagetrace.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define MIB ((size_t)1 << 20)
#define POOL_BYTES (96 * MIB)
#define PACE_BYTES (MIB / 2)
#define DISTINCT __attribute__((noipa))

static char *pool, *idle_page;
static size_t page, number, threads_bytes = POOL_BYTES;

static DISTINCT char *map_pool(size_t bytes, int flags)
{
    char *start = mmap(NULL, bytes, PROT_READ | PROT_WRITE, flags | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED)
        exit(1);
    madvise(start, bytes, MADV_NOHUGEPAGE);
    return start;
}

/* A release stops us until pagetrace has emptied its buffers. With one every so often, no sample is
 * lost however busy the machine is. */
static void pace(size_t bytes)
{
    static size_t pending;
    if (idle_page &&
        __atomic_add_fetch(&pending, MAX(bytes, page), __ATOMIC_RELAXED) >= PACE_BYTES) {
        __atomic_store_n(&pending, 0, __ATOMIC_RELAXED);
        madvise(idle_page, page, MADV_DONTNEED);
    }
}

static inline __attribute__((always_inline)) void fill(char *start, size_t bytes)
{
    for (size_t at = 0; at < bytes; at += PACE_BYTES) {
        memset(start + at, 1, MIN(bytes - at, PACE_BYTES));
        pace(MIN(bytes - at, PACE_BYTES));
    }
}

/* Its frame is so large that only a deep sample shows who called it. */
static DISTINCT void fill_from_afar(char *start, size_t bytes)
{
    volatile char padding[1024];
    padding[0] = 1;
    fill(start, bytes * padding[0]);
}

#define TOUCHER(name)                                                                              \
    static DISTINCT void name(char *start, size_t bytes)                                           \
    {                                                                                              \
        fill(start, bytes);                                                                        \
    }                                                                                              \
    static DISTINCT void far_##name(char *start, size_t bytes)                                     \
    {                                                                                              \
        fill_from_afar(start, bytes);                                                              \
    }
TOUCHER(alpha)
TOUCHER(beta)
TOUCHER(gamma_)

static void runs(void)
{
    alpha(pool, 48 * MIB);
    beta(pool + 48 * MIB, 32 * MIB);
    gamma_(pool + 80 * MIB, 16 * MIB);
}

static void far_runs(void)
{
    far_alpha(pool, 48 * MIB);
    far_beta(pool + 48 * MIB, 32 * MIB);
    far_gamma_(pool + 80 * MIB, 16 * MIB);
}

/* Of every `number` pages, alpha takes one. */
static void interleaved(void)
{
    for (size_t i = 0; i < POOL_BYTES / page; i++)
        (i % number ? beta : alpha)(pool + i * page, 1);
}

static void far_interleaved(void)
{
    pool = map_pool(4 * POOL_BYTES, MAP_PRIVATE);
    for (size_t i = 0; i < 4 * POOL_BYTES / page; i++)
        (i % number ? far_beta : far_alpha)(pool + i * page, 1);
}

static void scattered(void)
{
    size_t pages = POOL_BYTES / page;
    for (size_t i = 0; i < pages; i++)
        (i < pages / 3 ? alpha : beta)(pool + i * 7919 % pages * page, 1);
}

static void *work(void *argument)
{
    size_t index = (size_t)argument;
    for (size_t i = index; i < threads_bytes / page; i += number)
        (index % 4 ? beta : alpha)(pool + i * page, 1);
    return NULL;
}

/* A quarter of `number` threads are alpha's. */
static void threads(void)
{
    static pthread_t ids[4096];
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, MIB / 4);
    for (size_t i = 0; i < number; i++) {
        if (pthread_create(&ids[i], &small, work, (void *)i))
            exit(1);
    }
    for (size_t i = 0; i < number; i++)
        pthread_join(ids[i], NULL);
}

static void again(void)
{
    alpha(pool, 64 * MIB);
    madvise(pool, 32 * MIB, MADV_DONTNEED);
    beta(pool, 96 * MIB);
}

static DISTINCT void look(const volatile char *start, size_t bytes)
{
    for (size_t i = 0; i < bytes; i += page) {
        (void)start[i];
        pace(page);
    }
}

static void read_first(void)
{
    look(pool, 32 * MIB);
    alpha(pool, 32 * MIB);
}

static void moved(void)
{
    alpha(pool, 32 * MIB);
    char *target = map_pool(2 * POOL_BYTES, MAP_PRIVATE);
    pool = mremap(pool, POOL_BYTES, 2 * POOL_BYTES, MREMAP_MAYMOVE | MREMAP_FIXED, target);
    beta(pool, 48 * MIB);
}

static void copied(void)
{
    alpha(pool, 64 * MIB);
    if (fork() == 0) {
        beta(pool, 16 * MIB);
        _exit(0);
    }
    wait(NULL);
}

static void outlived(void)
{
    alpha(pool, 32 * MIB);
    if (fork() == 0)
        _exit(0);
    wait(NULL);
    beta(pool, 48 * MIB);
}

static size_t proc_number(const char *path, const char *key)
{
    char line[256];
    size_t found = 0;
    FILE *file = fopen(path, "r");
    while (file && fgets(line, sizeof line, file)) {
        if (strncmp(line, key, strlen(key)) == 0)
            found = strtoul(line + strlen(key), NULL, 10);
    }
    if (!file || fclose(file))
        exit(1);
    return found;
}

static void huge(void)
{
    madvise(pool, POOL_BYTES, MADV_HUGEPAGE);
    char *start = pool + -(uintptr_t)pool % (2 * MIB);
    for (size_t i = 0; i < 30; i++)
        (i % 3 ? beta : alpha)(start + i * 2 * MIB + MIB, 1);
    if (proc_number("/proc/self/smaps_rollup", "AnonHugePages:") != 60 * MIB / 1024) {
        fputs("the kernel gave no transparent huge pages of 2 MiB", stdout);
        exit(77);
    }
}

static void file(void)
{
    int fd = open("data", O_RDWR | O_CREAT, 0600);
    for (size_t i = 0; i < 32; i++) {
        if (write(fd, pool, MIB) < 0)
            exit(1);
    }
    look(mmap(NULL, 32 * MIB, PROT_READ, MAP_PRIVATE, fd, 0), 32 * MIB);
}

static void shared(void)
{
    pool = map_pool(POOL_BYTES, MAP_SHARED);
    interleaved();
}

static void populated(void)
{
    map_pool(32 * MIB, MAP_PRIVATE | MAP_POPULATE);
    alpha(pool, 16 * MIB);
}

static void paused(void)
{
    alpha(pool, 16 * MIB);
    pagetrace_pause();
    beta(pool + 16 * MIB, 8 * MIB);
    pagetrace_resume();
}

static DISTINCT void small_blocks(void)
{
    for (size_t i = 0; i < 32 * MIB / 256; i++) {
        *(volatile char *)malloc(248) = 1; /* NOLINT(clang-analyzer-unix.Malloc) */
        if (i % (page / 256) == 0)
            pace(page);
    }
}

static void unpaced(void)
{
    idle_page = NULL;
    alpha(pool, POOL_BYTES);
}

/* Fills the pool while its own supervisor is stopped. */
static void unattended(void)
{
    int supervisor = (int)proc_number("/proc/self/status", "TracerPid:");
    if (supervisor <= 0 || kill(supervisor, SIGSTOP) < 0)
        exit(1);
    unpaced();
    kill(supervisor, SIGCONT);
}

static void await_request(void)
{
    puts("ready");
    fflush(stdout);
    if (getchar() == EOF)
        exit(0);
}

/* Grows by 2 MiB at each request: then in a mapping and in threads that are new. */
static void *grow(void *unused)
{
    await_request();
    beta(pool + 16 * MIB, 2 * MIB);
    await_request();
    threads_bytes = 2 * MIB;
    pool = map_pool(threads_bytes, MAP_PRIVATE);
    threads();
    await_request();
    return unused;
}

static void on_request(void)
{
    pthread_t grower;
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    gamma_(pool, 16 * MIB);
    pthread_create(&grower, NULL, grow, NULL);
    pthread_join(grower, NULL);
}

static const struct {
    const char *name;
    void (*run)(void);
} ways[] = {
    {"runs", runs},
    {"far-runs", far_runs},
    {"interleaved", interleaved},
    {"scattered", scattered},
    {"threads", threads},
    {"far-interleaved", far_interleaved},
    {"again", again},
    {"read-first", read_first},
    {"moved", moved},
    {"copied", copied},
    {"outlived", outlived},
    {"huge", huge},
    {"file", file},
    {"shared", shared},
    {"populated", populated},
    {"paused", paused},
    {"malloc", small_blocks},
    {"on-request", on_request},
    {"unattended", unattended},
    {"unpaced", unpaced},
};

int main(int argc, char **argv)
{
    page = getpagesize();
    number = argc > 2 ? strtoul(argv[2], NULL, 10) : 4;
    idle_page = map_pool(page, MAP_PRIVATE);
    fill(idle_page, page); /* so that no toucher is charged for memset's code */
    pool = map_pool(POOL_BYTES, MAP_PRIVATE);
    for (size_t i = 0; argc > 1 && i < sizeof ways / sizeof *ways; i++) {
        if (strcmp(argv[1], ways[i].name) == 0) {
            ways[i].run();
            return 0;
        }
    }
    return 2;
}
