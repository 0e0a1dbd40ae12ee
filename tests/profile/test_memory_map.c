/* Seeded random calls on a Space, against a table with an entry for every page. */
#include "profile/record/recorder.h"
#include "tests/support/run.h"

#include <sys/mman.h>

enum { PAGE = 4096, PAGES = 96, STACKS = 5, STEPS = 400 };

typedef struct {
    uint32_t mapper, user;
    uint8_t prot;
    bool claimed;
} Page;

typedef struct {
    uint64_t total, by_stack[STACKS + 1];
} Sums;

static Range pages_range(int first, int count)
{
    return (Range){(uint64_t)(first + 1) * PAGE, (uint64_t)(first + 1 + count) * PAGE};
}

static void remap(MemoryMap *map, Page *pages, int first, int count, int to, uint32_t stack)
{
    Remap call;
    memory_map_begin_remap(map, &call, 1, pages_range(first, 1));
    memory_map_end_remap(map, &call, pages_range(to, count), false, stack);
    Page moved = pages[first];
    if (count > 1)
        moved.mapper = moved.user = stack;
    pages[first] = (Page){0};
    for (int i = 0; i < count; i++)
        pages[to + i] = moved;
}

static void step(GRand *random, MemoryMap *map, Page *pages)
{
    static const uint8_t prots[] = {PROT_NONE, PROT_READ, PROT_READ | PROT_WRITE};
    int count = g_rand_int_range(random, 1, 12), first = g_rand_int_range(random, 0, PAGES - count);
    uint32_t stack = g_rand_int_range(random, 1, STACKS + 1);
    uint8_t prot = prots[g_rand_int_range(random, 0, 3)];
    Range range = pages_range(first, count);
    int choice = g_rand_int_range(random, 0, 4);
    if (choice == 0)
        memory_map_map(
            map, &(Mapping){
                     .range = range, .map_stack = stack, .prot = prot, .kind = KIND_ID_ANONYMOUS});
    else if (choice == 1)
        memory_map_unmap(map, range);
    else if (choice == 2)
        memory_map_protect(map, range, prot, stack);
    else if (first >= PAGES / 2 && pages[first].mapper)
        remap(map, pages, first, count, g_rand_int_range(random, 0, PAGES / 2 - count), stack);
    for (Page *page = pages + first; choice < 3 && page < pages + first + count; page++) {
        bool writable = prot & PROT_WRITE;
        if (choice < 2)
            *page = choice ? (Page){0} : (Page){stack, stack, prot, writable};
        else if (page->mapper)
            *page = (Page){page->mapper, writable && !page->claimed ? stack : page->user, prot,
                           writable || (page->claimed && prot != PROT_NONE)};
    }
}

static Sums sum_pages(const Page *pages, Metric metric)
{
    Sums sums = {0};
    for (const Page *page = pages; page < pages + PAGES; page++) {
        if (page->mapper && (metric == METRIC_MAPPED || page->prot & PROT_WRITE)) {
            sums.total += PAGE;
            sums.by_stack[metric == METRIC_MAPPED ? page->mapper : page->user] += PAGE;
        }
    }
    return sums;
}

static void assert_tree(const Snapshot *snapshot, Metric metric, const Sums *expected)
{
    Sums sums = {.total = snapshot->totals.bytes[metric]};
    const GArray *tree = snapshot->trees[metric];
    for (unsigned i = 0; i < tree->len; i++)
        sums.by_stack[g_array_index(tree, Share, i).stack] += g_array_index(tree, Share, i).bytes;
    cr_assert_arr_eq(&sums, expected, sizeof sums);
}

static Recorder *start_recorder(void)
{
    return recorder_create(profile_create(), (Accounting){.max_snapshots = 10, .detailed_freq = 1});
}

Test(map, owners_and_peaks_match_a_table_of_pages)
{
    for (unsigned seed = 1; seed <= 60; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        Recorder *recorder = start_recorder();
        Ledger *own = ledger_create(&recorder->accounting, recorder->whole);
        MemoryMap *map = memory_map_create(own);
        Page pages[PAGES] = {0};
        Sums peaks[METRIC_COUNT] = {0};
        for (int i = 0; i < STEPS; i++) {
            recorder->accounting.time_us++;
            step(random, map, pages);
            for (Metric metric = METRIC_MAPPED; metric <= METRIC_COMMITTED; metric++) {
                if (sum_pages(pages, metric).total > peaks[metric].total)
                    peaks[metric] = sum_pages(pages, metric);
            }
        }
        for (Ledger *ledger = own; ledger; ledger = ledger->whole) {
            History *history = ledger_history(ledger);
            for (Metric metric = METRIC_MAPPED; metric <= METRIC_COMMITTED; metric++) {
                Sums now = sum_pages(pages, metric);
                assert_tree(history_peak(history, metric), metric, &peaks[metric]);
                assert_tree(history_exit(history), metric, &now);
                Flow flow = ledger->trackers[metric]->flow;
                assert_equal(flow.acquired_bytes - flow.released_bytes, now.total);
            }
            history_destroy(history);
        }
        memory_map_destroy(map);
        ledger_destroy(own);
        assert_equal(recorder->whole->trackers[METRIC_MAPPED]->now.bytes, 0);
        recorder_destroy(recorder);
    }
}

Test(map, reconciling_reaches_any_other_state)
{
    for (unsigned seed = 1; seed <= 60; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        Recorder *recorder = start_recorder();
        MemoryMap *model = memory_map_create(recorder->whole),
                  *kernel = memory_map_create(recorder->whole);
        Page model_pages[PAGES] = {0}, kernel_pages[PAGES] = {0};
        for (int i = 0; i < 40; i++) {
            step(random, model, model_pages);
            step(random, kernel, kernel_pages);
        }
        g_autoptr(GArray) actual = range_map_slice(kernel->mappings, RANGE_ALL);
        memory_map_reconcile(model, actual, NULL);
        for (int i = 0; i < PAGES; i++) {
            const Mapping *mapping = range_map_at(model->mappings, pages_range(i, 1).start);
            assert_equal(mapping ? mapping->prot : -1,
                         kernel_pages[i].mapper ? kernel_pages[i].prot : -1);
            if (mapping && model_pages[i].mapper)
                assert_equal(mapping->map_stack, model_pages[i].mapper);
        }
        memory_map_destroy(model);
        memory_map_destroy(kernel);
        recorder_destroy(recorder);
    }
}

Test(map, an_address_reused_during_a_remap_keeps_its_new_owner)
{
    Recorder *recorder = start_recorder();
    MemoryMap *map = memory_map_create(recorder->whole);
    memory_map_map(map, &(Mapping){.range = pages_range(0, 4), .map_stack = 1});
    Remap call;
    memory_map_begin_remap(map, &call, 7, pages_range(0, 4));
    memory_map_map(map, &(Mapping){.range = pages_range(1, 2), .map_stack = 2});
    memory_map_end_remap(map, &call, pages_range(20, 8), false, 3);
    assert_equal(map->bytes[METRIC_MAPPED], 10 * PAGE);
    assert_equal(range_map_at(map->mappings, pages_range(1, 1).start)->map_stack, 2);
    memory_map_destroy(map);
    recorder_destroy(recorder);
}
