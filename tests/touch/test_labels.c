#include "profile/record/labels.h"
#include "tests/support/run.h"

#define PAGE (4 * KIB)
#define BASE GIB

static Accounting accounting = {.max_snapshots = 100, .detailed_freq = 10};
static Ledger *ledger;
static MemoryMap *map;

static void set_up(void)
{
    ledger = ledger_create(&accounting, NULL);
    map = memory_map_create(ledger);
}

static void tear_down(void)
{
    memory_map_destroy(map);
    ledger_destroy(ledger);
}

TestSuite(labels, .init = set_up, .fini = tear_down);

static Range pages(uint64_t first, uint64_t count)
{
    return (Range){BASE + first * PAGE, BASE + (first + count) * PAGE};
}

static uint32_t label_of(uint64_t page)
{
    const Mapping *label = range_map_at(map->touched, pages(page, 1).start);
    return label ? label->use_stack : 0;
}

Test(labels, a_page_from_before_a_fork_changes_hands_only_if_it_may_be_copied)
{
    labels_add(map, pages(0, 4), 1, false);
    labels_note_fork(map);
    labels_add(map, pages(0, 1), 2, true);
    labels_add(map, pages(2, 4), 3, false);
    const uint32_t expected[] = {2, 1, 1, 1, 3, 3, 0};
    for (size_t page = 0; page < G_N_ELEMENTS(expected); page++)
        assert_equal(label_of(page), expected[page]);
}

Test(labels, a_file_fault_takes_its_neighbours_but_not_those_that_are_taken)
{
    memory_map_map(map, &(Mapping){.range = pages(0, 600), .object = 1, .map_stack = 9});
    labels_add(map, pages(3, 1), 1, false);
    labels_add(map, pages(5, 1), 2, false);
    labels_add(map, pages(20, 1), 3, false);
    labels_add(map, pages(590, 1), 4, false);
    const uint32_t expected[][2] = {{0, 1},  {5, 2},   {15, 1},  {16, 3},  {31, 3},
                                    {32, 1}, {511, 1}, {512, 4}, {599, 4}, {600, 0}};
    for (size_t i = 0; i < G_N_ELEMENTS(expected); i++)
        assert_equal(label_of(expected[i][0]), expected[i][1]);
}

Test(labels, they_outlast_the_discovery_of_their_mapping_and_go_if_it_has_gone)
{
    labels_add(map, pages(0, 1), 1, false);
    labels_add(map, pages(8, 1), 2, false);
    g_autoptr(GArray) actual = g_array_new(false, false, sizeof(Mapping));
    g_array_append_vals(actual, &(Mapping){.range = pages(0, 4), .map_stack = 9}, 1);
    memory_map_reconcile(map, actual, NULL);
    assert_equal(label_of(0), 1);
    assert_equal(label_of(8), 0);
}

static void check_shares_survive_merging(uint64_t step)
{
    enum { TOUCHES = 4 * LABELS_MAX };
    const uint32_t pattern[] = {1, 2, 1, 3, 1, 2, 1, 2};
    for (uint64_t i = 0; i < TOUCHES; i++)
        labels_add(map, pages(i * step, 1), pattern[i % G_N_ELEMENTS(pattern)], false);
    cr_assert_leq(g_tree_nnodes(map->touched), LABELS_MAX);
    uint64_t counts[4] = {0};
    for (uint64_t i = 0; i < TOUCHES; i++)
        counts[label_of(i * step)]++;
    assert_equal(counts[0], 0);
    assert_near(counts[1], TOUCHES / 2, TOUCHES / 100);
    assert_near(counts[3], TOUCHES / 8, TOUCHES / 100);
}

Test(labels, merging_keeps_the_shares_of_dense_pages)
{
    check_shares_survive_merging(1);
}

Test(labels, merging_keeps_the_shares_of_sparse_pages)
{
    check_shares_survive_merging(3);
}
