#include "profile/record/block_table.h"

#include "base/hash.h"

#include <glib.h>
#include <string.h>

enum { REGION_BITS = 18, FIRST_BITS = 4, FEW_BLOCKS = 1 << 15 };

typedef struct Shard {
    unsigned users, bits;
    size_t count;
    Block slots[];
} Shard;

static size_t shard_index(uint64_t address)
{
    return hash_to_bits(address >> REGION_BITS, BLOCK_SHARD_BITS);
}

static size_t capacity(const Shard *shard)
{
    return (size_t)1 << shard->bits;
}

static size_t home_of(const Shard *shard, uint64_t address)
{
    return hash_to_bits(hash_mix(0, address), shard->bits);
}

/* Its slot, or the empty one where it would go. */
static Block *find(Shard *shard, uint64_t address)
{
    size_t at = home_of(shard, address);
    while (shard->slots[at].address && shard->slots[at].address != address)
        at = (at + 1) & (capacity(shard) - 1);
    return &shard->slots[at];
}

static void shard_leave(Shard *shard)
{
    if (shard && --shard->users == 0)
        g_free(shard);
}

/* Replaces the shard, which may be NULL, by one of our own. */
static void rebuild(Shard **place, unsigned bits)
{
    Shard *former = *place, *shard = g_malloc(sizeof(Shard) + (sizeof(Block) << bits));
    *shard = (Shard){1, bits, former ? former->count : 0};
    memset(shard->slots, 0, sizeof(Block) << bits);
    for (size_t i = 0; former && i < capacity(former); i++) {
        if (former->slots[i].address)
            *find(shard, former->slots[i].address) = former->slots[i];
    }
    shard_leave(former);
    *place = shard;
}

void block_table_init_copy(BlockTable *table, const BlockTable *original)
{
    *table = *original;
    for (size_t i = 0; i < G_N_ELEMENTS(table->shards); i++) {
        if (table->shards[i])
            table->shards[i]->users++;
    }
}

void block_table_deinit(BlockTable *table)
{
    for (size_t i = 0; i < G_N_ELEMENTS(table->shards); i++)
        shard_leave(table->shards[i]);
}

Block *block_table_find(BlockTable *table, uint64_t address)
{
    Shard **place = &table->shards[shard_index(address)];
    if (!*place)
        return NULL;
    if ((*place)->users > 1)
        rebuild(place, (*place)->bits);
    Block *slot = find(*place, address);
    return slot->address ? slot : NULL;
}

/* While there are few blocks, shards are kept sparse, which spares most collisions. */
static bool is_crowded(const BlockTable *table, const Shard *shard)
{
    return shard->count >= capacity(shard) / 8 * (table->count < FEW_BLOCKS ? 1 : 5);
}

Block *block_table_claim(BlockTable *table, uint64_t address)
{
    Shard **place = &table->shards[shard_index(address)];
    if (!*place)
        rebuild(place, FIRST_BITS);
    else if (is_crowded(table, *place) || (*place)->users > 1)
        rebuild(place, (*place)->bits + is_crowded(table, *place));
    Block *slot = find(*place, address);
    (*place)->count += !slot->address;
    table->count += !slot->address;
    return slot;
}

void block_table_remove(BlockTable *table, const Block *slot)
{
    Shard *shard = table->shards[shard_index(slot->address)];
    Block *slots = shard->slots;
    size_t mask = capacity(shard) - 1, hole = slot - slots;
    /* Later blocks of the run move back, unless that would put them before their home. */
    for (size_t at = (hole + 1) & mask; slots[at].address; at = (at + 1) & mask) {
        if (((at - home_of(shard, slots[at].address)) & mask) >= ((at - hole) & mask)) {
            slots[hole] = slots[at];
            hole = at;
        }
    }
    slots[hole].address = 0;
    shard->count--;
    table->count--;
}

void block_table_prefetch(const BlockTable *table, uint64_t address)
{
    const Shard *shard = table->shards[shard_index(address)];
    if (!shard)
        return;
    const char *slot = (const char *)&shard->slots[home_of(shard, address)];
    __builtin_prefetch(slot, true);
    __builtin_prefetch(slot + 2 * sizeof(Block) - 1, true);
}
