#include "profile/compare/runs.h"

#include "base/error.h"

#include <stdlib.h>
#include <string.h>

const char *quantity_name(Quantity quantity)
{
    return quantity == QUANTITY_STACK ? "stack" : metric_names[quantity];
}

static void run_deinit(Run *run)
{
    g_free(run->path);
    g_clear_pointer(&run->profile, profile_destroy);
}

RunSet *run_set_create(const char *name)
{
    RunSet *set = g_new0(RunSet, 1);
    set->name = g_strdup(name);
    set->runs = g_array_new(false, true, sizeof(Run));
    g_array_set_clear_func(set->runs, (GDestroyNotify)run_deinit);
    return set;
}

void run_set_destroy(RunSet *set)
{
    g_free(set->name);
    g_free(set->label);
    g_array_unref(set->runs);
    g_free(set);
}

const Process *run_largest_process(const Run *run, Metric metric, const char *name)
{
    const Process *largest = NULL;
    for (unsigned i = 0; i < run->profile->processes->len; i++) {
        const Process *process = run->profile->processes->pdata[i];
        if ((!name || process_matches(process, name)) &&
            (!largest || process->peak[metric] > largest->peak[metric]))
            largest = process;
    }
    return largest;
}

static Query query_of(const RunSet *set, const Run *run, const Reading *reading, Metric metric)
{
    Query query = QUERY_DEFAULTS;
    query.metric = metric;
    query.at = set->label ?: reading->at_exit ? "exit" : "peak";
    query.process = reading->process;
    query.alloc_fns = reading->alloc_fns;
    query.depth = reading->depth;
    if (!query.process && reading->largest && run->profile->processes->len > 1)
        query.process = process_name(run_largest_process(run, metric, NULL));
    return query;
}

Selection *run_select(const RunSet *set, const Run *run, const Reading *reading, Metric metric,
                      GError **error)
{
    Query query = query_of(set, run, reading, metric);
    return selection_create(run->profile, &query, error);
}

static uint64_t bytes_without_overhead(const Snapshot *snapshot)
{
    const Totals *totals = &snapshot->totals;
    return totals->bytes[METRIC_HEAP] - totals->heap_extra_bytes - totals->stack_bytes;
}

static uint64_t stack_bytes(const Snapshot *snapshot)
{
    return snapshot->totals.stack_bytes;
}

static uint64_t highest(const History *history, uint64_t (*figure)(const Snapshot *))
{
    uint64_t most = 0;
    for (unsigned i = 0; i < history->snapshots->len; i++)
        most = MAX(most, figure(&g_array_index(history->snapshots, Snapshot, i)));
    return most;
}

static bool measure_metric(const RunSet *set, const Run *run, const Reading *reading, Metric metric,
                           uint64_t *bytes, GError **error)
{
    Query query = query_of(set, run, reading, metric);
    query.needs_no_trimmer = true;
    g_autoptr(Selection) selection = selection_create(run->profile, &query, error);
    if (!selection)
        return false;
    *bytes = selection->snapshot->totals.bytes[metric];
    if (!run->profile->from_massif)
        return true;
    bool is_peak = !set->label && !reading->at_exit;
    if (is_peak && *bytes == 0)
        return fail(error, "Massif saw no memory at all; for a static program or another "
                           "allocator, record with pagetrace");
    if (metric == METRIC_HEAP && reading->without_overhead)
        *bytes = is_peak ? highest(selection->history, bytes_without_overhead)
                         : bytes_without_overhead(selection->snapshot);
    return true;
}

static bool measure_threads(const Process *process, uint64_t *bytes, GError **error)
{
    for (unsigned i = 0; i < process->threads->len; i++) {
        const Thread *thread = &g_array_index(process->threads, Thread, i);
        if (thread->unavailable)
            return fail(error, "the stack use of thread %d of %s is unknown (%s)", thread->tid,
                        process_name(process), thread->unavailable);
        *bytes = MAX(*bytes, thread->stack_used);
    }
    return true;
}

static bool measure_stack(const RunSet *set, const Run *run, const Reading *reading,
                          uint64_t *bytes, GError **error)
{
    const Profile *profile = run->profile;
    if (set->label || reading->at_exit)
        return fail(error, "stack use is known only for a whole run; gate it at the peak");
    if (reading->process && !run_largest_process(run, METRIC_MAPPED, reading->process))
        return fail(error, "no process '%s' in the profile", reading->process);
    *bytes = profile->from_massif ? highest(profile->history, stack_bytes) : 0;
    for (unsigned i = 0; profile->settings.stacks && i < profile->processes->len; i++) {
        const Process *process = profile->processes->pdata[i];
        if ((!reading->process || process_matches(process, reading->process)) &&
            !measure_threads(process, bytes, error))
            return false;
    }
    return *bytes > 0 || fail(error, "stack is unavailable; record with --stacks=yes");
}

typedef struct {
    uint64_t bytes;
    const Run *run;
} Sample;

static int sample_order(const void *left, const void *right)
{
    const Sample *a = left, *b = right;
    return COMPARE(a->bytes, b->bytes) ?: COMPARE(a->run, b->run);
}

bool run_set_measure(const RunSet *set, const Reading *reading, Quantity quantity, Figures *figures,
                     GError **error)
{
    unsigned count = set->runs->len;
    g_autofree Sample *samples = g_new0(Sample, count);
    bool is_estimate = false;
    for (unsigned i = 0; i < count; i++) {
        const Run *run = samples[i].run = run_set_at(set, i);
        is_estimate |= quantity == METRIC_HEAP && run->profile->settings.heap_sample_bytes;
        if (quantity == METRIC_HEAP && run->profile->heap_partial &&
            !run->profile->unavailable[METRIC_HEAP])
            return fail(error, "%s: heap is partial: %s; gate on anon instead", run->path,
                        run->profile->heap_partial);
        if (quantity == QUANTITY_STACK
                ? !measure_stack(set, run, reading, &samples[i].bytes, error)
                : !measure_metric(set, run, reading, quantity, &samples[i].bytes, error)) {
            g_prefix_error(error, "%s: ", run->path);
            return false;
        }
    }
    qsort(samples, count, sizeof *samples, sample_order);
    *figures = (Figures){
        .runs = count,
        .min = samples[0].bytes,
        .median = (samples[(count - 1) / 2].bytes + samples[count / 2].bytes) / 2,
        .max = samples[count - 1].bytes,
        .median_run = samples[count / 2].run,
        .max_run = samples[count - 1].run,
        .is_estimate = is_estimate,
    };
    return true;
}
