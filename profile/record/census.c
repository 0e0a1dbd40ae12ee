#include "profile/record/census.h"

#include "base/pair_table.h"

typedef struct {
    uint64_t private_bytes, cow_bytes;
} AnonBytes;

typedef struct {
    uint64_t object;
    Range offsets;
    Pair owner; /* stack and kind */
    bool shmem;
    /* In a tree's census: whose it is, and how much of it that process has in earlier runs too. */
    unsigned scan;
    uint64_t repeated_bytes;
} ObjectRun;

/* What relatives most likely have in common. */
typedef struct {
    uint64_t cow_bytes, file_bytes, shmem_bytes;
} Common;

struct Scan {
    PairTable owners; /* stack and kind */
    GArray *anon;     /* AnonBytes, by owner */
    GArray *objects;  /* ObjectRun */
    AnonBytes total;
    const void *family;
    uint64_t anon_pss_bytes, swap_bytes, hugetlb_bytes;
    uint64_t file_bytes, shmem_bytes;
    uint32_t unplaced_stack; /* owns those two if `objects` does not have them; else 0 */
};

typedef struct {
    Scan *scan;
    const MemoryMap *map;
    const Fallbacks *fallbacks;
    double lazy_fraction; /* of the resident pages in MemoryMap.freed */
} Scanner;

static uint64_t scale(uint64_t bytes, double fraction)
{
    return fraction >= 1 ? bytes : (uint64_t)((double)bytes * fraction);
}

static PageRun run_clip(const PageRun *run, Range range)
{
    PageRun part = {range_overlap(run->range, range), 0, run->type};
    uint64_t size = range_bytes(run->range);
    /* A difference of two running totals, so that the parts add up whatever the rounding. */
    if (size && range_bytes(part.range))
        part.bytes = (__uint128_t)run->bytes * (part.range.end - run->range.start) / size -
                     (__uint128_t)run->bytes * (part.range.start - run->range.start) / size;
    return part;
}

static uint64_t bytes_within(RangeMap *map, const PageRun *run)
{
    uint64_t bytes = 0;
    range_map_for_each (entry, map, run->range)
        bytes += run_clip(run, entry->range).bytes;
    return bytes;
}

static void add_anon(Scan *scan, Pair owner, PageType type, uint64_t bytes)
{
    uint32_t id = pair_table_intern(&scan->owners, owner.first, owner.second);
    g_array_set_size(scan->anon, scan->owners.pairs->len);
    AnonBytes *anon = &g_array_index(scan->anon, AnonBytes, id);
    *(type == PAGES_COW ? &anon->cow_bytes : &anon->private_bytes) += bytes;
    *(type == PAGES_COW ? &scan->total.cow_bytes : &scan->total.private_bytes) += bytes;
}

static void charge(Scanner *scanner, const PageRun *run, const Mapping *mapping, uint32_t stack)
{
    if (!run->bytes)
        return;
    Pair owner = {stack, mapping->kind};
    if (run->type == PAGES_OBJECT) {
        uint64_t offset = mapping->offset + run->range.start - mapping->range.start;
        ObjectRun object = {.object = mapping->object,
                            .offsets = {offset, offset + run->bytes},
                            .owner = owner,
                            .shmem = mapping->shmem};
        *(mapping->shmem ? &scanner->scan->shmem_bytes : &scanner->scan->file_bytes) += run->bytes;
        g_array_append_val(scanner->scan->objects, object);
        return;
    }
    uint64_t freed = 0;
    if (scanner->lazy_fraction > 0)
        freed = scale(bytes_within(scanner->map->freed, run), scanner->lazy_fraction);
    if (freed)
        add_anon(scanner->scan, (Pair){stack, KIND_ID_FREED}, run->type, freed);
    add_anon(scanner->scan, owner, run->type, run->bytes - freed);
}

static void charge_mapping(Scanner *scanner, const PageRun *run, const Mapping *mapping)
{
    const Fallbacks *fallbacks = scanner->fallbacks;
    Range rest = run->range;
    while (range_bytes(rest)) {
        const Mapping *label = range_map_first(scanner->map->touched, rest);
        bool labelled = label && label->range.start <= rest.start;
        uint64_t end = labelled ? label->range.end : label ? label->range.start : rest.end;
        uint32_t stack = labelled ? label->use_stack : mapping->use_stack;
        if (!labelled && fallbacks->unsampled)
            stack = fallbacks->unsampled(fallbacks->context, stack);
        PageRun part = run_clip(run, (Range){rest.start, end});
        charge(scanner, &part, mapping, stack);
        rest.start = end;
    }
}

static void charge_unknown(Scanner *scanner, const PageRun *run, Range range)
{
    PageRun part = run_clip(run, range);
    if (scanner->fallbacks->unobserved)
        charge_mapping(scanner, &part, &(Mapping){.use_stack = scanner->fallbacks->unobserved});
}

static void charge_run(Scanner *scanner, const PageRun *run)
{
    uint64_t next = run->range.start;
    range_map_for_each (mapping, scanner->map->mappings, run->range) {
        charge_unknown(scanner, run, (Range){next, mapping->range.start});
        next = mapping->range.end;
        PageRun part = run_clip(run, mapping->range);
        if (!mapping->huge_shift)
            charge_mapping(scanner, &part, mapping);
    }
    charge_unknown(scanner, run, (Range){next, run->range.end});
}

Scan *scan_create(const MemoryMap *map, const ResidentPages *pages, const Fallbacks *fallbacks)
{
    Scan *scan = g_new0(Scan, 1);
    pair_table_init(&scan->owners);
    scan->anon = g_array_new(false, true, sizeof(AnonBytes));
    scan->objects = g_array_new(false, false, sizeof(ObjectRun));
    scan->anon_pss_bytes = pages->anon_pss_bytes;
    scan->family = pages->family;
    scan->file_bytes = pages->unplaced_file_bytes;
    scan->shmem_bytes = pages->unplaced_shmem_bytes;
    scan->unplaced_stack = pages->is_bare ? fallbacks->unobserved : 0;
    scan->swap_bytes = pages->swap_bytes;
    scan->hugetlb_bytes = pages->hugetlb_bytes;

    const GArray *runs = pages->runs;
    Scanner scanner = {scan, map, fallbacks, 0};
    uint64_t candidates = 0;
    for (unsigned i = 0; pages->lazy_free_bytes && i < runs->len; i++)
        candidates += bytes_within(map->freed, &g_array_index(runs, PageRun, i));
    if (candidates)
        scanner.lazy_fraction = (double)pages->lazy_free_bytes / (double)candidates;
    for (unsigned i = 0; i < runs->len; i++)
        charge_run(&scanner, &g_array_index(runs, PageRun, i));
    return scan;
}

void scan_destroy(Scan *scan)
{
    pair_table_deinit(&scan->owners);
    g_array_unref(scan->anon);
    g_array_unref(scan->objects);
    g_free(scan);
}

uint64_t scan_private_bytes(const Scan *scan)
{
    return scan->total.private_bytes;
}

uint64_t scan_shmem_bytes(const Scan *scan)
{
    return scan->shmem_bytes;
}

typedef struct {
    Census *census;
    const Accounting *accounting;
    PairTable owners;
} Counter;

static void counter_init(Counter *counter, Census *census, const Accounting *accounting)
{
    *census = (Census){0};
    *counter = (Counter){.census = census, .accounting = accounting};
    pair_table_init(&counter->owners);
    for_each_measured (metric)
        census->trees[metric] = tree_create();
}

static void count(Counter *counter, Pair owner, uint64_t bytes, bool anon)
{
    Census *census = counter->census;
    bool ignored = accounting_ignores(counter->accounting, owner.first);
    uint32_t id = pair_table_intern(&counter->owners, owner.first, owner.second);
    for (Metric metric = METRIC_RESIDENT; metric <= (anon ? METRIC_ANON : METRIC_RESIDENT);
         metric++) {
        if (accounting_owns(counter->accounting, owner.second)) {
            census->own_bytes[metric] += bytes;
            continue;
        }
        (ignored ? census->ignored_bytes : census->bytes)[metric] += bytes;
        if (ignored)
            continue;
        g_array_set_size(census->trees[metric], counter->owners.pairs->len);
        Share *share = &g_array_index(census->trees[metric], Share, id);
        *share = (Share){owner.first, owner.second, share->bytes + bytes, 0};
    }
}

static void counter_deinit(Counter *counter)
{
    for_each_measured (metric) {
        GArray *tree = counter->census->trees[metric];
        for (unsigned i = tree->len; i-- > 0;) {
            if (!g_array_index(tree, Share, i).bytes)
                g_array_remove_index_fast(tree, i);
        }
    }
    pair_table_deinit(&counter->owners);
}

static void count_anon(Counter *counter, const Scan *scan, double cow_fraction)
{
    for (unsigned id = 1; id < scan->anon->len; id++) {
        AnonBytes anon = g_array_index(scan->anon, AnonBytes, id);
        count(counter, pair_table_get(&scan->owners, id),
              anon.private_bytes + scale(anon.cow_bytes, cow_fraction), true);
    }
    counter->census->swap_bytes += scan->swap_bytes;
    counter->census->hugetlb_bytes += scan->hugetlb_bytes;
}

/* Raises `counted` to `bytes`, and returns by how much. */
static uint64_t take_excess(uint64_t *counted, uint64_t bytes)
{
    uint64_t excess = bytes - MIN(bytes, *counted);
    *counted += excess;
    return excess;
}

static void count_unplaced(Counter *counter, const Scan *scan, Common *counted)
{
    uint64_t file = take_excess(&counted->file_bytes, scan->file_bytes);
    uint64_t shmem = take_excess(&counted->shmem_bytes, scan->shmem_bytes);
    if (!scan->unplaced_stack)
        return;
    count(counter, (Pair){scan->unplaced_stack, KIND_ID_UNKNOWN}, file, false);
    count(counter, (Pair){scan->unplaced_stack, KIND_ID_UNKNOWN}, shmem, true);
}

void census_of_process(Census *census, const Accounting *accounting, const Scan *scan)
{
    Counter counter;
    counter_init(&counter, census, accounting);
    count_anon(&counter, scan, 1);
    count_unplaced(&counter, scan, &(Common){0});
    for (unsigned i = 0; i < scan->objects->len; i++) {
        const ObjectRun *run = &g_array_index(scan->objects, ObjectRun, i);
        count(&counter, run->owner, range_bytes(run->offsets), run->shmem);
    }
    counter_deinit(&counter);
}

/* Maps each family in which some member's fair share is unknown to an empty Common. */
static GHashTable *find_opaque_families(const GPtrArray *scans)
{
    GHashTable *families = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    for (unsigned i = 0; i < scans->len; i++) {
        const Scan *scan = scans->pdata[i];
        if (scan->family && !scan->anon_pss_bytes)
            g_hash_table_insert(families, (void *)scan->family, g_new0(Common, 1));
    }
    return families;
}

/* With `counted`, a family is taken to share as much as the member that may share the most. */
static double cow_fraction(const Scan *scan, Common *counted)
{
    if (!scan->total.cow_bytes || (!counted && !scan->anon_pss_bytes))
        return 1;
    uint64_t share =
        counted ? take_excess(&counted->cow_bytes, scan->total.cow_bytes)
                : scan->anon_pss_bytes - MIN(scan->anon_pss_bytes, scan->total.private_bytes);
    return (double)share / (double)scan->total.cow_bytes;
}

static int compare_object_runs(const void *a, const void *b)
{
    const ObjectRun *left = a, *right = b;
    return COMPARE(left->object, right->object)
               ?: COMPARE(left->offsets.start, right->offsets.start);
}

/* One process's runs of one object, so far. */
typedef struct {
    uint64_t end, repeated_bytes;
} Views;

/* Moves `end` past `offsets`, and returns how much of them lay beyond it. */
static uint64_t advance(uint64_t *end, Range offsets)
{
    uint64_t bytes = range_bytes((Range){MAX(offsets.start, *end), offsets.end});
    *end = MAX(*end, offsets.end);
    return bytes;
}

/* VmRSS counts a page once for each mapping, so the process that repeats the most keeps its
 * repeats: company never makes its figure smaller. `views`, by scan, is zero before and after. */
static void count_object(Counter *counter, ObjectRun *runs, unsigned length, Views *views)
{
    unsigned most = runs[0].scan;
    for (ObjectRun *run = runs; run < runs + length; run++) {
        Views *own = &views[run->scan];
        run->repeated_bytes = range_bytes(run->offsets) - advance(&own->end, run->offsets);
        own->repeated_bytes += run->repeated_bytes;
        if (own->repeated_bytes > views[most].repeated_bytes)
            most = run->scan;
    }
    uint64_t end = 0;
    for (const ObjectRun *run = runs; run < runs + length; run++) {
        uint64_t bytes =
            advance(&end, run->offsets) + (run->scan == most ? run->repeated_bytes : 0);
        if (bytes)
            count(counter, run->owner, bytes, run->shmem);
        views[run->scan] = (Views){0};
    }
}

static void count_objects(Counter *counter, const GPtrArray *scans)
{
    g_autoptr(GArray) all = g_array_new(false, false, sizeof(ObjectRun));
    for (unsigned i = 0; i < scans->len; i++) {
        const GArray *objects = ((const Scan *)scans->pdata[i])->objects;
        g_array_append_vals(all, objects->data, objects->len);
        for (unsigned at = all->len - objects->len; at < all->len; at++)
            g_array_index(all, ObjectRun, at).scan = i;
    }
    g_array_sort(all, compare_object_runs);
    g_autofree Views *views = g_new0(Views, scans->len);
    for (unsigned first = 0, length; first < all->len; first += length) {
        ObjectRun *runs = &g_array_index(all, ObjectRun, first);
        length = 1;
        while (runs->object && first + length < all->len && runs[length].object == runs->object)
            length++;
        count_object(counter, runs, length, views);
    }
}

void census_of_tree(Census *census, const Accounting *accounting, const GPtrArray *scans)
{
    Counter counter;
    counter_init(&counter, census, accounting);
    g_autoptr(GHashTable) opaque = find_opaque_families(scans);
    for (int placed = 1; placed >= 0; placed--) { /* those that know their owners go first */
        for (unsigned i = 0; i < scans->len; i++) {
            const Scan *scan = scans->pdata[i];
            if (placed != !scan->unplaced_stack)
                continue;
            Common *counted = g_hash_table_lookup(opaque, scan->family);
            count_anon(&counter, scan, cow_fraction(scan, counted));
            count_unplaced(&counter, scan, counted ?: &(Common){0});
        }
    }
    count_objects(&counter, scans);
    counter_deinit(&counter);
}
