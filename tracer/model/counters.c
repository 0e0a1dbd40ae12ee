#include "tracer/model/counters.h"

#include "base/units.h"

#include <stdlib.h>
#include <unistd.h>

enum {
    THREADS_TO_TRY = 8,
    LEAST_BATCH_PAGES = 32,
    /* One fault can bring in many pages of a file, so their release says more about the figure. */
    OBJECT_WEIGHT = 32,
};
#define MEASURED_RANGE_BYTES (64 * MIB)

/* The last census, and what has happened since. */
typedef struct Drift {
    uint64_t bytes[METRIC_COUNT], raw[METRIC_COUNT]; /* the census, and the counters then */
    int64_t shmem_error_bytes; /* what the counter of shared memory lacked then */
    uint64_t faults;
    Released released;
} Drift;

/* The anonymous pages and those of files have a counter each. */
static uint64_t per_cpu_error(const Model *model)
{
    uint64_t cpus = sysconf(_SC_NPROCESSORS_ONLN);
    return 2 * cpus * MAX(LEAST_BATCH_PAGES, 2 * cpus) * model->page_bytes;
}

uint64_t drift_kernel_error(const Model *model)
{
    /* VmHWM is taken from the approximate counters even where the totals are exact. */
    return (model->counter_error_bytes ?: per_cpu_error(model)) / 2;
}

/* The run's first address space shows whether the counters are approximate. */
void counters_begin(AddressSpace *space)
{
    space->drift = g_new0(Drift, 1);
    if (space->owner != space->model->main || space->model->spaces.length > 1)
        return;
    uint64_t before = proc_read_counters(&space->files, false).bytes[METRIC_RESIDENT];
    g_autofree char *rollup = proc_files_read(&space->files, PROC_SMAPS_ROLLUP);
    uint64_t after = proc_read_counters(&space->files, false).bytes[METRIC_RESIDENT];
    uint64_t exact = proc_bytes(rollup, "Rss");
    if (rollup && (exact < MIN(before, after) || exact > MAX(before, after)))
        space->model->counter_error_bytes = per_cpu_error(space->model);
}

static bool matters(const AddressSpace *space)
{
    return space->model->counter_error_bytes &&
           space->model->counter_error_bytes > ledger_tolerance(space->map->ledger, METRIC_ANON) &&
           !space->maps_unreadable;
}

void drift_fork(const AddressSpace *parent, AddressSpace *child)
{
    if (!matters(parent))
        return;
    Counters raw = proc_read_counters(&child->files, child->map->shmem_bytes > 0);
    for_each_measured (metric) {
        child->drift->raw[metric] = raw.bytes[metric];
        child->drift->bytes[metric] = parent->residency->counters.private_bytes;
    }
}

static int64_t shmem_of(const Counters *counters)
{
    return (int64_t)(counters->bytes[METRIC_ANON] - counters->private_bytes);
}

static void drift_correct(AddressSpace *space, Counters *counters)
{
    if (!counters->valid || !matters(space))
        return;
    const Drift *drift = space->drift;
    uint64_t faults = proc_read_faults(&space->files);
    uint64_t faulted = (faults - MIN(faults, drift->faults)) * space->model->page_bytes;
    uint64_t shmem = MAX(shmem_of(counters) + drift->shmem_error_bytes, 0);
    counters->drift_bytes = faulted + drift->released.unknown_bytes;
    for_each_measured (metric) {
        uint64_t gone = drift->released.anon_bytes +
                        (metric == METRIC_RESIDENT ? drift->released.object_bytes : 0);
        int64_t change = (int64_t)(counters->bytes[metric] - drift->raw[metric]);
        int64_t bytes = (int64_t)drift->bytes[metric] + MAX(change, (int64_t)(faulted - gone));
        counters->bytes[metric] = CLAMP(bytes, 0, (int64_t)counters->bytes[METRIC_MAPPED]);
        counters->drift_bytes = MAX(counters->drift_bytes, (uint64_t)llabs(change));
    }
    counters->bytes[METRIC_ANON] =
        MIN(counters->bytes[METRIC_ANON], counters->bytes[METRIC_RESIDENT]);
    counters->private_bytes =
        counters->bytes[METRIC_ANON] - MIN(counters->bytes[METRIC_ANON], shmem);
}

Counters counters_read(AddressSpace *space)
{
    if (space->state != SPACE_LIVE)
        return (Counters){0};
    bool has_shmem = space->map->shmem_bytes > 0 || space->maps_unreadable;
    Counters counters = proc_read_counters(&space->files, has_shmem);
    /* The files of a thread that has exited describe nothing. */
    GList *link = space->owner->tasks.head;
    for (unsigned tries = 0; !counters.valid && link && tries < THREADS_TO_TRY;
         tries++, link = link->next) {
        const Task *task = link->data;
        if (task->tid == space->files.tid)
            continue;
        proc_files_move(&space->files, space->owner->pid, task->tid);
        counters = proc_read_counters(&space->files, has_shmem);
    }
    drift_correct(space, &counters);
    return counters;
}

bool drift_reset(AddressSpace *space, const Census *census)
{
    Model *model = space->model;
    if (!model->counter_error_bytes)
        return false;
    Counters raw = proc_read_counters(&space->files, space->map->shmem_bytes > 0);
    Drift *drift = space->drift;
    int64_t shmem = (int64_t)scan_shmem_bytes(space->scan);
    *drift = (Drift){.shmem_error_bytes = shmem - shmem_of(&raw),
                     .faults = proc_read_faults(&space->files)};
    for_each_measured (metric) {
        drift->raw[metric] = raw.bytes[metric];
        drift->bytes[metric] =
            census->bytes[metric] + census->ignored_bytes[metric] + census->own_bytes[metric];
    }
    /* Before Linux 6.2 the error goes with the threads, and no formula has it. */
    if (raw.valid && !space->busy.length && space->residency->counters.drift_bytes) {
        uint64_t error = llabs((int64_t)(drift->bytes[METRIC_ANON] - drift->raw[METRIC_ANON]));
        model->counter_error_bytes = MAX(model->counter_error_bytes, error);
    }
    return matters(space);
}

Released drift_measure(AddressSpace *space, Range range)
{
    if (!matters(space))
        return (Released){0};
    uint64_t resident = space->residency->counters.bytes[METRIC_RESIDENT];
    Released released = {0};
    if (range_bytes(range) > MAX(resident, MEASURED_RANGE_BYTES) ||
        !pages_count(&space->files, range, &released.anon_bytes, &released.object_bytes))
        released.unknown_bytes = MIN(range_bytes(range), space->map->bytes[METRIC_MAPPED]);
    return released;
}

static Released add(Released a, Released b)
{
    return (Released){a.anon_bytes + b.anon_bytes, a.object_bytes + b.object_bytes,
                      a.unknown_bytes + b.unknown_bytes};
}

bool drift_may_hide_peak(const AddressSpace *space, Released leaving)
{
    const Counters *counters = &space->residency->counters;
    if (!counters->drift_bytes)
        return false;
    Released all = add(space->drift->released, leaving);
    uint64_t others = all.anon_bytes + all.unknown_bytes;
    if (others + all.object_bytes <= ledger_tolerance(space->map->ledger, METRIC_ANON))
        return false;
    /* A census costs less than getting a quarter of the pages did. */
    return model_can_afford(space->model) ||
           others + OBJECT_WEIGHT * all.object_bytes > counters->bytes[METRIC_RESIDENT] / 4;
}

void drift_note_release(AddressSpace *space, Released leaving)
{
    space->drift->released = add(space->drift->released, leaving);
}
