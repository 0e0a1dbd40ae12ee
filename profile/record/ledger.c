#include "profile/record/ledger.h"

#include "base/units.h"

#include <string.h>

bool accounting_ignores(const Accounting *accounting, uint32_t stack)
{
    return accounting->ignored_stacks &&
           g_hash_table_contains(accounting->ignored_stacks, GUINT_TO_POINTER(stack));
}

static uint64_t accounting_time(const Accounting *accounting)
{
    const uint64_t clocks[] = {accounting->time_us, accounting->moved_bytes,
                               accounting->instructions};
    return clocks[accounting->time_unit];
}

void census_deinit(Census *census)
{
    for_each_measured (metric)
        g_clear_pointer(&census->trees[metric], g_array_unref);
}

Ledger *ledger_create(Accounting *accounting, Ledger *whole)
{
    Ledger *ledger = g_new0(Ledger, 1);
    ledger->accounting = accounting;
    ledger->whole = whole;
    for (Metric metric = 0; metric < METRIC_COUNT; metric++) {
        if (metric_is_measured(metric) || (metric == METRIC_HEAP && !accounting->heap))
            continue;
        ledger->trackers[metric] =
            peak_tracker_create(metric, whole ? whole->trackers[metric] : NULL);
        if (accounting->ignored_stacks)
            ledger->ignored[metric] =
                peak_tracker_create(metric, whole ? whole->ignored[metric] : NULL);
    }
    timeline_init(&ledger->timeline, accounting->max_snapshots);
    ledger->marks = snapshots_create();
    return ledger;
}

void ledger_destroy(Ledger *ledger)
{
    ledger_add_stack_use(ledger, -(int64_t)ledger->totals.stack_bytes);
    ledger_add_heap_extra(ledger, -(int64_t)ledger->totals.heap_extra_bytes);
    for (Metric metric = 0; metric < METRIC_COUNT; metric++) {
        g_clear_pointer(&ledger->trackers[metric], peak_tracker_destroy);
        g_clear_pointer(&ledger->ignored[metric], peak_tracker_destroy);
        g_clear_pointer(&ledger->last_trees[metric], g_array_unref);
        snapshot_deinit(&ledger->peaks[metric]);
    }
    timeline_deinit(&ledger->timeline);
    g_array_unref(ledger->marks);
    g_free(ledger);
}

Account *ledger_account(Ledger *ledger, Metric metric, uint32_t stack, uint32_t kind)
{
    PeakTracker *const *trackers =
        accounting_ignores(ledger->accounting, stack) ? ledger->ignored : ledger->trackers;
    return peak_tracker_account(trackers[metric], stack, kind);
}

void ledger_count(Ledger *ledger, Account *account, bool acquired, uint64_t bytes, uint64_t calls)
{
    Metric metric = account->tracker->metric;
    account_count(account, acquired, bytes, calls);
    if (account->tracker == ledger->trackers[metric] && metric != METRIC_COMMITTED)
        ledger->accounting->moved_bytes += bytes;
}

void ledger_add_stack_use(Ledger *ledger, int64_t bytes)
{
    for (; ledger; ledger = ledger->whole)
        ledger->totals.stack_bytes += bytes;
}

void ledger_add_heap_extra(Ledger *ledger, int64_t bytes)
{
    for (; ledger; ledger = ledger->whole)
        ledger->totals.heap_extra_bytes += bytes;
}

static void refresh_totals(Ledger *ledger)
{
    Totals *totals = &ledger->totals;
    totals->time_us = ledger->accounting->time_us;
    totals->time = accounting_time(ledger->accounting);
    for (Metric metric = 0; metric < METRIC_COUNT; metric++) {
        if (ledger->trackers[metric])
            totals->bytes[metric] = ledger->trackers[metric]->now.bytes;
        ledger->recent[metric] = MAX(ledger->recent[metric], totals->bytes[metric]);
    }
    if (ledger->trackers[METRIC_HEAP])
        totals->heap_blocks = ledger->trackers[METRIC_HEAP]->now.blocks;
}

static void note_counted_peak(Ledger *ledger, Metric counted)
{
    ledger->peaks[counted].totals = ledger->totals;
    for_each_measured (metric)
        ledger->peak_doubts[counted][metric] = ledger->estimates[metric].doubt_bytes;
}

void ledger_settle(Ledger *ledger)
{
    for (; ledger; ledger = ledger->whole) {
        refresh_totals(ledger);
        for (Metric metric = 0; metric < METRIC_COUNT; metric++) {
            if (ledger->trackers[metric] && peak_tracker_note_peak(ledger->trackers[metric]))
                note_counted_peak(ledger, metric);
            if (ledger->ignored[metric] && peak_tracker_note_peak(ledger->ignored[metric]))
                ledger->ignored_peak[metric] = ledger->ignored[metric]->peak_bytes;
        }
    }
}

static void add_tree(Ledger *ledger, Metric metric, const GArray *tree, int sign)
{
    for (unsigned i = 0; i < tree->len; i++) {
        const Share *share = &g_array_index(tree, Share, i);
        account_add(ledger_account(ledger, metric, share->stack, share->kind),
                    sign * (int64_t)share->bytes, 0);
    }
}

void ledger_settle_with(Ledger *ledger, Metric metric, const GArray *tree)
{
    add_tree(ledger, metric, tree, 1);
    ledger_settle(ledger);
    add_tree(ledger, metric, tree, -1);
    ledger_settle(ledger);
}

static bool peaks_now(const Ledger *ledger, Metric counted)
{
    return ledger->trackers[counted] &&
           ledger->peaks[counted].totals.time_us == ledger->accounting->time_us;
}

bool ledger_has_just_peaked(const Ledger *ledger)
{
    return peaks_now(ledger, METRIC_MAPPED) || peaks_now(ledger, METRIC_COMMITTED);
}

void ledger_estimate(Ledger *ledger, Metric metric, Estimate estimate)
{
    ledger->estimates[metric] = estimate;
    ledger->totals.bytes[metric] = estimate.bytes;
    ledger->high[metric] = MAX(ledger->high[metric], estimate.upper_bytes);
    ledger->recent[metric] = MAX(ledger->recent[metric], estimate.bytes);
    for (Metric counted = 0; counted < METRIC_COUNT; counted++) {
        if (!peaks_now(ledger, counted))
            continue;
        ledger->peaks[counted].totals.bytes[metric] = estimate.bytes;
        ledger->peak_doubts[counted][metric] = estimate.doubt_bytes;
    }
}

/* A counted metric's peak cannot wait for a census. The next one shows how wrong the estimate has
 * become, and the peak's figure takes the part of that error that had arisen by then. */
static void correct_counted_peaks(Ledger *ledger, Metric metric, uint64_t bytes)
{
    const Estimate *estimate = &ledger->estimates[metric];
    double error = (double)bytes - (double)estimate->bytes;
    for (Metric counted = 0; counted < METRIC_COUNT; counted++) {
        uint64_t *doubt = &ledger->peak_doubts[counted][metric];
        if (!*doubt)
            continue;
        uint64_t *figure = &ledger->peaks[counted].totals.bytes[metric];
        double part = (double)*doubt / (double)MAX(*doubt, estimate->doubt_bytes);
        *figure = (uint64_t)MAX((double)*figure + error * part, 0);
        *doubt = 0;
    }
}

static uint64_t peak_of(const Ledger *ledger, Metric metric)
{
    return ledger->peaks[metric].totals.bytes[metric];
}

/* Half of what was allowed, which leaves the rest for the kernel's own imprecision. The floor
 * spares a small program a census at every step of its start-up. */
uint64_t ledger_tolerance(const Ledger *ledger, Metric metric)
{
    uint64_t scale = MAX(MAX(peak_of(ledger, metric), ledger->high[metric]), 24 * MIB);
    return (uint64_t)((double)scale * ledger->accounting->peak_inaccuracy_percent / 200);
}

static bool is_past_peak(const Ledger *ledger, Metric metric, int margin)
{
    int64_t excess = (int64_t)(ledger->high[metric] - peak_of(ledger, metric));
    return excess > margin * (int64_t)ledger_tolerance(ledger, metric);
}

bool ledger_is_past_peak(const Ledger *ledger, int margin)
{
    return is_past_peak(ledger, METRIC_RESIDENT, margin) ||
           is_past_peak(ledger, METRIC_ANON, margin);
}

bool ledger_would_lose_peak(const Ledger *ledger, uint64_t drop_bytes, int margin)
{
    for_each_measured (metric) {
        uint64_t fallen = ledger->high[metric] - ledger->estimates[metric].upper_bytes;
        uint64_t fall = fallen + MIN(drop_bytes, UINT64_MAX / 2);
        if (fall > ledger_tolerance(ledger, metric) && is_past_peak(ledger, metric, margin))
            return true;
    }
    return false;
}

static void replace_tree(GArray **slot, GArray *tree)
{
    g_clear_pointer(slot, g_array_unref);
    *slot = g_array_ref(tree);
}

void ledger_enter_census(Ledger *ledger, const Census *census)
{
    ledger->totals.swap_bytes = census->swap_bytes;
    ledger->totals.hugetlb_bytes = census->hugetlb_bytes;
    for_each_measured (metric) {
        uint64_t bytes = ledger->high[metric] = census->bytes[metric];
        correct_counted_peaks(ledger, metric, bytes);
        ledger_estimate(ledger, metric, (Estimate){bytes, bytes, 0});
    }
    refresh_totals(ledger);
    for_each_measured (metric) {
        replace_tree(&ledger->last_trees[metric], census->trees[metric]);
        ledger->ignored_peak[metric] =
            MAX(ledger->ignored_peak[metric], census->ignored_bytes[metric]);
        Snapshot *peak = &ledger->peaks[metric];
        if (census->bytes[metric] > peak_of(ledger, metric) || !peak->trees[metric]) {
            peak->totals = ledger->totals;
            replace_tree(&peak->trees[metric], census->trees[metric]);
        }
    }
}

void ledger_raise_resident_peak(Ledger *ledger, uint64_t bytes, uint32_t stack)
{
    Snapshot *peak = &ledger->peaks[METRIC_RESIDENT];
    if (bytes <= peak_of(ledger, METRIC_RESIDENT) || !peak->trees[METRIC_RESIDENT])
        return;
    g_autoptr(GArray) tree = g_array_copy(peak->trees[METRIC_RESIDENT]);
    Share excess = {.stack = stack, .bytes = bytes - peak_of(ledger, METRIC_RESIDENT)};
    g_array_append_val(tree, excess);
    replace_tree(&peak->trees[METRIC_RESIDENT], tree);
    peak->totals.bytes[METRIC_RESIDENT] = bytes;
}

static Snapshot snapshot_now(Ledger *ledger, bool detailed, bool fresh)
{
    refresh_totals(ledger);
    Snapshot snapshot = {.totals = ledger->totals};
    for (Metric metric = 0; detailed && metric < METRIC_COUNT; metric++) {
        if (ledger->trackers[metric])
            snapshot.trees[metric] = peak_tracker_tree_now(ledger->trackers[metric]);
        if (fresh && ledger->last_trees[metric]) {
            snapshot.trees[metric] = g_array_ref(ledger->last_trees[metric]);
            snapshot.totals.bytes[metric] = tree_bytes(snapshot.trees[metric]);
        }
    }
    return snapshot;
}

bool ledger_snapshot_is_due(const Ledger *ledger)
{
    return timeline_is_due(&ledger->timeline, accounting_time(ledger->accounting));
}

/* By default a twentieth of the run so far, or of its first two seconds. */
uint64_t ledger_tree_overdue_us(const Ledger *ledger)
{
    const Accounting *accounting = ledger->accounting;
    uint64_t gap_us = accounting->time_us - ledger->last_tree_us;
    uint64_t longest_us =
        MAX(accounting->time_us, 2 * G_USEC_PER_SEC) / 200 * accounting->detailed_freq;
    return gap_us > longest_us ? gap_us : 0;
}

/* A process's own history has trees only at its peaks, its marks and its end. */
bool ledger_next_is_detailed(const Ledger *ledger)
{
    return !ledger->whole && (ledger->timeline.taken + 1) % ledger->accounting->detailed_freq == 0;
}

void ledger_take_snapshot(Ledger *ledger, bool fresh)
{
    bool detailed = ledger_next_is_detailed(ledger) || (fresh && ledger_tree_overdue_us(ledger));
    Snapshot snapshot = snapshot_now(ledger, detailed, fresh);
    if (snapshot.trees[METRIC_RESIDENT])
        ledger->last_tree_us = snapshot.totals.time_us;
    timeline_add(&ledger->timeline, &snapshot);
}

void ledger_mark(Ledger *ledger, const char *label)
{
    Snapshot snapshot = snapshot_now(ledger, true, true);
    snapshot.label = label;
    g_array_append_val(ledger->marks, snapshot);
}

/* Peaks of one moment share a snapshot. */
static void append_peak(GArray *snapshots, const Ledger *ledger, Metric metric)
{
    const Snapshot *peak = &ledger->peaks[metric];
    if (!ledger->trackers[metric] && !peak->trees[metric])
        return;
    unsigned i = 0;
    while (i < snapshots->len && memcmp(&g_array_index(snapshots, Snapshot, i).totals,
                                        &peak->totals, sizeof(Totals)) != 0)
        i++;
    if (i == snapshots->len)
        snapshots_append_copy(snapshots, &(Snapshot){.totals = peak->totals});
    Snapshot *snapshot = &g_array_index(snapshots, Snapshot, i);
    g_clear_pointer(&snapshot->trees[metric], g_array_unref);
    snapshot->trees[metric] = ledger->trackers[metric]
                                  ? peak_tracker_tree_at_peak(ledger->trackers[metric])
                                  : g_array_ref(peak->trees[metric]);
    snapshot->peaks |= 1U << metric;
}

static int compare_moments(const void *a, const void *b)
{
    const Snapshot *left = a, *right = b;
    return COMPARE(left->is_exit, right->is_exit) ?: COMPARE(left->totals.time, right->totals.time) ?: COMPARE(left->totals.time_us, right->totals.time_us);
}

static void append_all(GArray *snapshots, const GArray *more)
{
    for (unsigned i = 0; i < more->len; i++)
        snapshots_append_copy(snapshots, &g_array_index(more, Snapshot, i));
}

/* An estimate can be a little above the census that stands for the peak, and pages can outlast
 * their mapping by a moment. */
static uint64_t ceiling_of(const Ledger *ledger, const Totals *totals, Metric metric)
{
    bool comparable = totals->bytes[METRIC_MAPPED] && !ledger->accounting->ignored_stacks;
    return MIN(peak_of(ledger, metric), comparable ? totals->bytes[METRIC_MAPPED] : UINT64_MAX);
}

static void append_periodic(GArray *snapshots, const Ledger *ledger)
{
    const GArray *periodic = ledger->timeline.snapshots;
    for (unsigned i = 0; i < periodic->len; i++) {
        const Snapshot *snapshot = &g_array_index(periodic, Snapshot, i);
        bool fits = true;
        for_each_measured (metric)
            fits &= snapshot->totals.bytes[metric] <= ceiling_of(ledger, &snapshot->totals, metric);
        if (fits)
            snapshots_append_copy(snapshots, snapshot);
    }
}

static void finish_snapshot(Snapshot *snapshot, const Ledger *ledger)
{
    Totals *totals = &snapshot->totals;
    if (!snapshot->trees[METRIC_RESIDENT])
        totals->bytes[METRIC_RESIDENT] =
            MAX(totals->bytes[METRIC_RESIDENT], totals->bytes[METRIC_ANON]);
    /* Unlike a periodic snapshot, a counted metric's peak cannot be left out. */
    for_each_measured (metric) {
        if (snapshot->peaks && !snapshot->trees[metric])
            totals->bytes[metric] = MIN(totals->bytes[metric], ceiling_of(ledger, totals, metric));
    }
    if (ledger->accounting->time_unit == TIME_MS)
        totals->time /= 1000;
}

History *ledger_history(Ledger *ledger)
{
    ledger_settle(ledger);
    g_autoptr(GArray) fixed = snapshots_create();
    Snapshot last = snapshot_now(ledger, true, true);
    last.is_exit = true;
    g_array_append_val(fixed, last);
    History *history = history_create();
    for (Metric metric = 0; metric < METRIC_COUNT; metric++) {
        append_peak(fixed, ledger, metric);
        if (ledger->trackers[metric])
            history->activity[metric] = peak_tracker_activity(ledger->trackers[metric]);
    }
    append_periodic(history->snapshots, ledger);
    snapshots_cull(history->snapshots, ledger->accounting->max_snapshots - fixed->len);
    append_all(history->snapshots, fixed);
    append_all(history->snapshots, ledger->marks);
    g_array_sort(history->snapshots, compare_moments);
    for (unsigned i = 0; i < history->snapshots->len; i++)
        finish_snapshot(&g_array_index(history->snapshots, Snapshot, i), ledger);
    return history;
}
