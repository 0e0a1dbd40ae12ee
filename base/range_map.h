/* Disjoint address ranges in order. Every cost follows the number of ranges, not their size. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* For sorting: -1, 0 or 1. Chain several with ?: to break ties. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* Half-open. */
typedef struct {
    uint64_t start, end;
} Range;

static inline uint64_t range_bytes(Range range)
{
    return range.end > range.start ? range.end - range.start : 0;
}

/* Has no bytes when they do not meet. */
static inline Range range_overlap(Range a, Range b)
{
    return (Range){MAX(a.start, b.start), MIN(a.end, b.end)};
}

#define RANGE_ALL ((Range){0, UINT64_MAX})

/* Pages that are alike in every way that we account. A map that only labels addresses uses
 * `range` and `use_stack` alone. */
typedef struct {
    Range range;
    uint64_t object;    /* identifies the file or shared memory behind it; 0 for none */
    uint64_t offset;    /* of range.start within the object */
    uint32_t map_stack; /* mapped it: owns `mapped` */
    uint32_t use_stack; /* made it usable: owns `committed` and the resident pages */
    uint32_t kind;
    int mover;          /* the thread whose mremap of it is in flight; else 0 */
    uint8_t prot;       /* PROT_READ, PROT_WRITE, PROT_EXEC */
    uint8_t huge_shift; /* log2 of its hugetlb page size; else 0 */
    bool shared;        /* MAP_SHARED */
    bool shmem;         /* no disk backs the object, so its pages count as `anon` */
    bool served;        /* a process supplies its pages, through FUSE */
    bool grows_down;
    bool claimed; /* writable at some time since it was last PROT_NONE: use_stack is settled */
} Mapping;

/* The part of `mapping` inside `range`. */
Mapping mapping_clip(const Mapping *mapping, Range range);

typedef GTree RangeMap;

RangeMap *range_map_create(void);
RangeMap *range_map_copy(RangeMap *map);
void range_map_destroy(RangeMap *map);

/* The lowest entry that overlaps `range`, or NULL. Entries are valid until the map changes. */
const Mapping *range_map_first(RangeMap *map, Range range);
/* The one after `entry`, if it too overlaps `range`. */
const Mapping *range_map_next(RangeMap *map, const Mapping *entry, Range range);
const Mapping *range_map_at(RangeMap *map, uint64_t address);
/* The end of the highest entry; 0 when there is none. */
uint64_t range_map_end(RangeMap *map);

// NOLINTBEGIN(bugprone-macro-parentheses): it declares its first argument
#define range_map_for_each(entry, map, within)                                                     \
    for (const Mapping *entry = range_map_first(map, within); entry;                               \
         (entry) = range_map_next(map, entry, within))
// NOLINTEND(bugprone-macro-parentheses)

/* Replaces whatever was there, and joins equal neighbours. */
void range_map_put(RangeMap *map, const Mapping *mapping);
void range_map_erase(RangeMap *map, Range range);
/* Copies of what lies inside `range`, clipped to it: an array of Mapping. */
GArray *range_map_slice(RangeMap *map, Range range);
