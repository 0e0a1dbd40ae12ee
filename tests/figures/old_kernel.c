/* Preloaded into pagetrace, makes the kernel look like Linux 6.7 to 6.15 on 64 CPUs: PAGEMAP_SCAN
 * takes the huge zero page for an ordinary one, and the resident counters lag by up to 32 MiB. */
#include "tests/fixtures/fixture.h"

#include <stdarg.h>
#include <sys/ioctl.h>

enum { CPUS = 64, HELD_BACK_KIB = 32 * 1024 };
enum { SCAN_ZERO_PAGE = 1 << 5, SCAN_HUGE = 1 << 6 };

typedef struct {
    uint64_t size, flags, start, end, walk_end, regions, region_count, max_pages;
    uint64_t inverted, required, any_of, returned;
} ScanRequest;

typedef struct {
    uint64_t start, end, categories;
} ScanRegion;

long __sysconf(int name); // NOLINT: glibc's own name for it

long sysconf(int name)
{
    return name == _SC_NPROCESSORS_ONLN ? CPUS : __sysconf(name);
}

int ioctl(int fd, unsigned long command, ...)
{
    va_list arguments;
    va_start(arguments, command);
    ScanRequest *request = va_arg(arguments, void *);
    va_end(arguments);
    if (command != _IOWR('f', 16, ScanRequest))
        return (int)syscall(SYS_ioctl, fd, command, request);
    ScanRequest wider = *request;
    wider.inverted &= ~SCAN_ZERO_PAGE;
    wider.required &= ~SCAN_ZERO_PAGE;
    wider.returned |= SCAN_ZERO_PAGE | SCAN_HUGE;
    int count = (int)syscall(SYS_ioctl, fd, command, &wider), kept = 0;
    request->walk_end = wider.walk_end;
    ScanRegion *regions = (ScanRegion *)request->regions;
    for (int i = 0; i < count; i++) {
        if ((regions[i].categories & (SCAN_ZERO_PAGE | SCAN_HUGE)) == SCAN_ZERO_PAGE)
            continue;
        regions[kept] = regions[i];
        regions[kept++].categories &= request->returned;
    }
    return count < 0 ? count : kept;
}

static long lagging_kib(long kib)
{
    return kib - kib % HELD_BACK_KIB;
}

static ssize_t fake_statm(char *text, size_t size)
{
    long pages[7], page_kib = (long)(PAGE / KIB);
    char *at = text;
    for (int i = 0; i < 7; i++)
        pages[i] = strtol(at, &at, 10);
    long file = lagging_kib(pages[2] * page_kib) / page_kib;
    long anon = lagging_kib((pages[1] - pages[2]) * page_kib) / page_kib;
    return snprintf(text, size, "%ld %ld %ld %ld 0 %ld 0\n", pages[0], anon + file, file, pages[3],
                    pages[5]);
}

/* In place: these figures are eight columns wide. */
static void fake_status(char *text)
{
    const char *keys[] = {"RssAnon:\t", "RssFile:\t", "RssShmem:\t", "VmRSS:\t", "VmHWM:\t"};
    long sum = 0;
    for (int i = 0; i < 5; i++) {
        char *at = strstr(text, keys[i]), digits[24];
        if (!at)
            return;
        at += strlen(keys[i]);
        long kib = i == 3 ? sum : lagging_kib(strtol(at, NULL, 10));
        sum += kib;
        snprintf(digits, sizeof digits, "%8ld", kib);
        memcpy(at, digits, 8);
    }
}

ssize_t pread(int fd, void *buffer, size_t size, off_t offset)
{
    ssize_t got = syscall(SYS_pread64, fd, buffer, size, offset);
    char link[32], path[64] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    if (got <= 0 || (size_t)got == size || readlink(link, path, sizeof path - 1) < 0 ||
        !strstr(path, "/stat"))
        return got;
    ((char *)buffer)[got] = '\0';
    if (strstr(path, "/statm"))
        return fake_statm(buffer, size);
    if (strstr(path, "/status"))
        fake_status(buffer);
    return got;
}
