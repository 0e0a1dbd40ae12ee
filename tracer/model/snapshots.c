#include "tracer/model/snapshots.h"

#include "base/units.h"
#include "tracer/model/estimate.h"
#include "tracer/model/residency.h"

enum {
    /* A tree's figure is shown while at most one part in this many is in doubt. */
    DOUBT_PARTS = 32,
    /* An overdue tree may take one part in this many of the time since the last. */
    OVERDUE_PARTS = 8,
};
#define SMALL_DOUBT_BYTES (120 * KIB)

/* A call in flight is filling or emptying pages that lie outside the model. */
static bool is_in_transit(const AddressSpace *space)
{
    return space->busy.length && !space->maps_unreadable &&
           space->residency->counters.bytes[METRIC_RESIDENT] > space->map->bytes[METRIC_MAPPED];
}

static bool is_in_doubt(const Model *model, const Ledger *ledger)
{
    bool is_tree = !ledger->whole && model->spaces.length > 1;
    double allowed =
        is_tree ? 1.0 / DOUBT_PARTS : ledger->accounting->peak_inaccuracy_percent / 200;
    for_each_measured (metric) {
        const Estimate *estimate = &ledger->estimates[metric];
        if (estimate->doubt_bytes > SMALL_DOUBT_BYTES &&
            (double)estimate->doubt_bytes > (double)estimate->bytes * allowed)
            return true;
    }
    return false;
}

/* Fresh counters would only add to the doubt. */
static bool must_wait(const Model *model, const Ledger *ledger)
{
    return is_in_doubt(model, ledger) && !model_can_afford(model);
}

static bool is_refreshed(const Model *model)
{
    return model->tree->refreshed_us == model_now_us(model);
}

static void take_own(AddressSpace *space)
{
    Model *model = space->model;
    Ledger *ledger = space->map->ledger;
    if (must_wait(model, ledger))
        return;
    if (!is_refreshed(model))
        residency_refresh(space);
    if (is_in_doubt(model, ledger) && model_can_afford(model))
        residency_take_own_census(space);
    if (!is_in_transit(space) && !is_in_doubt(model, ledger))
        ledger_take_snapshot(ledger, false);
}

static void take_whole(Model *model, bool is_owed)
{
    Ledger *whole = model->recorder->whole;
    if (!is_owed &&
        (must_wait(model, whole) || !(is_refreshed(model) || residency_can_visit_all(model))))
        return;
    if (!is_refreshed(model))
        residency_refresh_all(model);
    queue_for_each (space, AddressSpace, &model->spaces) {
        if (is_in_transit(space))
            return;
    }
    bool wanted = ledger_next_is_detailed(whole) || is_in_doubt(model, whole);
    if (!model->census_is_current && (is_owed || (wanted && model_can_afford(model))))
        residency_take_census(model);
    if (model->census_is_current || !is_in_doubt(model, whole))
        ledger_take_snapshot(whole, model->census_is_current);
}

void snapshots_on_stop(Model *model, Tracee *tracee)
{
    AddressSpace *space = tracee->space;
    if (space && space->is_unmapping)
        return;
    model->budget = &model->timer_budget; /* the other is for catching peaks */
    if (ledger_snapshot_is_due(model->recorder->whole))
        take_whole(model, false);
    if (space && space->owner == tracee && ledger_snapshot_is_due(tracee->ledger))
        take_own(space);
    model->budget = &model->stop_budget;
}

void snapshots_on_tick(Model *model)
{
    Ledger *whole = model->recorder->whole;
    bool is_owed = ledger_tree_overdue_us(whole) > OVERDUE_PARTS * model->tree->census_cpu_us;
    if (is_owed || ledger_snapshot_is_due(whole))
        take_whole(model, is_owed);
    if (!is_refreshed(model))
        return; /* there was no time to read them all */
    queue_for_each (space, AddressSpace, &model->spaces) {
        if (!ledger_snapshot_is_due(space->map->ledger))
            continue;
        if (model_can_afford(model))
            model_notify(model, before_census, space);
        take_own(space);
    }
}
