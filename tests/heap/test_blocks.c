#include "profile/record/blocks.h"
#include "tests/support/run.h"

static Accounting accounting = {.heap = true, .max_snapshots = 100, .detailed_freq = 10};

static uint64_t held(const Ledger *ledger)
{
    return ledger->trackers[METRIC_HEAP]->now.bytes;
}

static void allocate(Blocks *blocks, uint64_t address, uint64_t bytes)
{
    uint32_t owner = blocks_add_owner(blocks, 1, 1, false);
    blocks_allocate(blocks, &(Block){.address = address, .bytes = bytes, .owner = owner});
}

Test(blocks, totals_and_peak_follow_a_plain_model)
{
    enum { ADDRESSES = 40000, ADMIN = 8, SLACK = 3 };
    g_autoptr(GRand) random = g_rand_new_with_seed(9);
    g_autofree uint64_t *sizes = g_new0(uint64_t, ADDRESSES);
    Ledger *whole = ledger_create(&accounting, NULL), *ledger = ledger_create(&accounting, whole);
    Blocks *blocks = blocks_create(ledger, (BlockRules){.admin_bytes = ADMIN});
    uint32_t owner = blocks_add_owner(blocks, 1, 1, false);
    uint64_t total = 0, peak = 0, count = 0;
    for (int i = 0; i < 300000; i++) {
        int at = g_rand_int_range(random, 1, ADDRESSES);
        total -= sizes[at];
        count -= sizes[at] != 0;
        sizes[at] = g_rand_int_range(random, 0, 300000) > i ? g_rand_int_range(random, 1, 999) : 0;
        if (sizes[at])
            blocks_allocate(blocks, &(Block){16 * at, sizes[at], 0, SLACK, owner});
        else
            blocks_free(blocks, 16 * at);
        total += sizes[at];
        count += sizes[at] != 0;
        peak = MAX(peak, total);
    }
    blocks_settle(blocks);
    assert_equal(held(whole), total);
    assert_equal(whole->trackers[METRIC_HEAP]->peak_bytes, peak);
    assert_equal(whole->totals.heap_extra_bytes, count * (ADMIN + SLACK));
    blocks_destroy(blocks);
    assert_equal(held(whole), 0);
    ledger_destroy(ledger);
    ledger_destroy(whole);
}

Test(blocks, inherited_blocks_count_once_in_the_whole_whoever_ends_first)
{
    Ledger *whole = ledger_create(&accounting, NULL), *ledgers[3];
    for (int i = 0; i < 3; i++)
        ledgers[i] = ledger_create(&accounting, whole);
    Blocks *parent = blocks_create(ledgers[0], (BlockRules){.admin_bytes = 8});
    allocate(parent, 16, 1000);
    Blocks *elder = blocks_fork(parent, ledgers[1]);
    allocate(parent, 32, 200);
    Blocks *younger = blocks_fork(parent, ledgers[2]);
    allocate(elder, 32, 30);
    assert_equal(held(ledgers[1]), 1030);
    assert_equal(held(ledgers[2]), 1200);
    assert_equal(held(whole), 1230);
    blocks_destroy(parent);
    assert_equal(held(whole), 1230);
    blocks_destroy(younger);
    assert_equal(held(whole), 1030);
    blocks_free(elder, 16);
    assert_equal(held(whole), 30);
    assert_equal(whole->totals.heap_extra_bytes, 8);
    blocks_destroy(elder);
    for (int i = 0; i < 3; i++)
        ledger_destroy(ledgers[i]);
    ledger_destroy(whole);
}
