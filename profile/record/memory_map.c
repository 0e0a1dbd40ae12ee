#include "profile/record/memory_map.h"

#include <sys/mman.h>

/* One call's releases or acquisitions in one metric. Adjacent parts of one account count once. */
typedef struct {
    Account *account;
    uint64_t bytes;
} Batch;

typedef struct {
    MemoryMap *map;
    bool is_first; /* what it finds was there from the start, not acquired */
    Batch batches[2][METRIC_COMMITTED + 1]; /* [acquired][metric] */
} Call;

enum { COUNT_NONE, COUNT_COMMITTED = 1 << METRIC_COMMITTED, COUNT_ALL = COUNT_COMMITTED | 1 };

/* The kernel's rule for VmData and VmStk. */
static bool is_committed(const Mapping *mapping)
{
    return mapping->grows_down || (mapping->prot & PROT_WRITE && !mapping->shared);
}

uint32_t mapping_shown_kind(const Mapping *mapping)
{
    bool plain = mapping->kind == KIND_ID_ANONYMOUS || mapping->kind == KIND_ID_STACK;
    return plain && mapping->prot == PROT_NONE ? KIND_ID_RESERVED : mapping->kind;
}

static void flush(Call *call, bool acquired, Metric metric)
{
    Batch *batch = &call->batches[acquired][metric];
    if (batch->bytes)
        ledger_count(call->map->ledger, batch->account, acquired, batch->bytes, 1);
    *batch = (Batch){0};
}

static void call_end(Call *call)
{
    for (Metric metric = METRIC_MAPPED; metric <= METRIC_COMMITTED; metric++) {
        flush(call, false, metric);
        flush(call, true, metric);
    }
    ledger_settle(call->map->ledger);
}

/* Enters a mapping in the ledger, or takes it out. `counted` is a set of metrics. */
static void book(Call *call, const Mapping *mapping, bool acquired, unsigned counted)
{
    MemoryMap *map = call->map;
    uint64_t bytes = range_bytes(mapping->range);
    int64_t change = acquired ? (int64_t)bytes : -(int64_t)bytes;
    Metric last = is_committed(mapping) ? METRIC_COMMITTED : METRIC_MAPPED;
    for (Metric metric = METRIC_MAPPED; metric <= last; metric++) {
        uint32_t stack = metric == METRIC_MAPPED ? mapping->map_stack : mapping->use_stack;
        map->bytes[metric] += change;
        if (accounting_owns(map->ledger->accounting, mapping->kind))
            continue;
        Account *account = ledger_account(map->ledger, metric, stack, mapping_shown_kind(mapping));
        account_add(account, change, 0);
        if (!(counted & 1U << metric))
            continue;
        Batch *batch = &call->batches[acquired][metric];
        if (batch->account && batch->account->activity.stack != stack)
            flush(call, acquired, metric);
        *batch = (Batch){account, batch->bytes + bytes};
    }
    if (mapping->shmem)
        map->shmem_bytes += change;
}

static void take_out(Call *call, Range range, unsigned counted)
{
    range_map_for_each (entry, call->map->mappings, range) {
        Mapping part = mapping_clip(entry, range);
        book(call, &part, false, counted);
    }
    range_map_erase(call->map->mappings, range);
}

static void put_in(Call *call, const Mapping *mapping, unsigned counted)
{
    take_out(call, mapping->range, counted);
    book(call, mapping, true, counted);
    range_map_put(call->map->mappings, mapping);
}

/* Labels stay: a mapping that is found by reconciling may have been touched already. */
static void put_new(Call *call, const Mapping *mapping, unsigned counted)
{
    Mapping fresh = *mapping;
    fresh.use_stack = fresh.map_stack;
    fresh.claimed = fresh.prot & PROT_WRITE;
    put_in(call, &fresh, counted);
    range_map_erase(call->map->freed, fresh.range);
    range_map_erase(call->map->known_resident, fresh.range);
}

MemoryMap *memory_map_create(Ledger *ledger)
{
    MemoryMap *map = g_new0(MemoryMap, 1);
    map->ledger = ledger;
    map->mappings = range_map_create();
    map->freed = range_map_create();
    map->touched = range_map_create();
    map->known_resident = range_map_create();
    return map;
}

MemoryMap *memory_map_fork(const MemoryMap *parent, Ledger *ledger)
{
    Call call = {.map = g_new0(MemoryMap, 1)};
    *call.map = (MemoryMap){.ledger = ledger,
                            .mappings = range_map_copy(parent->mappings),
                            .freed = range_map_copy(parent->freed),
                            .touched = range_map_copy(parent->touched),
                            .known_resident = range_map_create()};
    range_map_for_each (entry, parent->mappings, RANGE_ALL)
        book(&call, entry, true, COUNT_NONE);
    return call.map;
}

void memory_map_destroy(MemoryMap *map)
{
    Call call = {.map = map};
    range_map_for_each (entry, map->mappings, RANGE_ALL)
        book(&call, entry, false, COUNT_NONE);
    range_map_destroy(map->mappings);
    range_map_destroy(map->freed);
    range_map_destroy(map->touched);
    range_map_destroy(map->known_resident);
    g_free(map);
}

void memory_map_map(MemoryMap *map, const Mapping *mapping)
{
    Call call = {.map = map};
    put_new(&call, mapping, COUNT_ALL);
    range_map_erase(map->touched, mapping->range);
    call_end(&call);
}

void memory_map_unmap(MemoryMap *map, Range range)
{
    Call call = {.map = map};
    take_out(&call, range, COUNT_ALL);
    memory_map_discard(map, range);
    call_end(&call);
}

static bool takes_new_owner(const Mapping *mapping, uint8_t prot)
{
    return !mapping->claimed && prot & PROT_WRITE;
}

static void protect_part(Call *call, const Mapping *before, uint8_t prot, uint32_t stack)
{
    Mapping after = *before;
    after.prot = prot;
    if (takes_new_owner(before, prot))
        after.use_stack = stack;
    after.claimed = prot & PROT_WRITE || (before->claimed && prot != PROT_NONE);
    put_in(call, &after, is_committed(before) != is_committed(&after) ? COUNT_COMMITTED : 0);
}

void memory_map_protect(MemoryMap *map, Range range, uint8_t prot, uint32_t stack)
{
    Call call = {.map = map};
    g_autoptr(GArray) parts = range_map_slice(map->mappings, range);
    for (unsigned i = 0; i < parts->len; i++) {
        const Mapping *part = &g_array_index(parts, Mapping, i);
        if (part->prot != prot)
            protect_part(&call, part, prot, stack ? stack : part->use_stack);
    }
    call_end(&call);
}

bool memory_map_protect_commits(const MemoryMap *map, Range range, uint8_t prot, bool *needs_stack)
{
    bool commits = false;
    *needs_stack = false;
    range_map_for_each (entry, map->mappings, range) {
        commits |= prot & PROT_WRITE && !(entry->prot & PROT_WRITE);
        *needs_stack |= takes_new_owner(entry, prot);
    }
    return commits;
}

void memory_map_discard(MemoryMap *map, Range range)
{
    range_map_erase(map->freed, range);
    range_map_erase(map->touched, range);
    range_map_erase(map->known_resident, range);
}

void memory_map_free_lazily(MemoryMap *map, Range range)
{
    range_map_put(map->freed, &(Mapping){.range = range});
    range_map_erase(map->known_resident, range);
}

void memory_map_set_kind(MemoryMap *map, Range range, uint32_t kind)
{
    Call call = {.map = map};
    g_autoptr(GArray) parts = range_map_slice(map->mappings, range);
    for (unsigned i = 0; i < parts->len; i++) {
        Mapping *part = &g_array_index(parts, Mapping, i);
        if ((part->object && !part->shmem) || part->huge_shift || part->kind == kind)
            continue;
        part->kind = kind;
        put_in(&call, part, COUNT_NONE);
    }
}

static void set_mover(MemoryMap *map, Range range, int from, int to)
{
    g_autoptr(GArray) parts = range_map_slice(map->mappings, range);
    for (unsigned i = 0; i < parts->len; i++) {
        Mapping *part = &g_array_index(parts, Mapping, i);
        if (part->mover == from || from == 0) {
            part->mover = to;
            range_map_put(map->mappings, part);
        }
    }
}

void memory_map_begin_remap(MemoryMap *map, Remap *remap, int thread, Range source)
{
    /* A source of no size asks for a second view of the shared memory that begins there. */
    Range known = {source.start, MAX(source.end, source.start + 1)};
    *remap = (Remap){thread, source, range_map_slice(map->mappings, known)};
    set_mover(map, source, 0, thread);
}

static void take_out_moved(Call *call, const Remap *remap, Range range, unsigned counted)
{
    g_autoptr(GArray) parts = range_map_slice(call->map->mappings, range);
    for (unsigned i = 0; i < parts->len; i++) {
        const Mapping *part = &g_array_index(parts, Mapping, i);
        if (part->mover == remap->thread) {
            take_out(call, part->range, counted);
            memory_map_discard(call->map, part->range);
        }
    }
}

static void put_moved(Call *call, const Remap *remap, Range target, uint32_t new_owner)
{
    for (unsigned i = 0; i < remap->parts->len; i++) {
        Mapping part = g_array_index(remap->parts, Mapping, i);
        part.range.start += target.start - remap->source.start;
        part.range.end += target.start - remap->source.start;
        part.mover = 0;
        if (i + 1 == remap->parts->len && range_bytes(target) > range_bytes(remap->source))
            part.range.end = target.end;
        if (new_owner)
            part.map_stack = part.use_stack = new_owner;
        part = mapping_clip(&part, target);
        if (range_bytes(part.range))
            put_in(call, &part, new_owner ? COUNT_ALL : COUNT_NONE);
    }
}

static void finish_remap(Call *call, const Remap *remap, Range target, bool keep_source,
                         uint32_t stack)
{
    MemoryMap *map = call->map;
    Range source = remap->source;
    Range moved = {source.start, source.start + MIN(range_bytes(source), range_bytes(target))};
    bool acquires = keep_source || range_bytes(target) > range_bytes(source);
    g_autoptr(GArray) labels = range_map_slice(map->touched, moved);
    if (keep_source) {
        memory_map_discard(map, source);
    } else {
        take_out_moved(call, remap, moved, acquires ? COUNT_ALL : COUNT_NONE);
        take_out_moved(call, remap, (Range){moved.end, source.end}, COUNT_ALL);
    }
    take_out(call, target, COUNT_ALL);
    memory_map_discard(map, target);
    put_moved(call, remap, target, acquires ? stack : 0);
    for (unsigned i = 0; i < labels->len; i++) {
        Mapping *label = &g_array_index(labels, Mapping, i);
        label->range.start += target.start - source.start;
        label->range.end += target.start - source.start;
        range_map_put(map->touched, label);
    }
}

void memory_map_end_remap(MemoryMap *map, Remap *remap, Range target, bool keep_source,
                          uint32_t stack)
{
    Call call = {.map = map};
    if (range_bytes(target))
        finish_remap(&call, remap, target, keep_source, stack);
    set_mover(map, remap->source, remap->thread, 0);
    g_clear_pointer(&remap->parts, g_array_unref);
    call_end(&call);
}

/* A commit that was not seen most likely came from the code that made the one below it. */
static uint32_t likely_committer(const MemoryMap *map, const Mapping *part)
{
    const Mapping *below = range_map_at(map->mappings, part->range.start - 1);
    bool continues = below && below->claimed && below->map_stack == part->map_stack;
    return continues ? below->use_stack : part->map_stack;
}

static void fill_hole(Call *call, const Mapping *actual, Range hole, bool in_flight)
{
    if (!range_bytes(hole))
        return;
    const Mapping *above = range_map_at(call->map->mappings, hole.end);
    if (above && above->grows_down && hole.end < actual->range.end) {
        Mapping growth = *above;
        growth.range = hole;
        put_in(call, &growth, COUNT_NONE);
    } else if (!in_flight) {
        Mapping part = mapping_clip(actual, hole);
        put_new(call, &part, call->is_first ? COUNT_NONE : COUNT_ALL);
    }
}

static void reconcile_one(Call *call, const Mapping *actual, RangeMap *busy)
{
    bool in_flight = busy;
    g_autoptr(GArray) parts = range_map_slice(call->map->mappings, actual->range);
    uint64_t next = actual->range.start;
    for (unsigned i = 0; i < parts->len; i++) {
        const Mapping *part = &g_array_index(parts, Mapping, i);
        fill_hole(call, actual, (Range){next, part->range.start}, in_flight);
        next = part->range.end;
        if (part->shared != actual->shared) {
            Mapping replacement = mapping_clip(actual, part->range);
            if (!in_flight)
                put_new(call, &replacement, COUNT_NONE);
        } else if (part->prot != actual->prot) {
            bool sampled = actual->prot == (PROT_READ | PROT_WRITE);
            if (!in_flight || (sampled && !range_map_first(busy, part->range)))
                protect_part(call, part, actual->prot, likely_committer(call->map, part));
        }
    }
    fill_hole(call, actual, (Range){next, actual->range.end}, in_flight);
}

void memory_map_reconcile(MemoryMap *map, const GArray *actual, RangeMap *busy)
{
    Call call = {.map = map, .is_first = g_tree_nnodes(map->mappings) == 0};
    Range gap = {0};
    for (unsigned i = 0; i <= actual->len; i++) {
        const Mapping *mapping = i < actual->len ? &g_array_index(actual, Mapping, i) : NULL;
        gap.end = mapping ? mapping->range.start : UINT64_MAX;
        if (!busy && (range_map_first(map->mappings, gap) || range_map_first(map->touched, gap))) {
            take_out(&call, gap, COUNT_ALL);
            memory_map_discard(map, gap);
        }
        if (mapping) {
            reconcile_one(&call, mapping, busy);
            gap.start = mapping->range.end;
        }
    }
    call_end(&call);
}

void memory_map_set_unexplained(MemoryMap *map, Metric metric, uint64_t bytes, uint32_t stack)
{
    int64_t change = (int64_t)(bytes - map->unexplained[metric]);
    if (change)
        account_add(ledger_account(map->ledger, metric, stack, KIND_ID_UNKNOWN), change, 0);
    map->unexplained[metric] = bytes;
}

uint64_t memory_map_mapped_within(const MemoryMap *map, Range range)
{
    uint64_t bytes = 0;
    range_map_for_each (entry, map->mappings, range)
        bytes += range_bytes(range_overlap(entry->range, range));
    return bytes;
}
