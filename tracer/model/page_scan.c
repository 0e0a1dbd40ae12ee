#include "tracer/model/page_scan.h"

#include "base/units.h"
#include "tracer/model/estimate.h"

#define LONG_RUN_BYTES (4 * MIB)

static uint64_t private_bytes(const GArray *runs)
{
    uint64_t bytes = 0;
    for (unsigned i = 0; i < runs->len; i++) {
        const PageRun *run = &g_array_index(runs, PageRun, i);
        bytes += run->type == PAGES_PRIVATE ? run->bytes : 0;
    }
    return bytes;
}

/* Anonymous pages stay until a call that we see takes them, so a program that keeps growing need
 * not be scanned from its start each time. Reclaim is the exception, and shows in the totals. */
static void remember_long_runs(AddressSpace *space, const GArray *runs)
{
    MemoryMap *map = space->map;
    for (unsigned i = 0; i < runs->len; i++) {
        const PageRun *run = &g_array_index(runs, PageRun, i);
        if (run->type == PAGES_PRIVATE && run->bytes >= LONG_RUN_BYTES &&
            run->bytes == range_bytes(run->range))
            range_map_put(map->known_resident, &(Mapping){.range = run->range});
    }
    range_map_for_each (freed, map->freed, RANGE_ALL)
        range_map_erase(map->known_resident, freed->range);
    queue_for_each (task, Task, &space->busy)
        range_map_erase(map->known_resident, task->call.range);
}

/* Where only the totals can be read, they stand without owners. */
static void add_bare_totals(const AddressSpace *space, bool related, ResidentPages *pages)
{
    const Counters *counters = &space->residency->counters;
    uint64_t anon = counters->private_bytes;
    uint64_t unshared = related ? MIN(anon, space->residency->unshared_bytes) : anon;
    Range nowhere = {UINT64_MAX / 2, UINT64_MAX};
    PageRun totals[] = {{nowhere, unshared, PAGES_PRIVATE}, {nowhere, anon - unshared, PAGES_COW}};
    g_array_append_vals(pages->runs, totals, G_N_ELEMENTS(totals));
    pages->is_bare = true;
    pages->unplaced_shmem_bytes = counters->bytes[METRIC_ANON] - anon;
    pages->unplaced_file_bytes = counters->bytes[METRIC_RESIDENT] - counters->bytes[METRIC_ANON];
    if (related)
        profile_add_note(
            space->model->recorder->facts,
            "The pages of some forked processes could not be read, so their owners are "
            "unknown, and what they share is estimated from their page faults.");
}

Scan *page_scan(AddressSpace *space, bool related)
{
    Model *model = space->model;
    MemoryMap *map = space->map;
    g_autoptr(GArray) runs = g_array_new(false, false, sizeof(PageRun));
    /* Read first: what the process copies during the scan must not pass for pages that it shares.
     */
    g_autofree char *rollup = related || g_tree_nnodes(map->freed)
                                  ? proc_files_read(&space->files, PROC_SMAPS_ROLLUP)
                                  : NULL;
    bool trusting = g_tree_nnodes(map->known_resident) > 0;
    bool found = pages_find_resident(&space->files, model->options->pages_method, related,
                                     map->known_resident, range_map_end(map->mappings), runs);
    g_autofree char *status = proc_files_read(&space->files, PROC_STATUS);
    if (status && !proc_value(status, "VmRSS"))
        return NULL;
    ResidentPages pages = {.runs = runs,
                           .family = related ? space->family : NULL,
                           .anon_pss_bytes = related ? proc_bytes(rollup, "Pss_Anon") : 0,
                           .lazy_free_bytes = proc_bytes(rollup, "LazyFree"),
                           .swap_bytes = proc_bytes(status, "VmSwap"),
                           .hugetlb_bytes = proc_bytes(status, "HugetlbPages")};
    bool can_trust = !related && !model->polling && !pages.swap_bytes && !pages.hugetlb_bytes;
    uint64_t slack = ledger_tolerance(map->ledger, METRIC_ANON) / 2;
    if (trusting && (!can_trust || private_bytes(runs) > proc_bytes(status, "RssAnon") + slack)) {
        range_map_erase(map->known_resident, RANGE_ALL);
        return page_scan(space, related);
    }
    if (!found && !space->files.errors[PROC_SMAPS] && !status)
        return NULL;
    if (!found)
        add_bare_totals(space, related, &pages);
    else if (can_trust)
        remember_long_runs(space, runs);
    Fallbacks fallbacks = {.unobserved = model_pseudo_stack(model, FRAME_UNOBSERVED)};
    model_notify(model, label_pages, space, runs, &fallbacks);
    /* Pages outside the model then belong to a call in flight: counted before, or about to be. */
    if (space->busy.length && found && !space->maps_unreadable)
        fallbacks.unobserved = 0;
    return scan_create(map, &pages, &fallbacks);
}
