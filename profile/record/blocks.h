/* The heap of one address space: which stack allocated each live block. It keeps the ledger's
 * `heap` metric in step.
 *
 * A forked child inherits its parent's blocks. They count in the child's own ledger, but in the
 * whole tree's only once: for the parent, and when that is gone, for one of its children. */
#pragma once

#include "profile/record/block_table.h"
#include "profile/record/ledger.h"

typedef struct {
    uint64_t admin_bytes; /* overhead for each of malloc's blocks */
    uint64_t sample_bytes;
} BlockRules;

typedef struct Blocks Blocks;

Blocks *blocks_create(Ledger *ledger, BlockRules rules);
Blocks *blocks_fork(Blocks *parent, Ledger *ledger);
/* Takes its blocks out of the ledger, without counting releases. */
void blocks_destroy(Blocks *blocks);

/* A new number for Block.owner. A custom allocator's blocks have no overhead. */
uint32_t blocks_add_owner(Blocks *blocks, uint32_t stack, uint32_t kind, bool is_custom);

/* A block that is still at that address was freed unseen, and is released first. */
void blocks_allocate(Blocks *blocks, const Block *block);
/* An unknown address is ignored. */
void blocks_free(Blocks *blocks, uint64_t address);

/* A resize takes two steps. The first frees the address for reuse, while the block still counts;
 * the second, which may be repeated, releases it, unless the resize has failed. */
Block blocks_begin_resize(Blocks *blocks, uint64_t address);
void blocks_end_resize(Blocks *blocks, Block *block, bool failed);

void blocks_prefetch(const Blocks *blocks, uint64_t address);

/* Peaks are noted only when the heap is about to fall. Call this before anything else changes or
 * reads the ledgers. */
void blocks_settle(Blocks *blocks);
