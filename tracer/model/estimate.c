#include "tracer/model/estimate.h"

#include <stdlib.h>

void estimate_begin(AddressSpace *space)
{
    space->residency = g_new0(Residency, 1);
    space->model->tree = space->model->tree ?: g_new0(TreeEstimate, 1);
}

void estimate_set_own(AddressSpace *space, Metric metric, uint64_t bytes)
{
    space->model->tree->own[metric] += bytes - space->residency->own[metric];
    space->residency->own[metric] = bytes;
}

void estimate_set(AddressSpace *space, Metric metric, uint64_t bytes)
{
    TreeEstimate *tree = space->model->tree;
    tree->summed[metric] += bytes - space->residency->estimate[metric];
    space->residency->estimate[metric] = bytes;
}

static uint64_t certain_bytes(const AddressSpace *space, Metric metric)
{
    const Residency *residency = space->residency;
    return residency->estimate[metric] -
           MIN(residency->estimate[metric], residency->counters.drift_bytes);
}

static void note_size(const AddressSpace *space, Metric metric)
{
    const AddressSpace **largest = &space->model->tree->largest[metric];
    if (!*largest || certain_bytes(space, metric) > certain_bytes(*largest, metric))
        *largest = space;
}

static Estimate estimate_of(const AddressSpace *space, Metric metric)
{
    uint64_t bytes = space->residency->estimate[metric];
    return (Estimate){bytes, bytes, space->residency->counters.drift_bytes};
}

/* The last census, plus what each process has gained since, errs upward. What is shown leaves out
 * the doubtful part, but is no less than any one process has. */
void estimate_tree(Model *model)
{
    TreeEstimate *tree = model->tree;
    for_each_measured (metric) {
        if (model->spaces.length == 1) {
            AddressSpace *only = g_queue_peek_head(&model->spaces);
            tree->shared[metric] = 0;
            tree->doubt[metric] = 0;
            estimate_set_own(only, metric, only->residency->estimate[metric]);
        }
        uint64_t sum = MAX(tree->shared[metric] + (int64_t)tree->own[metric], 0);
        uint64_t upper = MIN(sum, tree->summed[metric]);
        uint64_t drift = model->spaces.length > 1 ? tree->drift_bytes : 0;
        uint64_t lower = sum - MIN(sum, tree->doubt[metric] + drift);
        if (tree->largest[metric])
            lower = MAX(lower, certain_bytes(tree->largest[metric], metric));
        lower = MIN(lower, upper);
        ledger_estimate(model->recorder->whole, metric,
                        (Estimate){upper, lower, MAX(upper - lower, tree->drift_bytes)});
    }
}

/* Pages of files and shared memory may be another's too, so their gain counts and their loss does
 * not. A relative's counters do not show copy-on-write, but its faults do. */
static void enter_change(AddressSpace *space, Metric metric, const Counters *counters,
                         int64_t faulted)
{
    Residency *residency = space->residency;
    uint64_t bytes =
        counters->bytes[metric] - MIN(counters->bytes[metric], residency->ignored[metric]);
    int64_t objects =
        (int64_t)(counters->bytes[metric] - counters->private_bytes -
                  (residency->counters.bytes[metric] - residency->counters.private_bytes));
    int64_t anon = (int64_t)(bytes - residency->estimate[metric]) - objects;
    int64_t copied = space_is_related(space) ? MAX(faulted - anon, 0) : 0;
    int64_t wanted = (int64_t)residency->own[metric] + anon + copied + MAX(objects, 0);
    int64_t own = CLAMP(wanted, 0, (int64_t)bytes);
    space->model->tree->doubt[metric] += llabs(objects) + copied + MAX(own - wanted, 0);
    estimate_set_own(space, metric, own);
    estimate_set(space, metric, bytes);
}

/* The faults are read after the counters, so they may include pages that those show next time. */
static void enter_unshared(Residency *residency, const Counters *counters, int64_t faulted)
{
    int64_t change = (int64_t)(counters->private_bytes - residency->counters.private_bytes);
    int64_t grown = MAX(change - residency->early_bytes, faulted);
    int64_t bytes = (int64_t)residency->unshared_bytes + (change < 0 ? change + faulted : grown);
    residency->early_bytes = MAX(faulted - MAX(change - residency->early_bytes, 0), 0);
    residency->unshared_bytes = CLAMP(bytes, 0, (int64_t)counters->private_bytes);
}

static void set_counters(AddressSpace *space, Counters counters)
{
    space->model->tree->drift_bytes +=
        counters.drift_bytes - space->residency->counters.drift_bytes;
    space->residency->counters = counters;
}

void estimate_enter_counters(AddressSpace *space, Counters counters)
{
    Residency *residency = space->residency;
    Model *model = space->model;
    uint64_t faults = space_is_related(space) ? proc_read_faults(&space->files) : residency->faults;
    int64_t faulted = (int64_t)((faults - MIN(faults, residency->faults)) * model->page_bytes);
    if (faulted || memcmp(counters.bytes, residency->counters.bytes, sizeof counters.bytes) != 0) {
        space_note_change(space);
        model->changed_since_save = true;
    }
    for_each_measured (metric)
        enter_change(space, metric, &counters, faulted);
    enter_unshared(residency, &counters, faulted);
    set_counters(space, counters);
    residency->faults = faults;
    for_each_measured (metric) {
        note_size(space, metric);
        ledger_estimate(space->map->ledger, metric, estimate_of(space, metric));
    }
}

/* Entered now, or the counters would hide the loss of one file's pages behind a gain of another's.
 */
void estimate_object_loss(AddressSpace *space, Range range)
{
    Residency *residency = space->residency;
    Counters counters = residency->counters;
    uint64_t *bytes = counters.bytes;
    range_map_for_each (mapping, space->map->mappings, range) {
        uint64_t held = mapping->shmem ? bytes[METRIC_ANON] - counters.private_bytes
                                       : bytes[METRIC_RESIDENT] - bytes[METRIC_ANON];
        uint64_t lost = MIN(held, range_bytes(range_overlap(mapping->range, range)));
        bytes[METRIC_RESIDENT] -= mapping->object ? lost : 0;
        bytes[METRIC_ANON] -= mapping->object && mapping->shmem ? lost : 0;
    }
    for_each_measured (metric)
        enter_change(space, metric, &counters, 0);
    set_counters(space, counters);
}

void estimate_fork(AddressSpace *space, AddressSpace *parent)
{
    Model *model = space->model;
    parent->residency->faults = proc_read_faults(&parent->files);
    parent->residency->lent_bytes += parent->residency->unshared_bytes;
    parent->residency->unshared_bytes = 0;
    parent->residency->borrowers++;
    space->residency->lender_pid = parent->owner->pid;
    set_counters(space, space->owner->at_fork);
    model->tree->related_spaces += space->family->members > 2 ? 1 : 2;
    range_map_erase(parent->map->known_resident, RANGE_ALL);
    for_each_measured (metric) {
        model->tree->shared[metric] += (int64_t)parent->residency->own[metric];
        estimate_set_own(parent, metric, 0);
        uint64_t inherited = space->owner->at_fork.bytes[metric];
        space->residency->ignored[metric] = MIN(parent->residency->ignored[metric], inherited);
        estimate_set(space, metric, inherited - space->residency->ignored[metric]);
        ledger_estimate(space->map->ledger, metric, estimate_of(space, metric));
    }
    model->census_is_current = false;
}

static void return_borrowed(const AddressSpace *space)
{
    const Tracee *lender = tracee_find(space->model, space->residency->lender_pid);
    if (!lender || !lender->space || lender->space->family != space->family)
        return;
    Residency *residency = lender->space->residency;
    if (residency->borrowers && --residency->borrowers == 0) {
        residency->unshared_bytes += residency->lent_bytes;
        residency->lent_bytes = 0;
    }
}

static void forget_size(const AddressSpace *space, Metric metric)
{
    Model *model = space->model;
    if (model->tree->largest[metric] != space)
        return;
    model->tree->largest[metric] = NULL;
    queue_for_each (other, AddressSpace, &model->spaces) {
        if (other != space)
            note_size(other, metric);
    }
}

void estimate_end(AddressSpace *space)
{
    TreeEstimate *tree = space->model->tree;
    const Residency *residency = space->residency;
    for_each_measured (metric) {
        /* Nobody else may have had the rest, unless it has only ever borrowed that. */
        if (space->scan || residency->borrowers || !space_is_related(space))
            tree->doubt[metric] += residency->estimate[metric] -
                                   MIN(residency->estimate[metric], residency->own[metric]);
        estimate_set_own(space, metric, 0);
        estimate_set(space, metric, 0);
        forget_size(space, metric);
    }
    set_counters(space, (Counters){0});
    if (space->maps_unreadable && space_is_related(space))
        return_borrowed(space);
    space->model->census_is_current = false;
    if (space_is_related(space))
        tree->related_spaces -= space->family->members == 2 ? 2 : 1;
    g_clear_pointer(&space->residency, g_free);
}
