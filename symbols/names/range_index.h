/* Finds which of many address ranges holds an address. Ranges may nest. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    uint64_t start, end;
    uint64_t reach; /* the highest end among this range and those before it */
    const void *value;
} IndexedRange;

/* An array of IndexedRange: add, then sort, then search. */
GArray *range_index_create(void);
void range_index_add(GArray *index, uint64_t start, uint64_t end, const void *value);
void range_index_sort(GArray *index);
/* The range that starts last of those that hold the address, or NULL. Others with the same start
 * come just before it, in the order they were added. */
const IndexedRange *range_index_find(const GArray *index, uint64_t address);
