#include "tracer/kernel/guard.h"

#include "base/units.h"

#include <unistd.h>

#define PAGEMAP_SWAPPED (UINT64_C(1) << 62)
#define PAGEMAP_GUARD (UINT64_C(1) << 58)

/* Looking through address space takes time even where it is empty. */
#define REACH_BYTES (4 * GIB)

enum { WINDOW_PAGES = 512 };

/* Entries of pagemap from page number `first` on. */
typedef struct {
    ProcFiles *files;
    bool is_loaded;
    uint64_t first, entries[WINDOW_PAGES];
} Window;

static uint64_t entry_at(Window *window, uint64_t address)
{
    uint64_t page = address / getpagesize(), first = page - page % WINDOW_PAGES;
    if (!window->is_loaded || window->first != first) {
        *window = (Window){.files = window->files, .is_loaded = true, .first = first};
        if (pread(proc_files_fd(window->files, PROC_PAGEMAP), window->entries,
                  sizeof window->entries, (off_t)(first * sizeof window->entries[0])) < 0)
            return 0;
    }
    return window->entries[page - first];
}

/* Before Linux 6.15 a guard has no bit of its own: it is a swapped page that cannot be read. */
static bool is_guard(Window *window, uint64_t address)
{
    uint64_t entry = entry_at(window, address);
    char byte;
    return entry & PAGEMAP_GUARD ||
           (entry & PAGEMAP_SWAPPED &&
            !proc_read_memory(window->files, window->files->tid, address, &byte, 1));
}

bool guard_is_at(ProcFiles *files, uint64_t address)
{
    return is_guard(&(Window){.files = files}, address);
}

Range guard_skip(ProcFiles *files, Range range)
{
    Window window = {.files = files};
    uint64_t page = getpagesize();
    while (range_bytes(range) > page && is_guard(&window, range.start))
        range.start += page - range.start % page;
    return range;
}

Range guard_free_around(ProcFiles *files, Range range, uint64_t address)
{
    Window window = {.files = files};
    uint64_t page = getpagesize(), here = address - address % page;
    for (uint64_t at = here; at > range.start && here - at < REACH_BYTES; at -= page) {
        if (is_guard(&window, at - page))
            range.start = at;
    }
    for (uint64_t at = here + page; at < range.end && at - here < REACH_BYTES; at += page) {
        if (is_guard(&window, at))
            range.end = at;
    }
    return range;
}
