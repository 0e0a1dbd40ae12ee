#include "base/pair_table.h"

#include "base/hash.h"

_Static_assert(sizeof(void *) == sizeof(uint64_t), "pagetrace itself is a 64-bit program");

unsigned hash_wide_key(const void *key)
{
    return hash_to_bits((uintptr_t)key, 32);
}

void pair_table_init(PairTable *table)
{
    table->pairs = g_array_new(false, true, sizeof(Pair));
    g_array_set_size(table->pairs, 1);
    table->ids = g_hash_table_new(hash_wide_key, NULL);
}

void pair_table_deinit(PairTable *table)
{
    g_array_unref(table->pairs);
    g_hash_table_unref(table->ids);
}

uint32_t pair_table_intern(PairTable *table, uint32_t first, uint32_t second)
{
    void *key = (void *)((uintptr_t)first << 32 | second);
    uint32_t id = GPOINTER_TO_UINT(g_hash_table_lookup(table->ids, key));
    if (id)
        return id;
    id = table->pairs->len;
    Pair pair = {first, second};
    g_array_append_val(table->pairs, pair);
    g_hash_table_insert(table->ids, key, GUINT_TO_POINTER(id));
    return id;
}
