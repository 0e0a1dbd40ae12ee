#include "profile/record/peak_tracker.h"

#include "base/pair_table.h"

#include <string.h>

PeakTracker *peak_tracker_create(Metric metric, PeakTracker *whole)
{
    PeakTracker *tracker = g_new0(PeakTracker, 1);
    tracker->metric = metric;
    tracker->whole = whole;
    tracker->by_owner = g_hash_table_new(hash_wide_key, NULL);
    tracker->accounts = g_ptr_array_new_with_free_func(g_free);
    tracker->peak_number = 1;
    return tracker;
}

void peak_tracker_destroy(PeakTracker *tracker)
{
    for (unsigned i = 0; tracker->whole && i < tracker->accounts->len; i++) {
        const Account *account = tracker->accounts->pdata[i];
        account_add(account->whole, -(int64_t)account->now.bytes, -(int64_t)account->now.blocks);
    }
    g_hash_table_unref(tracker->by_owner);
    g_ptr_array_unref(tracker->accounts);
    g_free(tracker);
}

Account *peak_tracker_account(PeakTracker *tracker, uint32_t stack, uint32_t kind)
{
    void *key = (void *)((uintptr_t)stack << 32 | kind);
    Account *account = g_hash_table_lookup(tracker->by_owner, key);
    if (account)
        return account;
    account = g_new0(Account, 1);
    account->tracker = tracker;
    account->whole = tracker->whole ? peak_tracker_account(tracker->whole, stack, kind) : NULL;
    account->kind = kind;
    account->activity.stack = stack;
    g_hash_table_insert(tracker->by_owner, key, account);
    g_ptr_array_add(tracker->accounts, account);
    return account;
}

bool peak_tracker_note_peak(PeakTracker *tracker)
{
    if (tracker->now.bytes <= tracker->peak_bytes)
        return false;
    tracker->peak_bytes = tracker->now.bytes;
    tracker->peak_number++;
    return true;
}

void account_add(Account *account, int64_t bytes, int64_t blocks)
{
    for (; account; account = account->whole) {
        PeakTracker *tracker = account->tracker;
        if (account->peak_number != tracker->peak_number) {
            account->peak_number = tracker->peak_number;
            account->saved = account->now;
        }
        account->now.bytes += bytes;
        account->now.blocks += blocks;
        tracker->now.bytes += bytes;
        tracker->now.blocks += blocks;
    }
}

void account_count(Account *account, bool acquired, uint64_t bytes, uint64_t calls)
{
    uint64_t size = calls > 1 ? bytes / calls : bytes;
    unsigned bucket = size > 1 ? MIN(g_bit_storage(size - 1), SIZE_BUCKET_COUNT - 1) : 0;
    SizeClass class = acquired ? size_class_of(account->tracker->metric, size) : SIZE_SMALL;
    for (; account; account = account->whole) {
        flow_count(&account->activity.flow, acquired, bytes, calls);
        account->activity.acquisitions_by_class[class] += acquired ? calls : 0;
        flow_count(&account->tracker->flow, acquired, bytes, calls);
        flow_count(&account->tracker->sizes[bucket], acquired, bytes, calls);
    }
}

static GArray *tree_of(const PeakTracker *tracker, bool at_peak)
{
    GArray *tree = tree_create();
    for (unsigned i = 0; i < tracker->accounts->len; i++) {
        const Account *account = tracker->accounts->pdata[i];
        bool changed = at_peak && account->peak_number == tracker->peak_number;
        Holding held = changed ? account->saved : account->now;
        Share share = {account->activity.stack, account->kind, held.bytes, held.blocks};
        if (held.bytes || held.blocks)
            g_array_append_val(tree, share);
    }
    return tree;
}

GArray *peak_tracker_tree_now(const PeakTracker *tracker)
{
    return tree_of(tracker, false);
}

GArray *peak_tracker_tree_at_peak(const PeakTracker *tracker)
{
    return tree_of(tracker, true);
}

Activity *peak_tracker_activity(const PeakTracker *tracker)
{
    Activity *activity = activity_create();
    for (unsigned i = 0; i < tracker->accounts->len; i++) {
        const Account *account = tracker->accounts->pdata[i];
        if (account->activity.flow.acquisitions || account->activity.flow.releases)
            g_array_append_val(activity->stacks, account->activity);
    }
    memcpy(activity->sizes, tracker->sizes, sizeof activity->sizes);
    return activity;
}
