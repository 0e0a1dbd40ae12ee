#include "base/range_map.h"

typedef struct {
    Mapping mapping; /* first: a Mapping in a map is its Entry */
    GTreeNode *node;
} Entry;

/* Keys point at range.end, so an upper bound finds the first entry that ends after an address. */
static int compare_ends(const void *a, const void *b, void *data G_GNUC_UNUSED)
{
    uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;
    return (left > right) - (left < right);
}

Mapping mapping_clip(const Mapping *mapping, Range range)
{
    Mapping part = *mapping;
    part.range = range_overlap(mapping->range, range);
    if (part.object)
        part.offset += part.range.start - mapping->range.start;
    return part;
}

static bool mapping_continues(const Mapping *low, const Mapping *high)
{
    return low->range.end == high->range.start && low->object == high->object &&
           (!low->object || low->offset + range_bytes(low->range) == high->offset) &&
           low->map_stack == high->map_stack && low->use_stack == high->use_stack &&
           low->kind == high->kind && low->mover == high->mover && low->prot == high->prot &&
           low->huge_shift == high->huge_shift && low->shared == high->shared &&
           low->grows_down == high->grows_down && low->claimed == high->claimed;
}

RangeMap *range_map_create(void)
{
    return g_tree_new_full(compare_ends, NULL, NULL, g_free);
}

void range_map_destroy(RangeMap *map)
{
    g_tree_unref(map);
}

static void insert(RangeMap *map, const Mapping *mapping)
{
    Entry *entry = g_new(Entry, 1);
    entry->mapping = *mapping;
    entry->node = g_tree_insert_node(map, &entry->mapping.range.end, entry);
}

RangeMap *range_map_copy(RangeMap *map)
{
    RangeMap *copy = range_map_create();
    range_map_for_each (entry, map, RANGE_ALL)
        insert(copy, entry);
    return copy;
}

static Mapping *if_inside(GTreeNode *node, Range range)
{
    Mapping *mapping = node ? g_tree_node_value(node) : NULL;
    return mapping && range_bytes(range_overlap(mapping->range, range)) ? mapping : NULL;
}

static Mapping *find(RangeMap *map, Range range)
{
    return if_inside(g_tree_upper_bound(map, &range.start), range);
}

const Mapping *range_map_first(RangeMap *map, Range range)
{
    return find(map, range);
}

const Mapping *range_map_next(RangeMap *map G_GNUC_UNUSED, const Mapping *entry, Range range)
{
    return if_inside(g_tree_node_next(((const Entry *)entry)->node), range);
}

const Mapping *range_map_at(RangeMap *map, uint64_t address)
{
    return find(map, (Range){address, address + 1});
}

uint64_t range_map_end(RangeMap *map)
{
    GTreeNode *last = g_tree_node_last(map);
    return last ? *(const uint64_t *)g_tree_node_key(last) : 0;
}

/* Shrinking an entry in place keeps the order of the keys. */
void range_map_erase(RangeMap *map, Range range)
{
    Mapping *entry;
    while ((entry = find(map, range))) {
        Mapping below = mapping_clip(entry, (Range){0, range.start});
        Mapping above = mapping_clip(entry, (Range){range.end, UINT64_MAX});
        if (range_bytes(above.range)) {
            *entry = above;
            if (range_bytes(below.range))
                insert(map, &below);
        } else if (range_bytes(below.range)) {
            *entry = below;
        } else {
            g_tree_remove(map, &entry->range.end);
        }
    }
}

void range_map_put(RangeMap *map, const Mapping *mapping)
{
    Mapping joined = *mapping;
    if (!range_bytes(joined.range))
        return;
    const Mapping *below = range_map_at(map, joined.range.start - 1);
    if (below) {
        Mapping part = mapping_clip(below, (Range){0, joined.range.start});
        if (mapping_continues(&part, &joined)) {
            joined.range.start = part.range.start;
            joined.offset = part.offset;
        }
    }
    const Mapping *above = range_map_at(map, joined.range.end);
    if (above) {
        Mapping part = mapping_clip(above, (Range){joined.range.end, UINT64_MAX});
        if (mapping_continues(&joined, &part))
            joined.range.end = part.range.end;
    }
    range_map_erase(map, joined.range);
    insert(map, &joined);
}

GArray *range_map_slice(RangeMap *map, Range range)
{
    GArray *parts = g_array_new(false, false, sizeof(Mapping));
    range_map_for_each (entry, map, range) {
        Mapping part = mapping_clip(entry, range);
        g_array_append_val(parts, part);
    }
    return parts;
}
