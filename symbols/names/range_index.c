#include "symbols/names/range_index.h"

#define DIGIT_BITS 8
#define DIGITS (1U << DIGIT_BITS)

GArray *range_index_create(void)
{
    return g_array_new(false, false, sizeof(IndexedRange));
}

void range_index_add(GArray *index, uint64_t start, uint64_t end, const void *value)
{
    IndexedRange range = {.start = start, .end = end, .value = value};
    if (start < end)
        g_array_append_val(index, range);
}

static void distribute(const IndexedRange *from, IndexedRange *to, unsigned count, unsigned shift)
{
    unsigned places[DIGITS + 1] = {0};
    for (unsigned i = 0; i < count; i++)
        places[(from[i].start >> shift) % DIGITS + 1]++;
    for (unsigned digit = 1; digit < DIGITS; digit++)
        places[digit] += places[digit - 1];
    for (unsigned i = 0; i < count; i++)
        to[places[(from[i].start >> shift) % DIGITS]++] = from[i];
}

/* A radix sort: comparison sorts take tens of milliseconds over a large program's symbols. */
static void sort_by_start(IndexedRange *ranges, unsigned count)
{
    uint64_t varying = 0;
    for (unsigned i = 0; i < count; i++)
        varying |= ranges[i].start ^ ranges[0].start;
    g_autofree IndexedRange *spare = g_new(IndexedRange, count);
    for (unsigned shift = 0; shift < 64 && varying >> shift; shift += 2 * DIGIT_BITS) {
        distribute(ranges, spare, count, shift);
        distribute(spare, ranges, count, shift + DIGIT_BITS);
    }
}

void range_index_sort(GArray *index)
{
    sort_by_start((IndexedRange *)index->data, index->len);
    uint64_t reach = 0;
    for (unsigned i = 0; i < index->len; i++) {
        IndexedRange *range = &g_array_index(index, IndexedRange, i);
        range->reach = reach = MAX(reach, range->end);
    }
}

const IndexedRange *range_index_find(const GArray *index, uint64_t address)
{
    const IndexedRange *ranges = (const IndexedRange *)index->data;
    unsigned low = 0, high = index->len;
    while (low < high) {
        unsigned middle = low + (high - low) / 2;
        if (ranges[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    for (; low && ranges[low - 1].reach > address; low--)
        if (ranges[low - 1].end > address)
            return &ranges[low - 1];
    return NULL;
}
