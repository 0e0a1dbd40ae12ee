/* The model, fed with events. Nothing is traced. */
#include "tests/support/run.h"
#include "tracer/model/event.h"
#include "tracer/model/lifecycle.h"

#include <sys/mman.h>
#include <unistd.h>

enum { CULPRIT = 1, DECOY };

static const TraceOptions options = {.max_snapshots = 100, .detailed_freq = 10};
static Model model;
static Task task, other;

static void set_up(void)
{
    model_init(&model, &options, profile_create(), g_hash_table_new(NULL, NULL));
    model.main = tracee_create(&model, getpid(), NULL);
    task.tid = getpid();
    other.tid = task.tid + 1;
    task_join(&task, model.main);
    task_join(&other, model.main);
    tracee_add_space(&model, model.main, task.tid, NULL);
}

TestSuite(events, .init = set_up);

static Range mib(unsigned start, unsigned end)
{
    return (Range){start * MIB, end * MIB};
}

static void map(Task *by, Range range, uint32_t stack, uint8_t prot)
{
    event_apply(by, &(Event){EVENT_MAP, range, stack,
                             .mapping = {.kind = KIND_ID_ANONYMOUS, .prot = prot}});
}

static uint64_t held(Metric metric, uint32_t stack, GArray *(*tree_of)(const PeakTracker *))
{
    g_autoptr(GArray) tree = tree_of(model.recorder->whole->trackers[metric]);
    uint64_t bytes = 0;
    for (unsigned i = 0; i < tree->len; i++)
        bytes +=
            g_array_index(tree, Share, i).stack == stack ? g_array_index(tree, Share, i).bytes : 0;
    return bytes;
}

Test(events, a_peak_keeps_its_owners)
{
    map(&task, mib(1, 9), CULPRIT, PROT_READ);
    event_apply(&task, &(Event){EVENT_UNMAP, .range = mib(2, 9)});
    map(&task, mib(2, 4), DECOY, PROT_READ);
    assert_equal(held(METRIC_MAPPED, CULPRIT, peak_tracker_tree_at_peak), 8 * MIB);
    assert_equal(held(METRIC_MAPPED, DECOY, peak_tracker_tree_at_peak), 0);
    assert_equal(held(METRIC_MAPPED, CULPRIT, peak_tracker_tree_now), MIB);
}

Test(events, a_commit_belongs_to_whoever_made_the_pages_writable)
{
    map(&task, mib(1, 9), DECOY, PROT_NONE);
    event_apply(&task, &(Event){EVENT_PROTECT, mib(1, 3), CULPRIT, .mapping.prot = PROT_WRITE});
    assert_equal(held(METRIC_COMMITTED, CULPRIT, peak_tracker_tree_now), 2 * MIB);
    assert_equal(held(METRIC_COMMITTED, DECOY, peak_tracker_tree_now), 0);
}

Test(events, the_break_counts_in_whole_pages)
{
    const uint64_t ends[] = {MIB, 3 * MIB + 1, 2 * MIB - 1};
    for (size_t i = 0; i < G_N_ELEMENTS(ends); i++)
        event_apply(&task, &(Event){EVENT_BREAK, .range.end = ends[i], .stack = CULPRIT});
    assert_equal(held(METRIC_MAPPED, CULPRIT, peak_tracker_tree_at_peak), 2 * MIB + getpagesize());
    assert_equal(held(METRIC_MAPPED, CULPRIT, peak_tracker_tree_now), MIB);
}

Test(events, a_remap_spares_what_another_thread_mapped_meanwhile)
{
    map(&task, mib(1, 2), CULPRIT, PROT_READ);
    event_apply(&task, &(Event){EVENT_REMAP_BEGIN, .range = mib(1, 2)});
    map(&other, mib(1, 2), DECOY, PROT_READ);
    event_apply(&task, &(Event){EVENT_REMAP_END, mib(4, 8), .stack = CULPRIT});
    assert_equal(held(METRIC_MAPPED, CULPRIT, peak_tracker_tree_now), 4 * MIB);
    assert_equal(held(METRIC_MAPPED, DECOY, peak_tracker_tree_now), MIB);
}

Test(events, a_scope_counts_only_its_own_thread)
{
    Spans *spans = &model.recorder->spans;
    spans_push(spans, &task.scopes, "scope");
    map(&task, mib(1, 2), CULPRIT, PROT_READ);
    map(&other, mib(2, 9), DECOY, PROT_READ);
    spans_pop(spans, &task.scopes);
    assert_equal(g_array_index(spans->spans, Span, 0).flow[METRIC_MAPPED].acquired_bytes, MIB);
}
