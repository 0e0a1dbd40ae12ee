#include "tracer/model/reconcile.h"

#include "tracer/model/backing.h"
#include "tracer/model/counters.h"
#include "tracer/model/in_flight.h"

#include <errno.h>
#include <sys/mman.h>

enum { FEW_MAPPINGS = 128 };

static GArray *mappings_of(AddressSpace *space, const GArray *entries, uint32_t stack)
{
    GArray *mappings = g_array_sized_new(false, false, sizeof(Mapping), entries->len);
    for (unsigned i = 0; i < entries->len; i++) {
        Mapping mapping = backing_of_entry(space, &g_array_index(entries, MapsEntry, i), stack);
        g_array_append_val(mappings, mapping);
    }
    return mappings;
}

/* An array of Mapping; empty when the maps cannot be read. */
static GArray *read_mappings(AddressSpace *space, uint32_t stack)
{
    g_autofree char *text = proc_files_read(&space->files, PROC_MAPS);
    g_autoptr(GArray) entries = maps_parse(text);
    return mappings_of(space, entries, stack);
}

static void set_unexplained(AddressSpace *space, const Counters *counters)
{
    uint32_t unobserved = model_pseudo_stack(space->model, FRAME_UNOBSERVED);
    for (Metric metric = METRIC_MAPPED; metric <= METRIC_COMMITTED; metric++) {
        uint64_t known = space->map->bytes[metric];
        uint64_t bytes = counters->bytes[metric] > known ? counters->bytes[metric] - known : 0;
        memory_map_set_unexplained(space->map, metric, bytes, unobserved);
    }
    ledger_settle(space->map->ledger);
}

void reconcile_load(AddressSpace *space, const char *pseudo_frame)
{
    Model *model = space->model;
    g_autofree char *text = proc_files_read(&space->files, PROC_MAPS);
    g_autoptr(GArray) entries = maps_parse(text);
    g_autoptr(GArray) mappings =
        mappings_of(space, entries, model_pseudo_stack(model, pseudo_frame));
    for (unsigned i = 0; i < mappings->len && strcmp(pseudo_frame, FRAME_EXEC) == 0; i++) {
        Mapping *mapping = &g_array_index(mappings, Mapping, i);
        if (mapping->grows_down)
            mapping->map_stack = model_pseudo_stack(model, FRAME_MAIN_STACK);
    }
    memory_map_reconcile(space->map, mappings, NULL);
    process_code_find_among(&space->code, entries, strcmp(pseudo_frame, FRAME_EXEC) == 0);
    space->maps_unreadable = mappings->len == 0;
    if (!space->maps_unreadable)
        return;
    Counters counters = counters_read(space);
    set_unexplained(space, &counters);
    int reason = space->files.errors[PROC_MAPS];
    if (!reason || (reason == ESRCH && space->files.dir.path[0]))
        return; /* it was killed as we looked */
    g_autofree char *trouble = proc_files_trouble(&space->files, PROC_MAPS);
    for (Metric metric = METRIC_MAPPED; !counters.valid && metric <= METRIC_COMMITTED; metric++)
        model_lose_metric(model, metric, g_strconcat("cannot read ", trouble, NULL));
    profile_add_note(model->recorder->facts,
                     "The mappings of %s could not be read (%s), so their owners are unknown.",
                     process_name(space->owner->record), g_strerror(reason));
}

/* NULL when no call is in flight. */
static RangeMap *busy_ranges(AddressSpace *space)
{
    RangeMap *ranges = space->busy.length ? range_map_create() : NULL;
    queue_for_each (task, Task, &space->busy)
        range_map_put(ranges, &(Mapping){.range = task->call.range});
    return ranges;
}

void reconcile(AddressSpace *space, uint32_t stack)
{
    if (space->state == SPACE_EXECING || space->maps_unreadable)
        return;
    if (space->has_unseen_calls)
        model_notify(space->model, freeze, space);
    int64_t since_us = g_get_monotonic_time();
    g_autoptr(GArray) mappings = read_mappings(space, stack);
    g_autoptr(GTree) busy = busy_ranges(space);
    if (mappings->len) {
        uint64_t mapped = space->map->bytes[METRIC_MAPPED];
        memory_map_reconcile(space->map, mappings, busy);
        if (mapped != space->map->bytes[METRIC_MAPPED])
            process_code_find(&space->code, space->map->mappings, RANGE_ALL);
        space_note_change(space);
    }
    model_spend(space->model, since_us);
}

static int64_t difference(const AddressSpace *space, const Counters *counters, Metric metric)
{
    return (int64_t)(counters->bytes[metric] - space->map->bytes[metric]) - space->residual[metric];
}

static bool hides_a_peak(const AddressSpace *space, const Counters *counters)
{
    for (Metric metric = METRIC_MAPPED; metric <= METRIC_COMMITTED; metric++) {
        int64_t more = difference(space, counters, metric);
        for (const Ledger *ledger = space->map->ledger; ledger; ledger = ledger->whole) {
            const PeakTracker *tracker = ledger->trackers[metric];
            if (more > 0 && tracker->now.bytes + more > tracker->peak_bytes)
                return true;
        }
    }
    return false;
}

/* The totals agree, so the releases that we did not wait for have happened. */
static void forget_releases(AddressSpace *space)
{
    queue_for_each (task, Task, &space->busy) {
        if (!task->call.awaits_result)
            task_set_busy(task, false);
    }
}

void reconcile_if_off(AddressSpace *space, Counters counters, bool thorough)
{
    if (counters.valid && space->has_unseen_calls &&
        (difference(space, &counters, METRIC_MAPPED) ||
         difference(space, &counters, METRIC_COMMITTED))) {
        model_notify(space->model, freeze, space);
        counters = counters_read(space);
    }
    if (!counters.valid)
        return;
    bool quiet = space->busy.length == 0;
    if (space->maps_unreadable) {
        if (quiet)
            set_unexplained(space, &counters);
        return;
    }
    int64_t mapped = difference(space, &counters, METRIC_MAPPED);
    int64_t committed = difference(space, &counters, METRIC_COMMITTED);
    if (!mapped && !committed) {
        forget_releases(space);
        return;
    }
    bool overstated = quiet && (mapped < 0 || committed < 0);
    if (!thorough && !overstated && !hides_a_peak(space, &counters))
        return;
    bool alone = space->owner->tasks.length == 1 && !space->model->polling;
    /* The main stack has most likely grown, and a short list is read whatever the budget. */
    bool cheap =
        quiet && alone && mapped > 0 && g_tree_nnodes(space->map->mappings) <= FEW_MAPPINGS;
    if (thorough || overstated || cheap || model_can_afford(space->model)) {
        reconcile(space, model_pseudo_stack(space->model, FRAME_UNOBSERVED));
        for (Metric metric = METRIC_MAPPED; quiet && alone && metric <= METRIC_COMMITTED; metric++)
            space->residual[metric] += difference(space, &counters, metric);
    } else if (quiet) {
        /* There is no time to find the owner, but the peak gets its size. */
        set_unexplained(space, &counters);
        set_unexplained(space, &(Counters){0});
    }
}

static bool is_unseen_commit(AddressSpace *space, const Mapping *mapping, Range extent)
{
    if (!mapping || mapping->prot != PROT_NONE ||
        !range_bytes(range_overlap(mapping->range, extent)))
        return false;
    queue_for_each (task, Task, &space->busy) {
        if (range_bytes(range_overlap(task->call.range, range_overlap(mapping->range, extent))))
            return false;
    }
    return true;
}

static bool find_entry(AddressSpace *space, uint64_t address, MapsEntry *found)
{
    if (maps_query(proc_files_fd(&space->files, PROC_MAPS), address, found))
        return true;
    if (errno != ENOTTY || !model_can_afford(space->model))
        return false;
    int64_t since_us = g_get_monotonic_time();
    g_autofree char *text = proc_files_read(&space->files, PROC_MAPS);
    g_autoptr(GArray) entries = maps_parse(text);
    model_spend(space->model, since_us);
    for (unsigned i = 0; i < entries->len; i++) {
        const MapsEntry *entry = &g_array_index(entries, MapsEntry, i);
        if (entry->range.start <= address && address < entry->range.end) {
            *found = *entry;
            return true;
        }
    }
    return false;
}

/* Without the maps, a gap beside a small commit counts as committed if the kernel's total leaves
 * room for it. A wrong guess lasts until the next reconciling. */
static void guess_commit(AddressSpace *space, Range range, const Mapping *beside, uint32_t stack)
{
    Counters counters = counters_read(space);
    Range gap = beside->range;
    if (range_bytes(range) <= 2 * space->model->page_bytes && counters.valid &&
        difference(space, &counters, METRIC_COMMITTED) >= (int64_t)range_bytes(gap) &&
        is_unseen_commit(space, beside, gap))
        memory_map_protect(space->map, gap, PROT_READ | PROT_WRITE, stack);
}

void reconcile_commits_beside(AddressSpace *space, Range range, uint32_t stack)
{
    RangeMap *mappings = space->map->mappings;
    const uint64_t sides[] = {range.start - 1, range.end};
    MapsEntry entry = {0};
    for (size_t i = 0; i < G_N_ELEMENTS(sides); i++) {
        const Mapping *beside = range_map_at(mappings, sides[i]);
        if (!beside || beside->prot != PROT_NONE)
            continue;
        if (!range_bytes(entry.range) && !find_entry(space, range.start, &entry))
            guess_commit(space, range, beside, stack);
        else if (entry.prot == (PROT_READ | PROT_WRITE) &&
                 is_unseen_commit(space, beside, entry.range))
            memory_map_protect(space->map, range_overlap(beside->range, entry.range), entry.prot,
                               stack);
    }
}

Mapping reconcile_find(AddressSpace *space, uint64_t address)
{
    g_autoptr(GArray) mappings = read_mappings(space, 0);
    for (unsigned i = 0; i < mappings->len; i++) {
        if (g_array_index(mappings, Mapping, i).range.start == address)
            return g_array_index(mappings, Mapping, i);
    }
    return (Mapping){0};
}
