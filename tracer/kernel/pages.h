/* Asks the kernel which pages are resident, by the best means that it has. */
#pragma once

#include "tracer/kernel/proc.h"

typedef enum {
    PAGES_BY_SCAN,    /* the PAGEMAP_SCAN ioctl, since Linux 6.7 */
    PAGES_BY_PAGEMAP, /* smaps for the amounts, and pagemap for where they lie */
    PAGES_BY_SMAPS,   /* the amounts alone, spread evenly over each mapping */
} PagesMethod;
extern const char *const pages_method_names[];

/* Appends the resident pages of the whole address space to `runs` (PageRun), in order. Pages that
 * were only read, and so are the kernel's zero page, are left out. It tries `first`, then the
 * methods after it. `related`: it may share anonymous pages by fork. `known` runs
 * are taken on trust where that saves time. No mapping lies above `end`. */
bool pages_find_resident(ProcFiles *files, PagesMethod first, bool related, RangeMap *known,
                         uint64_t end, GArray *runs);

/* Adds what is present in `range`, zero pages included, to the two sums. */
bool pages_count(ProcFiles *files, Range range, uint64_t *anon_bytes, uint64_t *object_bytes);

/* The parts of `range` that may hold data, being resident or swapped: an array of Range. */
GArray *pages_find_used(ProcFiles *files, Range range);
