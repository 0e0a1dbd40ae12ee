/* The model of one address space: which stack mapped and committed each page.
 *
 * Each function is one system call's effect. It keeps the ledger in step, counts the call and
 * settles the ledger. Ranges are page aligned. */
#pragma once

#include "profile/record/ledger.h"

/* Kinds that every recording has, by index. */
enum {
    KIND_ID_UNKNOWN,
    KIND_ID_BRK,
    KIND_ID_ANONYMOUS,
    KIND_ID_STACK,
    KIND_ID_RESERVED,
    KIND_ID_FREED,
};

typedef struct {
    Ledger *ledger;
    RangeMap *mappings;
    RangeMap *freed;   /* given MADV_FREE; the pages may have been used again since */
    RangeMap *touched; /* use_stack first touched these pages (--touch) */
    RangeMap
        *known_resident; /* long runs known to be resident, which a scan need not visit again */
    uint64_t bytes[METRIC_COUNT];       /* mapped and committed, ignored stacks included */
    uint64_t unexplained[METRIC_COUNT]; /* see memory_map_set_unexplained */
    uint64_t shmem_bytes;               /* mapped */
} MemoryMap;

MemoryMap *memory_map_create(Ledger *ledger);
MemoryMap *memory_map_fork(const MemoryMap *parent, Ledger *ledger);
/* Takes its memory out of the ledger, without counting releases. */
void memory_map_destroy(MemoryMap *map);

/* `mapping` needs no use_stack or `claimed`. It replaces what it overlaps. */
void memory_map_map(MemoryMap *map, const Mapping *mapping);
void memory_map_unmap(MemoryMap *map, Range range);
/* `stack` becomes the owner of the pages that this makes usable. */
void memory_map_protect(MemoryMap *map, Range range, uint8_t prot, uint32_t stack);
/* Whether that would commit pages, and whether it would need the stack. */
bool memory_map_protect_commits(const MemoryMap *map, Range range, uint8_t prot, bool *needs_stack);
/* The pages are gone, and the mapping stays. */
void memory_map_discard(MemoryMap *map, Range range);
void memory_map_free_lazily(MemoryMap *map, Range range);
/* Gives anonymous memory another kind. */
void memory_map_set_kind(MemoryMap *map, Range range, uint32_t kind);

/* While an mremap is in flight, another thread may be handed the addresses that it leaves, and
 * report that first. So it takes two steps, and the second removes only what is still its own. */
typedef struct {
    int thread;
    Range source;
    GArray *parts; /* Mapping */
} Remap;

void memory_map_begin_remap(MemoryMap *map, Remap *remap, int thread, Range source);
/* An empty `target` means that the call failed. If it grew or was duplicated, `stack` owns all of
 * it, as realloc's caller owns the whole block. */
void memory_map_end_remap(MemoryMap *map, Remap *remap, Range target, bool keep_source,
                          uint32_t stack);

/* Makes the model equal to `actual`, the kernel's mappings in order, keeping the owners that it
 * knows. While calls are in flight, `busy` has the ranges that they name, and it takes over only
 * what no call announces: stack growth, and the commits that the filter lets pass. Otherwise `busy`
 * is NULL. */
void memory_map_reconcile(MemoryMap *map, const GArray *actual, RangeMap *busy);
/* Charges what the kernel counts beyond the model to `stack`, until the next such call. */
void memory_map_set_unexplained(MemoryMap *map, Metric metric, uint64_t bytes, uint32_t stack);

/* How much of `range` is mapped. */
uint64_t memory_map_mapped_within(const MemoryMap *map, Range range);
/* The kind that reports show, which tells reservations apart. */
uint32_t mapping_shown_kind(const Mapping *mapping);
