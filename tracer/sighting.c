#include "tracer/sighting.h"

#include "profile/units.h"
#include "tracer/touch.h"

#define SOLID_RUN_BYTES (4 * MIB)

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
static void remember_solid_runs(Image *image, const GArray *runs)
{
    Space *space = image->space;
    for (unsigned i = 0; i < runs->len; i++) {
        const PageRun *run = &g_array_index(runs, PageRun, i);
        if (run->type == PAGES_PRIVATE && run->bytes >= SOLID_RUN_BYTES &&
            run->bytes == range_bytes(run->range))
            range_map_put(space->solid, &(Mapping){.range = run->range});
    }
    range_map_for_each (freed, space->freed, RANGE_ALL)
        range_map_erase(space->solid, freed->range);
    queue_for_each (task, Task, &image->busy)
        range_map_erase(space->solid, task->call.range);
}

/* Where only the totals can be read, they stand without owners. */
static void add_bare_totals(const Image *image, bool related, Sighting *sighting)
{
    const Counters *counters = &image->residency.counters;
    uint64_t anon = counters->private_bytes;
    uint64_t unshared = related ? MIN(anon, image->residency.unshared_bytes) : anon;
    Range nowhere = {UINT64_MAX / 2, UINT64_MAX};
    PageRun totals[] = {{nowhere, unshared, PAGES_PRIVATE}, {nowhere, anon - unshared, PAGES_COW}};
    g_array_append_vals(sighting->runs, totals, G_N_ELEMENTS(totals));
    sighting->is_bare = true;
    sighting->unplaced_shmem_bytes = counters->bytes[METRIC_ANON] - anon;
    sighting->unplaced_file_bytes = counters->bytes[METRIC_RESIDENT] - counters->bytes[METRIC_ANON];
    if (related)
        profile_add_note(
            image->session->recorder->facts,
            "The pages of some forked processes could not be read, so their owners are "
            "unknown, and what they share is estimated from their page faults.");
}

Scan *sighting_scan(Image *image, bool related)
{
    Session *session = image->session;
    Space *space = image->space;
    g_autoptr(GArray) runs = g_array_new(false, false, sizeof(PageRun));
    bool trusting = g_tree_nnodes(space->solid) > 0;
    bool found =
        pages_find_resident(&image->files, session->options->pages_method, related, space, runs);
    g_autofree char *status = proc_files_read(&image->files, PROC_STATUS);
    if (status && !proc_value(status, "VmRSS"))
        return NULL;
    Sighting sighting = {.runs = runs,
                         .family = related ? image->family : NULL,
                         .swap_bytes = proc_bytes(status, "VmSwap"),
                         .hugetlb_bytes = proc_bytes(status, "HugetlbPages")};
    bool can_trust = !related && session->mode != MODE_POLLING && !sighting.swap_bytes &&
                     !sighting.hugetlb_bytes;
    uint64_t slack = ledger_tolerance(space->ledger, METRIC_ANON) / 2;
    if (trusting && (!can_trust || private_bytes(runs) > proc_bytes(status, "RssAnon") + slack)) {
        range_map_erase(space->solid, RANGE_ALL);
        return sighting_scan(image, related);
    }
    if (!found && !image->files.errors[PROC_SMAPS] && !status)
        return NULL;
    if (!found)
        add_bare_totals(image, related, &sighting);
    else if (can_trust)
        remember_solid_runs(image, runs);
    if (related || g_tree_nnodes(space->freed)) {
        g_autofree char *rollup = proc_files_read(&image->files, PROC_SMAPS_ROLLUP);
        sighting.anon_pss_bytes = related ? proc_bytes(rollup, "Pss_Anon") : 0;
        sighting.lazy_free_bytes = proc_bytes(rollup, "LazyFree");
    }
    Fallbacks fallbacks = {.unobserved = session_pseudo_stack(session, FRAME_UNOBSERVED)};
    touch_before_scan(image, runs, &fallbacks);
    /* Pages outside the model then belong to a call in flight: counted before, or about to be. */
    if (image->busy.length && found && !image->blind)
        fallbacks.unobserved = 0;
    return scan_create(space, &sighting, &fallbacks);
}
