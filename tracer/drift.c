#include "tracer/drift.h"

#include "profile/units.h"
#include "tracer/pages.h"

#include <stdlib.h>
#include <unistd.h>

enum {
    LEAST_BATCH_PAGES = 32,
    /* One fault can bring in many pages of a file, so their release says more about the figure. */
    OBJECT_WEIGHT = 32,
};
#define MEASURED_RANGE_BYTES (64 * MIB)

/* The anonymous pages and those of files have a counter each. */
static uint64_t per_cpu_error(const Session *session)
{
    uint64_t cpus = sysconf(_SC_NPROCESSORS_ONLN);
    return 2 * cpus * MAX(LEAST_BATCH_PAGES, 2 * cpus) * session->page_bytes;
}

uint64_t drift_kernel_error(const Session *session)
{
    /* VmHWM is taken from the approximate counters even where the totals are exact. */
    return (session->counter_error_bytes ?: per_cpu_error(session)) / 2;
}

void drift_probe(Image *image)
{
    uint64_t before = proc_read_counters(&image->files, false).bytes[METRIC_RESIDENT];
    g_autofree char *rollup = proc_files_read(&image->files, PROC_SMAPS_ROLLUP);
    uint64_t after = proc_read_counters(&image->files, false).bytes[METRIC_RESIDENT];
    uint64_t exact = proc_bytes(rollup, "Rss");
    if (rollup && (exact < MIN(before, after) || exact > MAX(before, after)))
        image->session->counter_error_bytes = per_cpu_error(image->session);
}

static bool matters(const Image *image)
{
    return image->session->counter_error_bytes &&
           image->session->counter_error_bytes >
               ledger_tolerance(image->space->ledger, METRIC_ANON) &&
           !image->blind;
}

void drift_fork(const Image *parent, Image *child)
{
    if (!matters(parent))
        return;
    Counters raw = proc_read_counters(&child->files, child->space->shmem_bytes > 0);
    for_each_measured (metric) {
        child->drift.raw[metric] = raw.bytes[metric];
        child->drift.bytes[metric] = parent->residency.counters.private_bytes;
    }
}

static int64_t shmem_of(const Counters *counters)
{
    return (int64_t)(counters->bytes[METRIC_ANON] - counters->private_bytes);
}

void drift_correct(Image *image, Counters *counters)
{
    if (!counters->valid || !matters(image))
        return;
    const Drift *drift = &image->drift;
    uint64_t faults = proc_read_faults(&image->files);
    uint64_t faulted = (faults - MIN(faults, drift->faults)) * image->session->page_bytes;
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

bool drift_reset(Image *image, const Census *census)
{
    Session *session = image->session;
    if (!session->counter_error_bytes)
        return false;
    Counters raw = proc_read_counters(&image->files, image->space->shmem_bytes > 0);
    Drift *drift = &image->drift;
    int64_t shmem = (int64_t)scan_shmem_bytes(image->residency.scan);
    *drift = (Drift){.shmem_error_bytes = shmem - shmem_of(&raw),
                     .faults = proc_read_faults(&image->files)};
    for_each_measured (metric) {
        drift->raw[metric] = raw.bytes[metric];
        drift->bytes[metric] =
            census->bytes[metric] + census->ignored_bytes[metric] + census->own_bytes[metric];
    }
    /* Before Linux 6.2 the error goes with the threads, and no formula has it. */
    if (raw.valid && !image->busy.length && image->residency.counters.drift_bytes) {
        uint64_t error = llabs((int64_t)(drift->bytes[METRIC_ANON] - drift->raw[METRIC_ANON]));
        session->counter_error_bytes = MAX(session->counter_error_bytes, error);
    }
    return matters(image);
}

Released drift_measure(Image *image, Range range)
{
    if (!matters(image))
        return (Released){0};
    uint64_t resident = image->residency.counters.bytes[METRIC_RESIDENT];
    Released released = {0};
    if (range_bytes(range) > MAX(resident, MEASURED_RANGE_BYTES) ||
        !pages_count(&image->files, range, &released.anon_bytes, &released.object_bytes))
        released.unknown_bytes = MIN(range_bytes(range), image->space->bytes[METRIC_MAPPED]);
    return released;
}

static Released add(Released a, Released b)
{
    return (Released){a.anon_bytes + b.anon_bytes, a.object_bytes + b.object_bytes,
                      a.unknown_bytes + b.unknown_bytes};
}

bool drift_may_hide_peak(const Image *image, Released leaving)
{
    const Counters *counters = &image->residency.counters;
    if (!counters->drift_bytes)
        return false;
    Released all = add(image->drift.released, leaving);
    uint64_t others = all.anon_bytes + all.unknown_bytes;
    if (others + all.object_bytes <= ledger_tolerance(image->space->ledger, METRIC_ANON))
        return false;
    /* A census costs less than getting a quarter of the pages did. */
    return session_can_afford(image->session) ||
           others + OBJECT_WEIGHT * all.object_bytes > counters->bytes[METRIC_RESIDENT] / 4;
}

void drift_note_release(Image *image, Released leaving)
{
    image->drift.released = add(image->drift.released, leaving);
}
