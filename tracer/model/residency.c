#include "tracer/model/residency.h"

#include "tracer/model/counters.h"
#include "tracer/model/page_scan.h"
#include "tracer/model/reconcile.h"

#include <errno.h>
#include <time.h>

enum {
    VERY_FEW_SPACES = 4,
    FEW_SPACES = 32,
    /* In tolerances. Faults overstate copy-on-write, and a census of relatives is slow. */
    MARGIN_WITH_RELATIVES = 6,
};

Counters residency_refresh(AddressSpace *space)
{
    Counters counters = counters_read(space);
    if (counters.valid) {
        estimate_enter_counters(space, counters);
        estimate_tree(space->model);
    }
    return counters;
}

void residency_refresh_all(Model *model)
{
    int64_t since_us = g_get_monotonic_time();
    queue_for_each (space, AddressSpace, &model->spaces) {
        Counters counters = counters_read(space);
        if (counters.valid)
            estimate_enter_counters(space, counters);
    }
    estimate_tree(model);
    model->tree->refreshed_us = model_now_us(model);
    model->tree->unchecked_drop_bytes = 0;
    if (model->spaces.length > FEW_SPACES)
        model_spend(model, since_us);
}

bool residency_can_visit_all(const Model *model)
{
    return model->spaces.length <= FEW_SPACES || model_can_afford(model);
}

void residency_begin(AddressSpace *space, AddressSpace *parent)
{
    Model *model = space->model;
    if (parent) {
        estimate_fork(space, parent);
        return;
    }
    int reason = residency_refresh(space).valid ? 0 : space->files.errors[PROC_STATM];
    if (reason && (reason != ESRCH || !space->files.dir.path[0])) {
        g_autofree char *trouble = proc_files_trouble(&space->files, PROC_STATM);
        for_each_measured (metric)
            model_lose_metric(model, metric, g_strconcat("cannot read ", trouble, NULL));
    }
    if (model->attached && !space->owner->has_execed) {
        g_autofree char *status = proc_files_read(&space->files, PROC_STATUS);
        space->residency->earlier_high_bytes = proc_bytes(status, "VmHWM");
    }
}

/* Scans the address space, unless its last scan still holds or it can no longer be read. */
static void take_own_census(AddressSpace *space)
{
    Residency *residency = space->residency;
    Model *model = space->model;
    if (space->has_unseen_calls)
        model_notify(model, freeze, space);
    Counters counters = counters_read(space);
    if (counters.valid)
        estimate_enter_counters(space, counters);
    if (counters.valid && (!space->scan_is_current || space_is_related(space))) {
        reconcile_if_off(space, counters, true);
        model_notify(model, before_census, space);
        Scan *scan = page_scan(space, space_is_related(space));
        if (scan) {
            g_clear_pointer(&space->scan, scan_destroy);
            space->scan = scan;
            space->scan_is_current = true;
        }
    }
    if (!space->scan || !counters.valid)
        return;
    g_auto(Census) census;
    census_of_process(&census, &model->recorder->accounting, space->scan);
    ledger_enter_census(space->map->ledger, &census);
    if (model->spaces.length == 1)
        ledger_enter_census(model->recorder->whole, &census);
    for_each_measured (metric)
        residency->ignored[metric] = census.ignored_bytes[metric] + census.own_bytes[metric];
    if (drift_reset(space, &census) && (counters = counters_read(space)).valid)
        estimate_enter_counters(space, counters);
    for_each_measured (metric)
        estimate_set(space, metric, census.bytes[metric]);
    if (model->spaces.length == 1) {
        estimate_tree(model);
        model->census_is_current = true;
    }
}

static void take_tree_census(Model *model)
{
    TreeEstimate *tree = model->tree;
    g_autoptr(GPtrArray) scans = g_ptr_array_new();
    queue_for_each (space, AddressSpace, &model->spaces)
        take_own_census(space);
    if (model->spaces.length == 1)
        return;
    estimate_tree(model); /* which the census is about to judge */
    queue_for_each (space, AddressSpace, &model->spaces) {
        /* A child that is leaving by exec has only what it shares, or has been measured. */
        bool leaving = space->state == SPACE_EXECING && space_is_related(space);
        if (!space->scan || leaving)
            continue;
        g_ptr_array_add(scans, space->scan);
        for_each_measured (metric)
            estimate_set_own(
                space, metric,
                MIN(scan_private_bytes(space->scan), space->residency->estimate[metric]));
    }
    if (!scans->len)
        return;
    g_auto(Census) census;
    census_of_tree(&census, &model->recorder->accounting, scans);
    ledger_enter_census(model->recorder->whole, &census);
    for_each_measured (metric) {
        tree->shared[metric] = (int64_t)(census.bytes[metric] - tree->own[metric]);
        tree->doubt[metric] = 0;
    }
    model->census_is_current = true;
}

static uint64_t cpu_time_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * G_USEC_PER_SEC + now.tv_nsec / 1000;
}

/* `space` is NULL for the tree's. */
static void take_census(Model *model, AddressSpace *space)
{
    uint64_t spent_us = model->budget->spent_us;
    int64_t since_us = g_get_monotonic_time();
    if (space) {
        take_own_census(space);
    } else {
        uint64_t cpu_us = cpu_time_us();
        take_tree_census(model);
        model->tree->census_cpu_us = cpu_time_us() - cpu_us;
    }
    model->budget->spent_us = spent_us; /* its parts have charged themselves */
    model_spend(model, since_us);
}

void residency_take_census(Model *model)
{
    take_census(model, NULL);
}

void residency_take_own_census(AddressSpace *space)
{
    take_census(space->model, space);
}

/* Any new high gets its census if there is time to spare, or if most of the memory is about to go,
 * which takes far longer. Otherwise only one beyond the tolerance does. */
static int own_margin(const Model *model, uint64_t drop_bytes)
{
    bool most = drop_bytes > model->tree->summed[METRIC_RESIDENT] / 2;
    return most || model_can_afford(model) ? 0 : 1;
}

static bool tree_would_lose_peak(Model *model, uint64_t drop_bytes, int margin)
{
    TreeEstimate *tree = model->tree;
    Ledger *whole = model->recorder->whole;
    if (model->spaces.length == 1)
        return ledger_would_lose_peak(whole, drop_bytes, margin);
    /* The others may have grown without a call. */
    tree->unchecked_drop_bytes += drop_bytes;
    uint64_t tolerance = ledger_tolerance(whole, METRIC_ANON);
    if (tree->unchecked_drop_bytes >
        tolerance * (residency_can_visit_all(model) ? 1 : MARGIN_WITH_RELATIVES))
        residency_refresh_all(model);
    bool slow = tree->related_spaces || model->spaces.length > FEW_SPACES;
    margin *= slow ? MARGIN_WITH_RELATIVES : 1;
    uint64_t grace = margin > 1 ? (margin - 1) * tolerance / 2 : 0;
    return ledger_would_lose_peak(whole, drop_bytes - MIN(drop_bytes, grace), margin);
}

static bool is_ignored_within(const AddressSpace *space, Range range)
{
    const Accounting *accounting = &space->model->recorder->accounting;
    if (!accounting->ignored_stacks)
        return false;
    range_map_for_each (mapping, space->map->mappings, range) {
        if (accounting_ignores(accounting, mapping->use_stack))
            return true;
    }
    return range_map_first(space->map->touched, range);
}

/* The kernel's counters may be too approximate to show the peak that is about to end. */
static void correct_drift(AddressSpace *space, Released leaving)
{
    if (!drift_may_hide_peak(space, leaving))
        return;
    take_census(space->model, space);
    estimate_tree(space->model);
}

static void catch_peak(AddressSpace *space, uint64_t drop_bytes, int margin)
{
    Model *model = space->model;
    if (tree_would_lose_peak(model, drop_bytes, margin))
        take_census(model, NULL);
    else if (ledger_would_lose_peak(space->map->ledger, drop_bytes, margin))
        take_census(model, space);
}

/* Most truncations are of other files, so the size of the possible loss earns no closer look. */
static void before_truncation_in(AddressSpace *space)
{
    if (!(space->map->shmem_bytes || space->maps_unreadable) || !residency_refresh(space).valid)
        return;
    correct_drift(space, (Released){.unknown_bytes = space->map->shmem_bytes});
    const Counters *counters = &space->residency->counters;
    catch_peak(space, counters->bytes[METRIC_ANON] - counters->private_bytes,
               own_margin(space->model, 0));
}

void residency_before_truncation(AddressSpace *caller)
{
    Model *model = caller->model;
    if (!residency_can_visit_all(model)) {
        before_truncation_in(caller);
        return;
    }
    uint64_t spent_us = model->budget->spent_us;
    int64_t since_us = g_get_monotonic_time();
    queue_for_each (space, AddressSpace, &model->spaces)
        before_truncation_in(space);
    model->budget->spent_us = spent_us;
    model_spend(model, since_us);
}

void residency_before_release(AddressSpace *space, Range range)
{
    Model *model = space->model;
    Residency *residency = space->residency;
    Counters counters = residency_refresh(space);
    reconcile_if_off(space, counters, false);
    Released leaving = drift_measure(space, range);
    correct_drift(space, leaving);
    uint64_t drop =
        space->maps_unreadable ? range_bytes(range) : memory_map_mapped_within(space->map, range);
    drop = counters.valid ? MIN(drop, residency->counters.bytes[METRIC_RESIDENT]) : 0;
    catch_peak(space, drop, own_margin(model, drop));
    drift_note_release(space, leaving);
    if (model->spaces.length > 1 && counters.valid)
        estimate_object_loss(space, range);
    bool ignored = is_ignored_within(space, range);
    for_each_measured (metric) {
        if (ignored)
            residency->ignored[metric] -= MIN(residency->ignored[metric], drop);
        if (space_is_related(space)) {
            uint64_t own_drop = MIN(residency->own[metric], drop);
            estimate_set_own(space, metric, residency->own[metric] - own_drop);
            model->tree->doubt[metric] += own_drop;
        }
    }
    space_note_change(space);
}

void residency_after_acquisition(AddressSpace *space)
{
    Model *model = space->model;
    bool tree_peaked = ledger_has_just_peaked(model->recorder->whole);
    if (tree_peaked && model->spaces.length <= VERY_FEW_SPACES)
        residency_refresh_all(model);
    else if (tree_peaked || ledger_has_just_peaked(space->map->ledger))
        residency_refresh(space);
}

/* The kernel's own high-water mark shows a peak that was ended by reclaim, or by a call that we do
 * not stop at. It comes from per-CPU counters, each of which may be a batch of pages off. */
static void check_high_water_mark(AddressSpace *space)
{
    Model *model = space->model;
    Ledger *ledger = space->map->ledger;
    g_autofree char *status = proc_files_read(&space->files, PROC_STATUS);
    uint64_t high = proc_bytes(status, "VmHWM");
    high -= MIN(high, space->residency->ignored[METRIC_RESIDENT]);
    uint64_t peak = ledger->peaks[METRIC_RESIDENT].totals.bytes[METRIC_RESIDENT];
    uint64_t slack = 2 * ledger_tolerance(ledger, METRIC_RESIDENT);
    if (high <= peak + slack || high <= space->residency->earlier_high_bytes ||
        model->recorder->accounting.ignored_stacks)
        return;
    if (high <= peak + slack + drift_kernel_error(model))
        return;
    uint32_t unobserved = model_pseudo_stack(model, FRAME_UNOBSERVED);
    for (; ledger; ledger = ledger->whole)
        ledger_raise_resident_peak(ledger, high, unobserved);
}

void residency_before_loss(AddressSpace *space, bool keep_own)
{
    Model *model = space->model;
    Counters counters = residency_refresh(space);
    if (!counters.valid)
        return;
    reconcile_if_off(space, counters, keep_own);
    if (keep_own)
        correct_drift(space, (Released){.unknown_bytes = counters.bytes[METRIC_MAPPED]});
    uint64_t drop = space->residency->counters.bytes[METRIC_RESIDENT];
    if (space_is_related(space)) {
        /* It frees only what it has gained, and what its relatives have copied. */
        if (model->spaces.length <= FEW_SPACES)
            residency_refresh_all(model);
        drop = MIN(drop, model->tree->own[METRIC_RESIDENT]);
    }
    if (tree_would_lose_peak(model, drop, own_margin(model, drop)))
        take_census(model, NULL);
    else if (keep_own)
        take_census(model, space);
    if (keep_own)
        check_high_water_mark(space);
}

/* A peak that has stopped rising gets its census now, which gives it the right time and makes it
 * safe from reclaim. Copy-on-write shows in no counter, so relatives get one whenever affordable.
 */
void residency_poll(Model *model)
{
    Ledger *whole = model->recorder->whole;
    if (!residency_can_visit_all(model))
        return;
    uint64_t before = whole->estimates[METRIC_RESIDENT].upper_bytes;
    residency_refresh_all(model);
    bool polling = model->polling;
    queue_for_each (space, AddressSpace, &model->spaces) {
        if (model_can_afford(model) && space->state == SPACE_LIVE &&
            (polling || model->spaces.length <= FEW_SPACES))
            reconcile_if_off(space, counters_read(space), polling);
    }
    if (model->census_is_current || !model_can_afford(model))
        return;
    bool rising = whole->estimates[METRIC_RESIDENT].upper_bytes > before;
    if (model->tree->related_spaces || (ledger_is_past_peak(whole, 0) && (polling || !rising)))
        take_census(model, NULL);
}
