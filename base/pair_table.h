/* Numbers each distinct pair of integers, densely and in order of first appearance.
 *
 * A call tree is such a table: a stack is the pair (its caller's stack, its innermost frame). */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    uint32_t first, second;
} Pair;

typedef struct {
    GArray *pairs; /* Pair, by id. Id 0 is reserved: it stands for no pair. */
    GHashTable *ids;
} PairTable;

void pair_table_init(PairTable *table);
void pair_table_deinit(PairTable *table);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PairTable, pair_table_deinit)

uint32_t pair_table_intern(PairTable *table, uint32_t first, uint32_t second);

static inline Pair pair_table_get(const PairTable *table, uint32_t id)
{
    return g_array_index(table->pairs, Pair, id);
}

/* A GHashFunc for 64-bit integers kept in the key pointer; GLib's own drop the high half. */
unsigned hash_wide_key(const void *key);
