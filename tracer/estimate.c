#include "tracer/estimate.h"

#include "tracer/residency.h"
#include "tracer/tasks.h"

#include <stdlib.h>
#include <string.h>

void estimate_set_own(Image *image, Metric metric, uint64_t bytes)
{
    image->session->residency.own[metric] += bytes - image->residency.own[metric];
    image->residency.own[metric] = bytes;
}

void estimate_set(Image *image, Metric metric, uint64_t bytes)
{
    TreeResidency *tree = &image->session->residency;
    tree->summed[metric] += bytes - image->residency.estimate[metric];
    image->residency.estimate[metric] = bytes;
}

static uint64_t certain_bytes(const Image *image, Metric metric)
{
    const Residency *residency = &image->residency;
    return residency->estimate[metric] -
           MIN(residency->estimate[metric], residency->counters.drift_bytes);
}

static void note_size(const Image *image, Metric metric)
{
    const Image **largest = &image->session->residency.largest[metric];
    if (!*largest || certain_bytes(image, metric) > certain_bytes(*largest, metric))
        *largest = image;
}

static Estimate estimate_of(const Image *image, Metric metric)
{
    uint64_t bytes = image->residency.estimate[metric];
    return (Estimate){bytes, bytes, image->residency.counters.drift_bytes};
}

/* The last census, plus what each process has gained since, errs upward. What is shown leaves out
 * the doubtful part, but is no less than any one process has. */
void estimate_tree(Session *session)
{
    TreeResidency *tree = &session->residency;
    for_each_measured (metric) {
        if (session->images.length == 1) {
            Image *only = g_queue_peek_head(&session->images);
            tree->shared[metric] = 0;
            tree->doubt[metric] = 0;
            estimate_set_own(only, metric, only->residency.estimate[metric]);
        }
        uint64_t sum = MAX(tree->shared[metric] + (int64_t)tree->own[metric], 0);
        uint64_t upper = MIN(sum, tree->summed[metric]);
        uint64_t drift = session->images.length > 1 ? tree->drift_bytes : 0;
        uint64_t lower = sum - MIN(sum, tree->doubt[metric] + drift);
        if (tree->largest[metric])
            lower = MAX(lower, certain_bytes(tree->largest[metric], metric));
        lower = MIN(lower, upper);
        ledger_estimate(session->recorder->whole, metric,
                        (Estimate){upper, lower, MAX(upper - lower, tree->drift_bytes)});
    }
}

/* Pages of files and shared memory may be another's too, so their gain counts and their loss does
 * not. A relative's counters do not show copy-on-write, but its faults do. */
static void enter_change(Image *image, Metric metric, const Counters *counters, int64_t faulted)
{
    Residency *residency = &image->residency;
    uint64_t bytes =
        counters->bytes[metric] - MIN(counters->bytes[metric], residency->ignored[metric]);
    int64_t objects =
        (int64_t)(counters->bytes[metric] - counters->private_bytes -
                  (residency->counters.bytes[metric] - residency->counters.private_bytes));
    int64_t anon = (int64_t)(bytes - residency->estimate[metric]) - objects;
    int64_t copied = image_is_related(image) ? MAX(faulted - anon, 0) : 0;
    int64_t wanted = (int64_t)residency->own[metric] + anon + copied + MAX(objects, 0);
    int64_t own = CLAMP(wanted, 0, (int64_t)bytes);
    image->session->residency.doubt[metric] += llabs(objects) + copied + MAX(own - wanted, 0);
    estimate_set_own(image, metric, own);
    estimate_set(image, metric, bytes);
}

static void enter_unshared(Residency *residency, const Counters *counters, int64_t faulted)
{
    int64_t change = (int64_t)(counters->private_bytes - residency->counters.private_bytes);
    int64_t bytes =
        (int64_t)residency->unshared_bytes + (change < 0 ? change + faulted : MAX(change, faulted));
    residency->unshared_bytes = CLAMP(bytes, 0, (int64_t)counters->private_bytes);
}

static void set_counters(Image *image, Counters counters)
{
    image->session->residency.drift_bytes +=
        counters.drift_bytes - image->residency.counters.drift_bytes;
    image->residency.counters = counters;
}

void estimate_enter_counters(Image *image, Counters counters)
{
    Residency *residency = &image->residency;
    Session *session = image->session;
    uint64_t faults = image_is_related(image) ? proc_read_faults(&image->files) : residency->faults;
    int64_t faulted = (int64_t)((faults - MIN(faults, residency->faults)) * session->page_bytes);
    if (faulted || memcmp(counters.bytes, residency->counters.bytes, sizeof counters.bytes) != 0) {
        residency_note_change(image);
        session->changed_since_save = true;
    }
    for_each_measured (metric)
        enter_change(image, metric, &counters, faulted);
    enter_unshared(residency, &counters, faulted);
    set_counters(image, counters);
    residency->faults = faults;
    for_each_measured (metric) {
        note_size(image, metric);
        ledger_estimate(image->space->ledger, metric, estimate_of(image, metric));
    }
}

/* Entered now, or the counters would hide the loss of one file's pages behind a gain of another's.
 */
void estimate_object_loss(Image *image, Range range)
{
    Residency *residency = &image->residency;
    Counters counters = residency->counters;
    uint64_t *bytes = counters.bytes;
    range_map_for_each (mapping, image->space->mappings, range) {
        uint64_t held = mapping->shmem ? bytes[METRIC_ANON] - counters.private_bytes
                                       : bytes[METRIC_RESIDENT] - bytes[METRIC_ANON];
        uint64_t lost = MIN(held, range_bytes(range_overlap(mapping->range, range)));
        bytes[METRIC_RESIDENT] -= mapping->object ? lost : 0;
        bytes[METRIC_ANON] -= mapping->object && mapping->shmem ? lost : 0;
    }
    for_each_measured (metric)
        enter_change(image, metric, &counters, 0);
    set_counters(image, counters);
}

void estimate_fork(Image *image, Image *parent)
{
    Session *session = image->session;
    parent->residency.faults = proc_read_faults(&parent->files);
    parent->residency.lent_bytes += parent->residency.unshared_bytes;
    parent->residency.unshared_bytes = 0;
    parent->residency.borrowers++;
    image->residency.lender_pid = parent->owner->pid;
    set_counters(image, image->owner->at_fork);
    session->residency.related_images += image_is_related(parent) ? 1 : 2;
    image->family = parent->family;
    image->family->members++;
    range_map_erase(parent->space->solid, RANGE_ALL);
    for_each_measured (metric) {
        session->residency.shared[metric] += (int64_t)parent->residency.own[metric];
        estimate_set_own(parent, metric, 0);
        uint64_t inherited = image->owner->at_fork.bytes[metric];
        image->residency.ignored[metric] = MIN(parent->residency.ignored[metric], inherited);
        estimate_set(image, metric, inherited - image->residency.ignored[metric]);
        ledger_estimate(image->space->ledger, metric, estimate_of(image, metric));
    }
    session->residency.is_current = false;
}

static void return_borrowed(const Image *image)
{
    const Tracee *lender = tracee_find(image->session, image->residency.lender_pid);
    if (!lender || !lender->image || lender->image->family != image->family)
        return;
    Residency *residency = &lender->image->residency;
    if (residency->borrowers && --residency->borrowers == 0) {
        residency->unshared_bytes += residency->lent_bytes;
        residency->lent_bytes = 0;
    }
}

static void forget_size(const Image *image, Metric metric)
{
    Session *session = image->session;
    if (session->residency.largest[metric] != image)
        return;
    session->residency.largest[metric] = NULL;
    queue_for_each (other, Image, &session->images) {
        if (other != image)
            note_size(other, metric);
    }
}

void estimate_end(Image *image)
{
    TreeResidency *tree = &image->session->residency;
    const Residency *residency = &image->residency;
    for_each_measured (metric) {
        /* Nobody else may have had the rest, unless it has only ever borrowed that. */
        if (residency->scan || residency->borrowers || !image_is_related(image))
            tree->doubt[metric] += residency->estimate[metric] -
                                   MIN(residency->estimate[metric], residency->own[metric]);
        estimate_set_own(image, metric, 0);
        estimate_set(image, metric, 0);
        forget_size(image, metric);
    }
    set_counters(image, (Counters){0});
    if (image->blind && image_is_related(image))
        return_borrowed(image);
    tree->is_current = false;
    if (image_is_related(image))
        tree->related_images -= image->family->members == 2 ? 2 : 1;
    if (--image->family->members == 0)
        g_free(image->family);
}
