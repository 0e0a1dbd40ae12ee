#include "tracer/agent/allowance.h"

#include "base/units.h"

static int64_t headroom_of(const Ledger *ledger, int64_t spare_bytes)
{
    int64_t headroom = INT64_MAX;
    for_each_measured (metric) {
        uint64_t peak = ledger->peaks[metric].totals.bytes[metric];
        headroom = MIN(headroom, (int64_t)(peak - ledger->estimates[metric].upper_bytes));
    }
    /* A high that has yet to get its census must not fall. */
    return ledger_is_past_peak(ledger, 1) ? INT64_MIN : MAX(headroom, 0) + spare_bytes;
}

/* Other processes grow unseen, so in a tree no large fall is left to the agent. */
void allowance_update(Agent *agent)
{
    const Model *model = agent->space->model;
    const Ledger *own = agent->space->map->ledger, *whole = model->recorder->whole;
    int64_t unseen = (int64_t)ledger_tolerance(own, METRIC_ANON) / 2;
    int64_t tree_spare = 2 * (int64_t)ledger_tolerance(whole, METRIC_ANON);
    bool is_alone = model->spaces.length == 1;
    bool has_huge =
        agent->uses_huge_pages || g_strcmp0(model->recorder->facts->machine.thp, "always") == 0;
    Allowance *allowance = &agent->config.allowance;
    int64_t headroom = headroom_of(own, unseen);
    if (!is_alone && !ledger_is_past_peak(whole, 1))
        headroom = MIN(headroom, headroom_of(whole, tree_spare));
    *allowance = (Allowance){
        .unseen_bytes = unseen,
        .headroom_bytes =
            agent->may_raise_allowance ? headroom : MIN(headroom, allowance->headroom_bytes),
        .fall_bytes = is_alone ? INT64_MAX : tree_spare,
        .peak_bytes = own->peaks[METRIC_RESIDENT].totals.bytes[METRIC_RESIDENT],
        .huge_bytes = has_huge ? model->page_bytes * (model->page_bytes / 8) : 0,
    };
    agent->may_raise_allowance = false;
}
