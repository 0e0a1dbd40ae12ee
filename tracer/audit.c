#include "tracer/audit.h"

#include "tracer/backing.h"
#include "tracer/code_files.h"
#include "tracer/image.h"
#include "tracer/residency.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

enum { FEW_MAPPINGS = 128 };

static GArray *mappings_of(Image *image, const GArray *entries, uint32_t stack)
{
    GArray *mappings = g_array_sized_new(false, false, sizeof(Mapping), entries->len);
    for (unsigned i = 0; i < entries->len; i++) {
        Mapping mapping = backing_of_entry(image, &g_array_index(entries, MapsEntry, i), stack);
        g_array_append_val(mappings, mapping);
    }
    return mappings;
}

/* An array of Mapping; empty when the maps cannot be read. */
static GArray *read_mappings(Image *image, uint32_t stack)
{
    g_autofree char *text = proc_files_read(&image->files, PROC_MAPS);
    g_autoptr(GArray) entries = maps_parse(text);
    return mappings_of(image, entries, stack);
}

static void set_unexplained(Image *image, const Counters *counters)
{
    uint32_t unobserved = session_pseudo_stack(image->session, FRAME_UNOBSERVED);
    for (Metric metric = METRIC_MAPPED; metric <= METRIC_COMMITTED; metric++) {
        uint64_t known = image->space->bytes[metric];
        uint64_t bytes = counters->bytes[metric] > known ? counters->bytes[metric] - known : 0;
        space_set_unexplained(image->space, metric, bytes, unobserved);
    }
    ledger_settle(image->space->ledger);
}

void audit_load(Image *image, const char *pseudo_frame)
{
    Session *session = image->session;
    g_autofree char *text = proc_files_read(&image->files, PROC_MAPS);
    g_autoptr(GArray) entries = maps_parse(text);
    g_autoptr(GArray) mappings =
        mappings_of(image, entries, session_pseudo_stack(session, pseudo_frame));
    for (unsigned i = 0; i < mappings->len && strcmp(pseudo_frame, FRAME_EXEC) == 0; i++) {
        Mapping *mapping = &g_array_index(mappings, Mapping, i);
        if (mapping->grows_down)
            mapping->map_stack = session_pseudo_stack(session, FRAME_MAIN_STACK);
    }
    space_reconcile(image->space, mappings, NULL);
    code_files_find_among(image, entries, strcmp(pseudo_frame, FRAME_EXEC) == 0);
    image->blind = mappings->len == 0;
    if (!image->blind)
        return;
    Counters counters = image_read_counters(image);
    set_unexplained(image, &counters);
    int reason = image->files.errors[PROC_MAPS];
    if (!reason || (reason == ESRCH && image->files.dir.path[0]))
        return; /* it was killed as we looked */
    g_autofree char *trouble = proc_files_trouble(&image->files, PROC_MAPS);
    for (Metric metric = METRIC_MAPPED; !counters.valid && metric <= METRIC_COMMITTED; metric++)
        session_lose_metric(session, metric, g_strconcat("cannot read ", trouble, NULL));
    profile_add_note(session->recorder->facts,
                     "The mappings of %s could not be read (%s), so their owners are unknown.",
                     process_name(image->owner->record), g_strerror(reason));
}

/* NULL when no call is in flight. */
static RangeMap *busy_ranges(Image *image)
{
    RangeMap *ranges = image->busy.length ? range_map_create() : NULL;
    queue_for_each (task, Task, &image->busy)
        range_map_put(ranges, &(Mapping){.range = task->call.range});
    return ranges;
}

void audit_reconcile(Image *image, uint32_t stack)
{
    if (image->execs_in_flight || image->blind)
        return;
    int64_t since_us = g_get_monotonic_time();
    g_autoptr(GArray) mappings = read_mappings(image, stack);
    g_autoptr(GTree) busy = busy_ranges(image);
    if (mappings->len) {
        uint64_t mapped = image->space->bytes[METRIC_MAPPED];
        space_reconcile(image->space, mappings, busy);
        if (mapped != image->space->bytes[METRIC_MAPPED])
            code_files_find(image, RANGE_ALL);
        residency_note_change(image);
    }
    session_spend(image->session, since_us);
}

static int64_t difference(const Image *image, const Counters *counters, Metric metric)
{
    return (int64_t)(counters->bytes[metric] - image->space->bytes[metric]) -
           image->residual[metric];
}

static bool hides_a_peak(const Image *image, const Counters *counters)
{
    for (Metric metric = METRIC_MAPPED; metric <= METRIC_COMMITTED; metric++) {
        int64_t more = difference(image, counters, metric);
        for (const Ledger *ledger = image->space->ledger; ledger; ledger = ledger->whole) {
            const Tally *tally = ledger->tallies[metric];
            if (more > 0 && tally->now.bytes + more > tally->peak_bytes)
                return true;
        }
    }
    return false;
}

/* The totals agree, so the releases that we did not wait for have happened. */
static void forget_releases(Image *image)
{
    queue_for_each (task, Task, &image->busy) {
        if (!task->awaits_exit)
            image_set_busy(task, false);
    }
}

void audit_check(Image *image, Counters counters, bool thorough)
{
    if (!counters.valid)
        return;
    bool quiet = image->busy.length == 0;
    if (image->blind) {
        if (quiet)
            set_unexplained(image, &counters);
        return;
    }
    int64_t mapped = difference(image, &counters, METRIC_MAPPED);
    int64_t committed = difference(image, &counters, METRIC_COMMITTED);
    if (!mapped && !committed) {
        forget_releases(image);
        return;
    }
    bool overstated = quiet && (mapped < 0 || committed < 0);
    if (!thorough && !overstated && !hides_a_peak(image, &counters))
        return;
    bool alone = image->owner->tasks.length == 1 && image->session->mode != MODE_POLLING;
    /* The main stack has most likely grown, and a short list is read whatever the budget. */
    bool cheap =
        quiet && alone && mapped > 0 && g_tree_nnodes(image->space->mappings) <= FEW_MAPPINGS;
    if (thorough || overstated || cheap || session_can_afford(image->session)) {
        audit_reconcile(image, session_pseudo_stack(image->session, FRAME_UNOBSERVED));
        for (Metric metric = METRIC_MAPPED; quiet && alone && metric <= METRIC_COMMITTED; metric++)
            image->residual[metric] += difference(image, &counters, metric);
    } else if (quiet) {
        /* There is no time to find the owner, but the peak gets its size. */
        set_unexplained(image, &counters);
        set_unexplained(image, &(Counters){0});
    }
}

static bool is_unseen_commit(Image *image, const Mapping *mapping, Range extent)
{
    if (!mapping || mapping->prot != PROT_NONE ||
        !range_bytes(range_overlap(mapping->range, extent)))
        return false;
    queue_for_each (task, Task, &image->busy) {
        if (range_bytes(range_overlap(task->call.range, range_overlap(mapping->range, extent))))
            return false;
    }
    return true;
}

static bool find_entry(Image *image, uint64_t address, MapsEntry *found)
{
    if (maps_query(proc_files_fd(&image->files, PROC_MAPS), address, found))
        return true;
    if (errno != ENOTTY || !session_can_afford(image->session))
        return false;
    int64_t since_us = g_get_monotonic_time();
    g_autofree char *text = proc_files_read(&image->files, PROC_MAPS);
    g_autoptr(GArray) entries = maps_parse(text);
    session_spend(image->session, since_us);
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
static void guess_commit(Image *image, Range range, const Mapping *beside, uint32_t stack)
{
    Counters counters = image_read_counters(image);
    Range gap = beside->range;
    if (range_bytes(range) <= 2 * image->session->page_bytes && counters.valid &&
        difference(image, &counters, METRIC_COMMITTED) >= (int64_t)range_bytes(gap) &&
        is_unseen_commit(image, beside, gap))
        space_protect(image->space, gap, PROT_READ | PROT_WRITE, stack);
}

void audit_commits_beside(Image *image, Range range, uint32_t stack)
{
    RangeMap *mappings = image->space->mappings;
    const uint64_t sides[] = {range.start - 1, range.end};
    MapsEntry entry = {0};
    for (size_t i = 0; i < G_N_ELEMENTS(sides); i++) {
        const Mapping *beside = range_map_at(mappings, sides[i]);
        if (!beside || beside->prot != PROT_NONE)
            continue;
        if (!range_bytes(entry.range) && !find_entry(image, range.start, &entry))
            guess_commit(image, range, beside, stack);
        else if (entry.prot == (PROT_READ | PROT_WRITE) &&
                 is_unseen_commit(image, beside, entry.range))
            space_protect(image->space, range_overlap(beside->range, entry.range), entry.prot,
                          stack);
    }
}

void audit_adopt(Image *image, uint64_t address, uint32_t stack)
{
    g_autoptr(GArray) mappings = read_mappings(image, stack);
    for (unsigned i = 0; i < mappings->len; i++) {
        if (g_array_index(mappings, Mapping, i).range.start == address)
            space_map(image->space, &g_array_index(mappings, Mapping, i));
    }
}
