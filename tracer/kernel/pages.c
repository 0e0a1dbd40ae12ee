#include "tracer/kernel/pages.h"

#include "base/units.h"
#include "tracer/kernel/maps.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

const char *const pages_method_names[] = {"scan", "pagemap", "smaps", NULL};

#define PAGEMAP_PRESENT (UINT64_C(1) << 63)
#define PAGEMAP_SWAPPED (UINT64_C(1) << 62)
#define PAGEMAP_FILE (UINT64_C(1) << 61)
#define PAGEMAP_EXCLUSIVE (UINT64_C(1) << 56)

/* PAGEMAP_SCAN's argument and results. */
typedef struct {
    uint64_t size, flags, start, end, walk_end, regions, region_count, max_pages;
    uint64_t inverted, required, any_of, returned;
} ScanRequest;

typedef struct {
    uint64_t start, end, categories;
} ScanRegion;

enum { SCAN_FILE = 1 << 2, SCAN_PRESENT = 1 << 3, SCAN_ZERO_PAGE = 1 << 5, SCAN_HUGE = 1 << 6 };

#define LEAST_HUGE_PAGE_BYTES (2 * MIB)

static void add_run(GArray *runs, Range range, PageType type)
{
    PageRun *last = runs->len ? &g_array_index(runs, PageRun, runs->len - 1) : NULL;
    if (last && last->type == type && last->range.end == range.start &&
        last->bytes == range_bytes(last->range)) {
        last->range.end = range.end;
        last->bytes += range_bytes(range);
        return;
    }
    PageRun run = {range, range_bytes(range), type};
    g_array_append_val(runs, run);
}

/* Appends the pages that have one of the `wanted` bits. Here PAGES_COW includes the zero page. */
static bool read_pagemap(int fd, Range range, uint64_t wanted, GArray *runs)
{
    uint64_t page = getpagesize(), entries[2048];
    while (range_bytes(range)) {
        size_t size = MIN(sizeof entries, range_bytes(range) / page * sizeof entries[0]);
        ssize_t got = pread(fd, entries, size, (off_t)(range.start / page * sizeof entries[0]));
        if (got < (ssize_t)sizeof entries[0])
            return false;
        for (size_t i = 0; i < got / sizeof entries[0]; i++, range.start += page) {
            if (!(entries[i] & wanted))
                continue;
            PageType anon = entries[i] & PAGEMAP_EXCLUSIVE ? PAGES_PRIVATE : PAGES_COW;
            add_run(runs, (Range){range.start, range.start + page},
                    entries[i] & PAGEMAP_FILE ? PAGES_OBJECT : anon);
        }
    }
    return true;
}

/* Until Linux 6.16 a scan takes the huge zero page for an anonymous one. It is never exclusive, and
 * only smaps can tell it from a huge page that is shared by fork. */
static bool may_hold_huge_zero_page(int fd, Range range)
{
    uint64_t page = getpagesize(), entry;
    for (uint64_t at = range.start; at < range.end; at += LEAST_HUGE_PAGE_BYTES) {
        if (pread(fd, &entry, sizeof entry, (off_t)(at / page * sizeof entry)) != sizeof entry ||
            (entry & (PAGEMAP_PRESENT | PAGEMAP_EXCLUSIVE)) == PAGEMAP_PRESENT)
            return true;
    }
    return false;
}

static bool scan_range(int fd, Range range, bool related, GArray *runs)
{
    ScanRegion regions[512];
    ScanRequest request = {.size = sizeof request,
                           .end = range.end,
                           .walk_end = range.start,
                           .regions = (uintptr_t)regions,
                           .region_count = G_N_ELEMENTS(regions),
                           .inverted = SCAN_ZERO_PAGE,
                           .required = SCAN_PRESENT | SCAN_ZERO_PAGE,
                           .returned = SCAN_FILE | SCAN_HUGE};
    uint64_t covered = range.start;
    while (request.walk_end < range.end) {
        request.start = MAX(request.walk_end, covered);
        int count = ioctl(fd, _IOWR('f', 16, ScanRequest), &request);
        if (count < 0)
            return false;
        for (int i = 0; i < count; i++) {
            Range found = {regions[i].start, covered = regions[i].end};
            bool file = regions[i].categories & SCAN_FILE;
            if (!file && regions[i].categories & SCAN_HUGE && may_hold_huge_zero_page(fd, found))
                return false;
            if (file || !related)
                add_run(runs, found, file ? PAGES_OBJECT : PAGES_PRIVATE);
            else if (!read_pagemap(fd, found, PAGEMAP_PRESENT, runs))
                return false;
        }
        if (count < (int)G_N_ELEMENTS(regions) && request.walk_end <= request.start)
            break;
    }
    return true;
}

static bool find_by_scan(ProcFiles *files, bool related, RangeMap *known, uint64_t end,
                         GArray *runs)
{
    int fd = proc_files_fd(files, PROC_PAGEMAP);
    uint64_t next = 0;
    range_map_for_each (entry, known, RANGE_ALL) {
        if (!scan_range(fd, (Range){next, entry->range.start}, related, runs))
            return false;
        add_run(runs, entry->range, PAGES_PRIVATE);
        next = entry->range.end;
    }
    return scan_range(fd, (Range){next, end}, related, runs) && runs->len > 0;
}

static void spread_evenly(const MapsEntry *entry, bool related, GArray *runs)
{
    uint64_t anon = MIN(entry->anon_bytes, entry->resident_bytes);
    PageRun parts[] = {{entry->range, anon, related ? PAGES_COW : PAGES_PRIVATE},
                       {entry->range, entry->resident_bytes - anon, PAGES_OBJECT}};
    g_array_append_vals(runs, parts, G_N_ELEMENTS(parts));
}

/* pagemap shows the zero page like any shared page, so smaps decides how many of those count. */
static bool locate_by_pagemap(int fd, const MapsEntry *entry, bool related, GArray *runs)
{
    g_autoptr(GArray) found = g_array_new(false, false, sizeof(PageRun));
    bool too_sparse = range_bytes(entry->range) > 16 * GIB + 16 * entry->resident_bytes;
    if (too_sparse || !read_pagemap(fd, entry->range, PAGEMAP_PRESENT, found))
        return false;
    uint64_t seen[PAGES_OBJECT + 1] = {0};
    for (unsigned i = 0; i < found->len; i++)
        seen[g_array_index(found, PageRun, i).type] += g_array_index(found, PageRun, i).bytes;
    uint64_t anon = MIN(entry->anon_bytes, entry->resident_bytes);
    uint64_t real[] = {[PAGES_PRIVATE] = seen[PAGES_PRIVATE],
                       [PAGES_COW] = MIN(anon - MIN(anon, seen[PAGES_PRIVATE]), seen[PAGES_COW]),
                       [PAGES_OBJECT] = MIN(entry->resident_bytes - anon, seen[PAGES_OBJECT])};
    for (unsigned i = 0; i < found->len; i++) {
        PageRun run = g_array_index(found, PageRun, i);
        uint64_t bytes = (__uint128_t)run.bytes * real[run.type] / seen[run.type];
        real[run.type] -= bytes;
        seen[run.type] -= run.bytes;
        run.bytes = bytes;
        if (run.type == PAGES_COW && !related)
            run.type = PAGES_PRIVATE;
        g_array_append_val(runs, run);
    }
    return true;
}

static bool find_by_smaps(ProcFiles *files, bool with_pagemap, bool related, GArray *runs)
{
    g_autofree char *text = proc_files_read(files, PROC_SMAPS);
    g_autoptr(GArray) entries = maps_parse(text);
    int pagemap = with_pagemap ? proc_files_fd(files, PROC_PAGEMAP) : -1;
    for (unsigned i = 0; i < entries->len; i++) {
        const MapsEntry *entry = &g_array_index(entries, MapsEntry, i);
        if (entry->resident_bytes && !locate_by_pagemap(pagemap, entry, related, runs))
            spread_evenly(entry, related, runs);
    }
    return entries->len > 0;
}

bool pages_find_resident(ProcFiles *files, PagesMethod first, bool related, RangeMap *known,
                         uint64_t end, GArray *runs)
{
    if (first == PAGES_BY_SCAN && find_by_scan(files, related, known, end, runs))
        return true;
    g_array_set_size(runs, 0);
    return find_by_smaps(files, first != PAGES_BY_SMAPS, related, runs);
}

bool pages_count(ProcFiles *files, Range range, uint64_t *anon_bytes, uint64_t *object_bytes)
{
    g_autoptr(GArray) runs = g_array_new(false, false, sizeof(PageRun));
    if (!read_pagemap(proc_files_fd(files, PROC_PAGEMAP), range, PAGEMAP_PRESENT, runs))
        return false;
    for (unsigned i = 0; i < runs->len; i++) {
        const PageRun *run = &g_array_index(runs, PageRun, i);
        *(run->type == PAGES_OBJECT ? object_bytes : anon_bytes) += run->bytes;
    }
    return true;
}

GArray *pages_find_used(ProcFiles *files, Range range)
{
    uint64_t page = getpagesize();
    Range pages = {range.start / page * page, (range.end + page - 1) / page * page};
    g_autoptr(GArray) runs = g_array_new(false, false, sizeof(PageRun));
    int fd = proc_files_fd(files, PROC_PAGEMAP);
    if (!read_pagemap(fd, pages, PAGEMAP_PRESENT | PAGEMAP_SWAPPED, runs)) {
        g_array_set_size(runs, 0);
        add_run(runs, pages, PAGES_PRIVATE);
    }
    GArray *used = g_array_new(false, false, sizeof(Range));
    for (unsigned i = 0; i < runs->len; i++) {
        Range part = range_overlap(g_array_index(runs, PageRun, i).range, range);
        g_array_append_val(used, part);
    }
    return used;
}
