/* Besides `range` and `use_stack`, a label uses `shared`: it dates from before a fork; and
 * `claimed`: it is more than a guess at how far a large folio reached. */
#include "profile/record/labels.h"

#include "base/units.h"

#define FAULT_AROUND_BYTES (64 * KIB)
#define FOLIO_BYTES_MAX (2 * MIB)

/* Puts `label`, but for the parts under one that `stays`. */
static void put_around(MemoryMap *map, Mapping label, bool (*stays)(const Mapping *))
{
    for (Range rest = label.range; range_bytes(rest);) {
        const Mapping *old = range_map_first(map->touched, rest);
        while (old && !stays(old))
            old = range_map_next(map->touched, old, rest);
        Range kept = old ? old->range : (Range){rest.end, rest.end};
        label.range = (Range){rest.start, kept.start};
        range_map_put(map->touched, &label);
        rest.start = kept.end;
    }
}

static bool is_any(const Mapping *label G_GNUC_UNUSED)
{
    return true;
}

static bool is_claimed(const Mapping *label)
{
    return label->claimed;
}

static bool is_from_before_fork(const Mapping *label)
{
    return label->shared;
}

static Range widen(Range range, uint64_t bytes, const Mapping *mapping)
{
    uint64_t last = MAX((range.end - 1) & -bytes, mapping->range.start);
    return range_overlap((Range){range.start & -bytes, last + bytes}, mapping->range);
}

/* With a page of a file, the kernel maps the cached ones around it, and the rest of their folios. A
 * folio is aligned in the file, which need not be so in memory, and its size is not told. */
static void add_fault_around(MemoryMap *map, Mapping label, const Mapping *mapping)
{
    Range near = label.range = widen(label.range, FAULT_AROUND_BYTES, mapping);
    put_around(map, label, is_claimed);
    uint64_t into_folio = mapping_clip(mapping, near).offset % FOLIO_BYTES_MAX;
    uint64_t start = near.start - MIN(into_folio, near.start);
    uint64_t bytes = (near.end - start + FOLIO_BYTES_MAX - 1) & -FOLIO_BYTES_MAX;
    label.range = range_overlap((Range){start, start + bytes}, mapping->range);
    label.claimed = false;
    put_around(map, label, is_any);
}

static int compare_sizes(const void *a, const void *b)
{
    uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;
    return COMPARE(left, right);
}

static Range span_of_pair(const Mapping *pair)
{
    return (Range){pair[0].range.start, pair[1].range.end};
}

static uint64_t median_span(const GArray *labels)
{
    g_autoptr(GArray) spans = g_array_new(false, false, sizeof(uint64_t));
    for (unsigned i = 0; i + 1 < labels->len; i += 2) {
        uint64_t bytes = range_bytes(span_of_pair(&g_array_index(labels, Mapping, i)));
        g_array_append_val(spans, bytes);
    }
    g_array_sort(spans, compare_sizes);
    return g_array_index(spans, uint64_t, spans->len / 2);
}

static int64_t *credit_of(GHashTable *credits, uint32_t stack)
{
    int64_t *credit = g_hash_table_lookup(credits, GUINT_TO_POINTER(stack));
    if (!credit)
        g_hash_table_insert(credits, GUINT_TO_POINTER(stack), credit = g_new0(int64_t, 1));
    return credit;
}

/* The pair goes to the stack that has lost more bytes in merges so far, this one included. */
static void merge_pair(MemoryMap *map, const Mapping *pair, GHashTable *credits)
{
    int64_t *credit[2], total = 0;
    for (int i = 0; i < 2; i++) {
        credit[i] = credit_of(credits, pair[i].use_stack);
        *credit[i] += (int64_t)range_bytes(pair[i].range);
        total += (int64_t)range_bytes(pair[i].range);
    }
    int winner = *credit[1] > *credit[0];
    *credit[winner] -= total;
    Mapping merged = pair[winner];
    merged.range = span_of_pair(pair);
    range_map_put(map->touched, &merged);
}

/* Takes away at least a quarter of the labels, where they are finest. */
static void coarsen(MemoryMap *map)
{
    g_autoptr(GArray) labels = range_map_slice(map->touched, RANGE_ALL);
    g_autoptr(GHashTable) credits = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    uint64_t widest = median_span(labels);
    for (unsigned i = 0; i + 1 < labels->len; i += 2) {
        const Mapping *pair = &g_array_index(labels, Mapping, i);
        if (range_bytes(span_of_pair(pair)) <= widest)
            merge_pair(map, pair, credits);
    }
}

void labels_put(MemoryMap *map, Range range, uint32_t stack)
{
    range_map_put(map->touched, &(Mapping){.range = range, .use_stack = stack, .claimed = true});
}

void labels_add(MemoryMap *map, Range range, uint32_t stack, bool may_copy)
{
    Mapping label = {.range = range, .use_stack = stack, .claimed = true};
    if (may_copy)
        labels_put(map, range, stack);
    else
        put_around(map, label, is_from_before_fork);
    const Mapping *mapping = range_map_at(map->mappings, range.start);
    if (mapping && mapping->object)
        add_fault_around(map, label, mapping);
    if (g_tree_nnodes(map->touched) > LABELS_MAX)
        coarsen(map);
}

/* These two change entries in place, which is safe since their ranges stay. */
void labels_note_fork(MemoryMap *map)
{
    range_map_for_each (label, map->touched, RANGE_ALL)
        ((Mapping *)label)->shared = label->claimed;
}

void labels_rename(MemoryMap *map, uint32_t (*rename)(void *context, uint32_t stack), void *context)
{
    range_map_for_each (label, map->touched, RANGE_ALL)
        ((Mapping *)label)->use_stack = rename(context, label->use_stack);
}
