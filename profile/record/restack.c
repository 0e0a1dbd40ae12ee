#include "profile/record/restack.h"

#include "base/pair_table.h"
#include "profile/record/peak_tracker.h"

enum { PERIODIC_SHARES_MAX = 1000 };

typedef struct {
    Profile *profile;
    StackTranslator *translate;
    void *context;
    uint32_t smaller;
    GArray *old_kinds;
    uint32_t *new_kind_ids; /* by old id; 0 until it is used */
} Restacker;

static uint32_t new_stack(Restacker *restacker, uint32_t stack)
{
    return stack ? restacker->translate(restacker->context, stack) : 0;
}

static uint32_t new_kind(Restacker *restacker, uint32_t kind)
{
    if (kind && !restacker->new_kind_ids[kind]) {
        restacker->new_kind_ids[kind] = restacker->profile->kinds->len;
        g_array_append_val(restacker->profile->kinds,
                           g_array_index(restacker->old_kinds, Kind, kind));
    }
    return restacker->new_kind_ids[kind];
}

static int compare_sizes(const void *a, const void *b)
{
    const Share *left = a, *right = b;
    return COMPARE(right->bytes, left->bytes);
}

static GArray *restack_tree(Restacker *restacker, GArray *tree, unsigned limit)
{
    g_autoptr(GArray) sorted = g_array_copy(tree);
    g_array_sort(sorted, compare_sizes);
    g_auto(PairTable) owners;
    pair_table_init(&owners);
    GArray *result = tree_create();
    for (unsigned i = 0; i < sorted->len; i++) {
        const Share *share = &g_array_index(sorted, Share, i);
        uint32_t stack = new_stack(restacker, i < limit ? share->stack : restacker->smaller);
        uint32_t kind = new_kind(restacker, share->kind);
        uint32_t id = pair_table_intern(&owners, stack, kind);
        g_array_set_size(result, owners.pairs->len - 1);
        Share *sum = &g_array_index(result, Share, id - 1);
        *sum = (Share){stack, kind, sum->bytes + share->bytes, sum->blocks + share->blocks};
    }
    return result;
}

static void restack_activity(Restacker *restacker, Activity *activity)
{
    g_autoptr(GArray) old = activity->stacks;
    activity->stacks = g_array_new(false, true, sizeof(StackActivity));
    g_auto(PairTable) stacks;
    pair_table_init(&stacks);
    for (unsigned i = 0; i < old->len; i++) {
        const StackActivity *entry = &g_array_index(old, StackActivity, i);
        uint32_t stack = new_stack(restacker, entry->stack);
        uint32_t id = pair_table_intern(&stacks, stack, 0);
        g_array_set_size(activity->stacks, stacks.pairs->len - 1);
        StackActivity *sum = &g_array_index(activity->stacks, StackActivity, id - 1);
        sum->stack = stack;
        flow_add(&sum->flow, entry->flow);
        for (SizeClass class = 0; class < SIZE_CLASS_COUNT; class += 1)
            sum->acquisitions_by_class[class] += entry->acquisitions_by_class[class];
    }
}

static void restack_history(Restacker *restacker, History *history)
{
    for (Metric metric = 0; metric < METRIC_COUNT; metric++) {
        for (unsigned i = 0; i < history->snapshots->len; i++) {
            Snapshot *snapshot = &g_array_index(history->snapshots, Snapshot, i);
            g_autoptr(GArray) old = snapshot->trees[metric];
            bool periodic = !snapshot->peaks && !snapshot->label && !snapshot->is_exit;
            if (old)
                snapshot->trees[metric] =
                    restack_tree(restacker, old, periodic ? PERIODIC_SHARES_MAX : old->len);
        }
        if (history->activity[metric])
            restack_activity(restacker, history->activity[metric]);
    }
}

void profile_restack(Profile *profile, StackTranslator *translate, void *context, uint32_t smaller)
{
    g_autoptr(GArray) old_kinds = g_array_copy(profile->kinds);
    g_autofree uint32_t *new_kind_ids = g_new0(uint32_t, old_kinds->len);
    g_array_set_size(profile->kinds, 1);
    Restacker restacker = {profile, translate, context, smaller, old_kinds, new_kind_ids};
    restack_history(&restacker, profile->history);
    for (unsigned i = 0; i < profile->processes->len; i++) {
        Process *process = profile->processes->pdata[i];
        if (process->history)
            restack_history(&restacker, process->history);
        for (unsigned j = 0; j < process->threads->len; j++) {
            Thread *thread = &g_array_index(process->threads, Thread, j);
            thread->start = new_stack(&restacker, thread->start);
            thread->created_by = new_stack(&restacker, thread->created_by);
            thread->overflow = new_stack(&restacker, thread->overflow);
        }
    }
}
