#include "tracer/snapshots.h"

#include "profile/units.h"
#include "tracer/residency.h"
#include "tracer/stack_watch.h"

enum {
    /* A tree's figure is shown while at most one part in this many is in doubt. */
    DOUBT_PARTS = 32,
    /* An overdue tree may take one part in this many of the time since the last. */
    OVERDUE_PARTS = 8,
};
#define SMALL_DOUBT_BYTES (120 * KIB)

/* A call in flight is filling or emptying pages that lie outside the model. */
static bool is_in_transit(const Image *image)
{
    return image->busy.length && !image->blind &&
           image->residency.counters.bytes[METRIC_RESIDENT] > image->space->bytes[METRIC_MAPPED];
}

static bool is_in_doubt(const Session *session, const Ledger *ledger)
{
    bool is_tree = !ledger->whole && session->images.length > 1;
    double allowed = is_tree ? 1.0 / DOUBT_PARTS : ledger->books->peak_inaccuracy_percent / 200;
    for_each_measured (metric) {
        const Estimate *estimate = &ledger->estimates[metric];
        if (estimate->doubt_bytes > SMALL_DOUBT_BYTES &&
            (double)estimate->doubt_bytes > (double)estimate->bytes * allowed)
            return true;
    }
    return false;
}

/* Fresh counters would only add to the doubt. */
static bool must_wait(const Session *session, const Ledger *ledger)
{
    return is_in_doubt(session, ledger) && !session_can_afford(session);
}

static bool is_refreshed(const Session *session)
{
    return session->residency.refreshed_us == session_now_us(session);
}

static void take_own(Image *image)
{
    Session *session = image->session;
    Ledger *ledger = image->space->ledger;
    if (must_wait(session, ledger))
        return;
    if (!is_refreshed(session))
        residency_refresh(image);
    if (is_in_doubt(session, ledger) && session_can_afford(session))
        residency_take_own_census(image);
    if (!is_in_transit(image) && !is_in_doubt(session, ledger))
        ledger_take_snapshot(ledger, false);
}

static void take_whole(Session *session, bool is_owed)
{
    Ledger *whole = session->recorder->whole;
    if (!is_owed &&
        (must_wait(session, whole) || !(is_refreshed(session) || residency_can_visit_all(session))))
        return;
    if (!is_refreshed(session))
        residency_refresh_all(session);
    queue_for_each (image, Image, &session->images) {
        if (is_in_transit(image))
            return;
    }
    bool wanted = ledger_next_is_detailed(whole) || is_in_doubt(session, whole);
    if (!session->residency.is_current && (is_owed || (wanted && session_can_afford(session))))
        residency_take_census(session);
    if (session->residency.is_current || !is_in_doubt(session, whole))
        ledger_take_snapshot(whole, session->residency.is_current);
}

void snapshots_on_stop(Session *session, Tracee *tracee)
{
    Image *image = tracee->image;
    if (image && image->is_unmapping)
        return;
    session->budget = &session->timer_budget; /* the other is for catching peaks */
    if (ledger_snapshot_is_due(session->recorder->whole))
        take_whole(session, false);
    if (image && image->owner == tracee && ledger_snapshot_is_due(tracee->ledger))
        take_own(image);
    session->budget = &session->stop_budget;
}

void snapshots_on_tick(Session *session)
{
    Ledger *whole = session->recorder->whole;
    bool is_owed = ledger_tree_overdue_us(whole) > OVERDUE_PARTS * session->residency.census_cpu_us;
    if (is_owed || ledger_snapshot_is_due(whole))
        take_whole(session, is_owed);
    if (!is_refreshed(session))
        return; /* there was no time to read them all */
    queue_for_each (image, Image, &session->images) {
        if (!ledger_snapshot_is_due(image->space->ledger))
            continue;
        if (session_can_afford(session))
            stack_watch_measure_all(image->owner);
        take_own(image);
    }
}
