/* The live blocks of one heap, by address. A program may make tens of millions of calls a second,
 * and GLib's table has no room for the record.
 *
 * Neighbouring addresses share a shard, which is a table with linear probing. So a heap that grows
 * or is freed in order stays in the cache, and a copy shares each shard until one side changes it.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    uint64_t address; /* never 0 */
    uint64_t bytes : 62;
    uint64_t samples : 2; /* how many sampling intervals it stands for; 0: only itself */
    uint32_t slack_bytes; /* usable beyond the request */
    uint32_t owner;
} Block;

enum { BLOCK_SHARD_BITS = 10 };

/* All zeros is an empty table. */
typedef struct {
    struct Shard *shards[1 << BLOCK_SHARD_BITS];
    size_t count;
} BlockTable;

void block_table_init_copy(BlockTable *table, const BlockTable *original);
void block_table_deinit(BlockTable *table);

/* Slots are valid until the table next changes. NULL when there is no such block. */
Block *block_table_find(BlockTable *table, uint64_t address);
/* The slot for that address, which the caller must fill. Its address is 0 if it was empty. */
Block *block_table_claim(BlockTable *table, uint64_t address);
void block_table_remove(BlockTable *table, const Block *slot);
/* A hint that this address comes soon. */
void block_table_prefetch(const BlockTable *table, uint64_t address);
