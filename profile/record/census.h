/* Turns lists of resident pages into trees, counting once what several processes share. */
#pragma once

#include "profile/record/memory_map.h"

/* What the kernel said about one address space at one moment. */
typedef struct {
    GArray *runs;             /* PageRun */
    const void *family;       /* the same for all that may share pages by fork; else NULL */
    uint64_t anon_pss_bytes;  /* its fair share of the anonymous pages; 0 if unknown */
    uint64_t lazy_free_bytes; /* how much of MemoryMap.freed was not used again */
    uint64_t swap_bytes, hugetlb_bytes;
    bool is_bare; /* only totals are known, and these two are in no run: */
    uint64_t unplaced_file_bytes, unplaced_shmem_bytes;
} ResidentPages;

/* The stacks to charge where the model has none. */
typedef struct {
    uint32_t unobserved; /* 0 leaves such pages out */
    /* With --touch, gives the stack for pages that no sample covers, from that of their mapping.
     * Otherwise NULL. */
    uint32_t (*unsampled)(void *context, uint32_t stack);
    void *context;
} Fallbacks;

/* Resident pages with their owners. It stays valid when the space changes. */
typedef struct Scan Scan;

Scan *scan_create(const MemoryMap *map, const ResidentPages *pages, const Fallbacks *fallbacks);
void scan_destroy(Scan *scan);
/* The anonymous bytes that would be freed if this address space alone went away. */
uint64_t scan_private_bytes(const Scan *scan);
uint64_t scan_shmem_bytes(const Scan *scan);

/* One process's own pages, as its VmRSS counts them. */
void census_of_process(Census *census, const Accounting *accounting, const Scan *scan);
/* The pages of all `scans` (Scan *) together. A shared page goes to one of its users, and
 * counts as often as it does for that one alone. */
void census_of_tree(Census *census, const Accounting *accounting, const GPtrArray *scans);
