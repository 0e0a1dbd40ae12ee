#include "tracer/residency.h"

#include "tracer/audit.h"
#include "tracer/drift.h"
#include "tracer/estimate.h"
#include "tracer/image.h"
#include "tracer/sighting.h"
#include "tracer/stack_watch.h"

#include <errno.h>
#include <time.h>

enum {
    VERY_FEW_IMAGES = 4,
    FEW_IMAGES = 32,
    /* In tolerances. Faults overstate copy-on-write, and a census of relatives is slow. */
    MARGIN_WITH_RELATIVES = 6,
};

void residency_note_change(Image *image)
{
    image->residency.scan_is_current = image->session->residency.is_current = false;
}

Counters residency_refresh(Image *image)
{
    Counters counters = image_read_counters(image);
    if (counters.valid) {
        estimate_enter_counters(image, counters);
        estimate_tree(image->session);
    }
    return counters;
}

void residency_refresh_all(Session *session)
{
    int64_t since_us = g_get_monotonic_time();
    queue_for_each (image, Image, &session->images) {
        Counters counters = image_read_counters(image);
        if (counters.valid)
            estimate_enter_counters(image, counters);
    }
    estimate_tree(session);
    session->residency.refreshed_us = session_now_us(session);
    session->residency.unchecked_drop_bytes = 0;
    if (session->images.length > FEW_IMAGES)
        session_spend(session, since_us);
}

bool residency_can_visit_all(const Session *session)
{
    return session->images.length <= FEW_IMAGES || session_can_afford(session);
}

void residency_begin(Image *image, Image *parent)
{
    Session *session = image->session;
    if (parent) {
        estimate_fork(image, parent);
        return;
    }
    image->family = g_memdup2(&(Family){.members = 1}, sizeof(Family));
    int reason = residency_refresh(image).valid ? 0 : image->files.errors[PROC_STATM];
    if (reason && (reason != ESRCH || !image->files.dir.path[0])) {
        g_autofree char *trouble = proc_files_trouble(&image->files, PROC_STATM);
        for_each_measured (metric)
            session_lose_metric(session, metric, g_strconcat("cannot read ", trouble, NULL));
    }
    if (session->attached && !image->owner->has_execed) {
        g_autofree char *status = proc_files_read(&image->files, PROC_STATUS);
        image->residency.earlier_high_bytes = proc_bytes(status, "VmHWM");
    }
}

void residency_end(Image *image)
{
    estimate_end(image);
    g_clear_pointer(&image->residency.scan, scan_destroy);
}

/* Scans the image, unless its last scan still holds or it can no longer be read. */
static void take_own_census(Image *image)
{
    Residency *residency = &image->residency;
    Session *session = image->session;
    Counters counters = image_read_counters(image);
    if (counters.valid)
        estimate_enter_counters(image, counters);
    if (counters.valid && (!residency->scan_is_current || image_is_related(image))) {
        audit_check(image, counters, true);
        stack_watch_measure_all(image->owner);
        Scan *scan = sighting_scan(image, image_is_related(image));
        if (scan) {
            g_clear_pointer(&residency->scan, scan_destroy);
            residency->scan = scan;
            residency->scan_is_current = true;
        }
    }
    if (!residency->scan || !counters.valid)
        return;
    g_auto(Census) census;
    census_of_process(&census, &session->recorder->books, residency->scan);
    ledger_enter_census(image->space->ledger, &census);
    if (session->images.length == 1)
        ledger_enter_census(session->recorder->whole, &census);
    for_each_measured (metric)
        residency->ignored[metric] = census.ignored_bytes[metric] + census.own_bytes[metric];
    if (drift_reset(image, &census) && (counters = image_read_counters(image)).valid)
        estimate_enter_counters(image, counters);
    for_each_measured (metric)
        estimate_set(image, metric, census.bytes[metric]);
    if (session->images.length == 1) {
        estimate_tree(session);
        session->residency.is_current = true;
    }
}

static void take_tree_census(Session *session)
{
    TreeResidency *tree = &session->residency;
    g_autoptr(GPtrArray) scans = g_ptr_array_new();
    queue_for_each (image, Image, &session->images)
        take_own_census(image);
    if (session->images.length == 1)
        return;
    estimate_tree(session); /* which the census is about to judge */
    queue_for_each (image, Image, &session->images) {
        /* A child that is leaving by exec has only what it shares, or has been measured. */
        bool leaving = image->execs_in_flight && image_is_related(image);
        if (!image->residency.scan || leaving)
            continue;
        g_ptr_array_add(scans, image->residency.scan);
        for_each_measured (metric)
            estimate_set_own(
                image, metric,
                MIN(scan_private_bytes(image->residency.scan), image->residency.estimate[metric]));
    }
    if (!scans->len)
        return;
    g_auto(Census) census;
    census_of_tree(&census, &session->recorder->books, scans);
    ledger_enter_census(session->recorder->whole, &census);
    for_each_measured (metric) {
        tree->shared[metric] = (int64_t)(census.bytes[metric] - tree->own[metric]);
        tree->doubt[metric] = 0;
    }
    tree->is_current = true;
}

static uint64_t cpu_time_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * G_USEC_PER_SEC + now.tv_nsec / 1000;
}

/* `image` is NULL for the tree's. */
static void take_census(Session *session, Image *image)
{
    uint64_t spent_us = session->budget->spent_us;
    int64_t since_us = g_get_monotonic_time();
    if (image) {
        take_own_census(image);
    } else {
        uint64_t cpu_us = cpu_time_us();
        take_tree_census(session);
        session->residency.census_cpu_us = cpu_time_us() - cpu_us;
    }
    session->budget->spent_us = spent_us; /* its parts have charged themselves */
    session_spend(session, since_us);
}

void residency_take_census(Session *session)
{
    take_census(session, NULL);
}

void residency_take_own_census(Image *image)
{
    take_census(image->session, image);
}

/* Any new high gets its census if there is time to spare, or if most of the memory is about to go,
 * which takes far longer. Otherwise only one beyond the tolerance does. */
static int own_margin(const Session *session, uint64_t drop_bytes)
{
    bool most = drop_bytes > session->residency.summed[METRIC_RESIDENT] / 2;
    return most || session_can_afford(session) ? 0 : 1;
}

static bool tree_would_lose_peak(Session *session, uint64_t drop_bytes, int margin)
{
    TreeResidency *tree = &session->residency;
    Ledger *whole = session->recorder->whole;
    if (session->images.length == 1)
        return ledger_would_lose_peak(whole, drop_bytes, margin);
    /* The others may have grown without a call. */
    tree->unchecked_drop_bytes += drop_bytes;
    uint64_t tolerance = ledger_tolerance(whole, METRIC_ANON);
    if (tree->unchecked_drop_bytes >
        tolerance * (residency_can_visit_all(session) ? 1 : MARGIN_WITH_RELATIVES))
        residency_refresh_all(session);
    bool slow = tree->related_images || session->images.length > FEW_IMAGES;
    margin *= slow ? MARGIN_WITH_RELATIVES : 1;
    uint64_t grace = margin > 1 ? (margin - 1) * tolerance / 2 : 0;
    return ledger_would_lose_peak(whole, drop_bytes - MIN(drop_bytes, grace), margin);
}

static bool is_ignored_within(const Image *image, Range range)
{
    const Books *books = &image->session->recorder->books;
    if (!books->ignored_stacks)
        return false;
    range_map_for_each (mapping, image->space->mappings, range) {
        if (books_ignore(books, mapping->use_stack))
            return true;
    }
    return range_map_first(image->space->touched, range);
}

/* The kernel's counters may be too approximate to show the peak that is about to end. */
static void correct_drift(Image *image, Released leaving)
{
    if (!drift_may_hide_peak(image, leaving))
        return;
    take_census(image->session, image);
    estimate_tree(image->session);
}

static void catch_peak(Image *image, uint64_t drop_bytes, int margin)
{
    Session *session = image->session;
    if (tree_would_lose_peak(session, drop_bytes, margin))
        take_census(session, NULL);
    else if (ledger_would_lose_peak(image->space->ledger, drop_bytes, margin))
        take_census(session, image);
}

/* Most truncations are of other files, so the size of the possible loss earns no closer look. */
static void before_truncation_in(Image *image)
{
    if (!(image->space->shmem_bytes || image->blind) || !residency_refresh(image).valid)
        return;
    correct_drift(image, (Released){.unknown_bytes = image->space->shmem_bytes});
    const Counters *counters = &image->residency.counters;
    catch_peak(image, counters->bytes[METRIC_ANON] - counters->private_bytes,
               own_margin(image->session, 0));
}

void residency_before_truncation(Image *caller)
{
    Session *session = caller->session;
    if (!residency_can_visit_all(session)) {
        before_truncation_in(caller);
        return;
    }
    uint64_t spent_us = session->budget->spent_us;
    int64_t since_us = g_get_monotonic_time();
    queue_for_each (image, Image, &session->images)
        before_truncation_in(image);
    session->budget->spent_us = spent_us;
    session_spend(session, since_us);
}

void residency_before_release(Image *image, Range range)
{
    Session *session = image->session;
    Residency *residency = &image->residency;
    Counters counters = residency_refresh(image);
    audit_check(image, counters, false);
    Released leaving = drift_measure(image, range);
    correct_drift(image, leaving);
    uint64_t drop = image->blind ? range_bytes(range) : space_mapped_within(image->space, range);
    drop = counters.valid ? MIN(drop, residency->counters.bytes[METRIC_RESIDENT]) : 0;
    catch_peak(image, drop, own_margin(session, drop));
    drift_note_release(image, leaving);
    if (session->images.length > 1 && counters.valid)
        estimate_object_loss(image, range);
    bool ignored = is_ignored_within(image, range);
    for_each_measured (metric) {
        if (ignored)
            residency->ignored[metric] -= MIN(residency->ignored[metric], drop);
        if (image_is_related(image)) {
            uint64_t own_drop = MIN(residency->own[metric], drop);
            estimate_set_own(image, metric, residency->own[metric] - own_drop);
            session->residency.doubt[metric] += own_drop;
        }
    }
    residency_note_change(image);
}

void residency_after_acquisition(Image *image)
{
    Session *session = image->session;
    bool tree_peaked = ledger_has_just_peaked(session->recorder->whole);
    if (tree_peaked && session->images.length <= VERY_FEW_IMAGES)
        residency_refresh_all(session);
    else if (tree_peaked || ledger_has_just_peaked(image->space->ledger))
        residency_refresh(image);
}

/* The kernel's own high-water mark shows a peak that was ended by reclaim, or by a call that we do
 * not stop at. It comes from per-CPU counters, each of which may be a batch of pages off. */
static void check_high_water_mark(Image *image)
{
    Session *session = image->session;
    Ledger *ledger = image->space->ledger;
    g_autofree char *status = proc_files_read(&image->files, PROC_STATUS);
    uint64_t high = proc_bytes(status, "VmHWM");
    high -= MIN(high, image->residency.ignored[METRIC_RESIDENT]);
    uint64_t peak = ledger->peaks[METRIC_RESIDENT].totals.bytes[METRIC_RESIDENT];
    uint64_t slack = 2 * ledger_tolerance(ledger, METRIC_RESIDENT);
    if (high <= peak + slack || high <= image->residency.earlier_high_bytes ||
        session->recorder->books.ignored_stacks)
        return;
    if (high <= peak + slack + drift_kernel_error(session))
        return;
    uint32_t unobserved = session_pseudo_stack(session, FRAME_UNOBSERVED);
    for (; ledger; ledger = ledger->whole)
        ledger_raise_resident_peak(ledger, high, unobserved);
}

void residency_before_loss(Image *image, bool keep_own)
{
    Session *session = image->session;
    Counters counters = residency_refresh(image);
    if (!counters.valid)
        return;
    audit_check(image, counters, keep_own);
    if (keep_own)
        correct_drift(image, (Released){.unknown_bytes = counters.bytes[METRIC_MAPPED]});
    uint64_t drop = image->residency.counters.bytes[METRIC_RESIDENT];
    if (image_is_related(image)) {
        /* It frees only what it has gained, and what its relatives have copied. */
        if (session->images.length <= FEW_IMAGES)
            residency_refresh_all(session);
        drop = MIN(drop, session->residency.own[METRIC_RESIDENT]);
    }
    if (tree_would_lose_peak(session, drop, own_margin(session, drop)))
        take_census(session, NULL);
    else if (keep_own)
        take_census(session, image);
    if (keep_own)
        check_high_water_mark(image);
}

/* A peak that has stopped rising gets its census now, which gives it the right time and makes it
 * safe from reclaim. Copy-on-write shows in no counter, so relatives get one whenever affordable.
 */
void residency_poll(Session *session)
{
    Ledger *whole = session->recorder->whole;
    if (!residency_can_visit_all(session))
        return;
    uint64_t before = whole->estimates[METRIC_RESIDENT].upper_bytes;
    residency_refresh_all(session);
    bool polling = session->mode == MODE_POLLING;
    queue_for_each (image, Image, &session->images) {
        if (session_can_afford(session) && !image->execs_in_flight && !image->measured_at_exit &&
            (polling || session->images.length <= FEW_IMAGES))
            audit_check(image, image_read_counters(image), polling);
    }
    if (session->residency.is_current || !session_can_afford(session))
        return;
    bool rising = whole->estimates[METRIC_RESIDENT].upper_bytes > before;
    if (session->residency.related_images ||
        (ledger_is_past_peak(whole, 0) && (polling || !rising)))
        take_census(session, NULL);
}
