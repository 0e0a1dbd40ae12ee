#include "output/export/formats.h"
#include "tests/output/sample.h"

static const char *json_text_at(json_t *root, const char *path)
{
    return json_string_value(json_at(root, path));
}

static json_t *full_json(View *view, Query query)
{
    g_autoptr(Profile) profile = sample_full();
    return json_view_of(profile, query, view);
}

static const char *full_text(View *view)
{
    g_autoptr(Profile) profile = sample_full();
    return text_view_of(profile, QUERY_DEFAULTS, view);
}

Test(views, json_has_the_documented_keys)
{
    json_t *report = full_json(view_tree, QUERY_DEFAULTS);
    assert_equal(json_int_at(report, "exit.code"), 0);
    assert_equal(json_int_at(report, "peak.resident"), 100 * MIB);
    assert_equal(json_int_at(report, "peak.anon"), 88 * MIB);
    assert_text(json_text_at(report, "processes.1.command.1"), "small.c");
    assert_equal(json_int_at(report, "processes.1.peak.mapped"), 2 * MIB);
    assert_equal(json_int_at(report, "processes.0.threads.0.stack_size"), 8 * MIB);
    cr_assert(json_is_null(json_at(report, "processes.0.threads.3.stack_used")));
    assert_text(json_text_at(report, "attribution"), "mapping");
    assert_text(json_text_at(report, "timeline.1.label"), "warm");
    assert_equal(json_int_at(report, "tree.children.0.bytes"), 60 * MIB);
    assert_text(json_text_at(report, "tree.children.0.children.0.function"), "main");
}

Test(views, an_unavailable_figure_is_absent_and_explained)
{
    g_autoptr(Profile) profile = sample("main 1");
    profile->ending.kind = END_RUNNING;
    json_t *report = json_view_of(profile, QUERY_DEFAULTS, view_tree);
    assert_equal(json_object_size(json_at(report, "peak")), 1);
    assert_text(json_text_at(report, "unavailable.anon"), "not in this sample");
    cr_assert(json_is_null(json_at(report, "exit")));
}

Test(views, the_tree_joins_chains_and_folds_small_entries)
{
    g_autoptr(Profile) profile = sample("main;a;make;grow 600", "main;b;b;b;make;grow 395",
                                        "main;c;make;grow 2", "main;x 2", "main;y 1");
    assert_contains(text_view_of(profile, QUERY_DEFAULTS, view_tree),
                    "   997 MiB  99.7%  grow (app.c:12) < make (app.c:12)\n"
                    "   600 MiB  60.0%  ├─ a (app.c:12) < main (app.c:12)\n"
                    "   395 MiB  39.5%  ├─ b (app.c:12) ×3 < main (app.c:12)\n"
                    "   2.0 MiB   0.2%  └─ 1 caller under 1%\n"
                    "   3.0 MiB   0.3%  2 places under 1%\n");
}

Test(views, the_timeline_marks_the_peak_and_fits_the_width)
{
    g_auto(GStrv) lines = g_strsplit(full_text(view_tree), "\n", -1);
    const char *marker = "", *top = "";
    for (char **line = lines; *line; line++) {
        cr_assert_leq(text_width(*line), 100, "%s", *line);
        marker = strstr(*line, "▼") ? *line : marker;
        top = strstr(*line, "100 MiB ┤") ? *line : top;
    }
    assert_equal(g_utf8_pointer_to_offset(marker, strstr(marker, "▼")),
                 g_utf8_pointer_to_offset(top, strstr(top, "█")));
    assert_contains(full_text(view_tree), "marks  1 warm");
    assert_contains(full_text(view_tree), "stacks  ");
}

Test(views, sites_show_churn_and_borrow_calls_for_resident)
{
    json_t *sites = json_at(full_json(view_sites, QUERY_DEFAULTS), "sites");
    assert_text(json_text_at(sites, "0.function"), "load");
    assert_equal(json_int_at(sites, "0.held_bytes"), 60 * MIB);
    assert_equal(json_int_at(sites, "0.acquisitions"), 6);
    assert_equal(json_int_at(sites, "0.released_bytes"), 50 * MIB);
    assert_equal(json_int_at(sites, "1.acquisitions"), 40);
    assert_text(json_text_at(sites, "5.function"), "churn");
    assert_equal(json_int_at(sites, "5.held_bytes"), 0);
    assert_contains(full_text(view_sites),
                    "  60.0 MiB  60.0%      6  60.0 MiB  50.0 MiB  load (app.c:12)\n");
    sites = json_at(full_json(view_sites, QUERY(.metric = METRIC_HEAP)), "sites");
    assert_equal(json_int_at(sites, "0.held_blocks"), 30720);
}

Test(views, leaks_set_the_loader_and_pseudo_frames_apart)
{
    json_t *report = full_json(view_leaks, QUERY(.metric = METRIC_MAPPED, .at = "exit"));
    assert_equal(json_int_at(report, "leaks.bytes"), 30 * MIB);
    assert_equal(json_array_size(json_at(report, "set_apart")), 3);
    assert_text(json_text_at(report, "set_apart.2.name"), "[loader]");
    assert_equal(json_int_at(report, "set_apart.2.bytes"), 8 * MIB);
}

Test(views, sizes_count_calls_by_bucket_and_class)
{
    json_t *report = full_json(view_sizes, QUERY(.metric = METRIC_MAPPED));
    assert_equal(json_int_at(report, "sizes.0.up_to_bytes"), 4 * KIB);
    assert_equal(json_int_at(report, "sizes.0.releases"), 999);
    assert_equal(json_int_at(report, "sizes.1.up_to_bytes"), 16 * MIB);
    assert_equal(json_int_at(report, "sites.0.small"), 1000);
    assert_equal(json_int_at(report, "sites.1.large"), 6);
}

Test(views, the_graph_counts_recursion_once)
{
    g_autoptr(Profile) profile = sample("main;a;b;a;b;a 10", "main;a;b 5", "main 1");
    json_t *graph = json_at(json_view_of(profile, QUERY_DEFAULTS, view_graph), "graph");
    assert_equal(json_int_at(graph, "0.bytes"), 16 * MIB);
    assert_text(json_text_at(graph, "2.function"), "a");
    assert_equal(json_int_at(graph, "2.bytes"), 15 * MIB);
    assert_equal(json_int_at(graph, "2.own_bytes"), 10 * MIB);
    assert_equal(json_int_at(graph, "2.callers.0.bytes"), 15 * MIB);
    assert_equal(json_int_at(graph, "2.callers.1.bytes"), 10 * MIB);
    assert_equal(json_int_at(graph, "2.callees.0.bytes"), 15 * MIB);
    assert_contains(text_view_of(profile, QUERY_DEFAULTS, view_graph), "a (recursive)");
}

Test(views, kinds_explain_the_whole_figure)
{
    json_t *kinds = json_at(full_json(view_kinds, QUERY_DEFAULTS), "kinds");
    uint64_t sum = 0;
    for (size_t i = 0; i < json_array_size(kinds); i++)
        sum += json_int_at(json_array_get(kinds, i), "bytes");
    assert_equal(sum, 100 * MIB);
    assert_contains(full_text(view_kinds), "  12.0 MiB  12.0%  programs, libraries and files\n"
                                           "   8.0 MiB   8.0%    /lib/libc.so.6\n");
}

Test(views, phases_have_their_flow_and_peak)
{
    json_t *phase = json_at(full_json(view_phases, QUERY_DEFAULTS), "phases.0");
    assert_equal(json_int_at(phase, "acquired_bytes"), 60 * MIB);
    assert_equal(json_int_at(phase, "peak_bytes"), 100 * MIB);
}

Test(views, threads_group_by_start_function)
{
    json_t *groups = json_at(full_json(view_threads, QUERY_DEFAULTS), "threads");
    cr_assert(json_is_true(json_at(groups, "0.overflowed")));
    assert_text(json_text_at(groups, "1.start"), "work");
    assert_equal(json_int_at(groups, "1.count"), 4);
    assert_equal(json_int_at(groups, "1.stack_used"), 900 * KIB);
    assert_equal(json_int_at(groups, "1.suggested_size"), 1856 * KIB);
    cr_assert(json_is_true(json_at(groups, "1.near_overflow")));
    cr_assert(json_is_false(json_at(groups, "2.near_overflow")));
    assert_contains(full_text(view_threads), "created by spawn (app.c:12) < main");
    assert_contains(full_text(view_threads), "use is unavailable: it was killed");
}

Test(views, threads_that_a_library_starts_group_by_creator)
{
    g_autoptr(Profile) profile = sample("main 1");
    uint32_t start = sample_stack(profile, "std::sys::thread_start");
    uint32_t creators[] = {sample_stack(profile, "main;pool"), sample_stack(profile, "main;timer")};
    for (int i = 0; i < 3; i++)
        g_array_append_vals(((Process *)profile->processes->pdata[0])->threads,
                            &(Thread){.count = 1, .start = start, .created_by = creators[i % 2]},
                            1);
    json_t *groups = json_at(json_view_of(profile, QUERY_DEFAULTS, view_threads), "threads");
    assert_equal(json_int_at(groups, "0.count"), 2);
    assert_text(json_text_at(groups, "1.created_by.0.function"), "timer");
}

Test(views, processes_group_by_command)
{
    json_t *commands = json_at(full_json(view_processes, QUERY_DEFAULTS), "commands");
    assert_text(json_text_at(commands, "1.name"), "cc");
    assert_equal(json_int_at(commands, "1.count"), 6);
    assert_equal(json_int_at(commands, "1.resident"), 9 * MIB);
    json_t *small = full_json(view_processes, QUERY(.process = "101", .needs_no_history = true));
    assert_equal(json_int_at(small, "peak.resident"), 2 * MIB);
}

Test(views, attribution_and_estimates_are_stated)
{
    g_autoptr(Profile) profile = sample_full();
    assert_contains(text_view_of(profile, QUERY_DEFAULTS, view_kinds), "charged by mapping");
    profile->settings.touch = true;
    profile->settings.heap_sample_bytes = 512 * KIB;
    profile->touch_samples = 90;
    profile->touch_samples_lost = 10;
    const char *text = text_view_of(profile, QUERY_DEFAULTS, view_kinds);
    assert_contains(text, "charged by first touch");
    assert_contains(text, "10 of 100 page-fault samples were lost");
    assert_contains(format_of(profile, QUERY_DEFAULTS, massif_write), "(resident, by first touch)");
    assert_contains(text_view_of(profile, QUERY(.metric = METRIC_HEAP), view_sites), "estimates");
    assert_contains(summary_of(profile), "by first touch");
    assert_contains(summary_of(profile), "about 30.0 MiB");
}

Test(massif, stack_use_is_counted_once)
{
    g_autoptr(Profile) profile = sample_full();
    const char *pages = format_of(profile, QUERY(.metric = METRIC_MAPPED), massif_write);
    assert_contains(pages, text_of("mem_heap_B=%d\nmem_heap_extra_B=0\nmem_stacks_B=%d\n"
                                   "heap_tree=peak\nn5: %d (page",
                                   97 << 20, 3 << 20, 97 << 20));
    assert_contains(pages, text_of(" n0: %d 0x1A2B: [main stack]\n", 5 << 20));
    assert_contains(format_of(profile, QUERY(.metric = METRIC_HEAP), massif_write),
                    text_of("mem_heap_B=%d\nmem_heap_extra_B=%d\nmem_stacks_B=%d\nheap_tree=peak\n"
                            "n1: %d (heap",
                            30 << 20, 1 << 20, 3 << 20, 30 << 20));
}

Test(text, program_text_stays_text)
{
    const char *hostile = "a\033[2J\n\xc2\x9b\u202e#";
    g_autoptr(Profile) profile = sample(text_of("main;%s@%s 1", hostile, hostile));
    g_free(profile->command[0]);
    profile->command[0] = g_strconcat(hostile, "\xff", NULL);
    g_ptr_array_add(profile->notes, (char *)hostile);
    g_array_index(profile->history->snapshots, Snapshot, 0).label = hostile;
    g_array_index(profile->kinds, Kind, 1).name = hostile;
    const char *outputs[] = {summary_of(profile),
                             format_of(profile, QUERY_DEFAULTS, folded_write),
                             format_of(profile, QUERY_DEFAULTS, massif_write),
                             text_view_of(profile, QUERY_DEFAULTS, view_tree),
                             text_view_of(profile, QUERY_DEFAULTS, view_graph),
                             text_view_of(profile, QUERY_DEFAULTS, view_kinds)};
    for (size_t i = 0; i < G_N_ELEMENTS(outputs); i++) {
        assert_contains(outputs[i], "a\\x1b[2J\\n\\u009b\\u202e");
        assert_lacks(outputs[i], "\033");
        cr_assert(g_utf8_validate(outputs[i], -1, NULL));
    }
    assert_lacks(outputs[2], "202e#");
    assert_text(
        json_text_at(json_view_of(profile, QUERY_DEFAULTS, view_tree), "tree.children.0.function"),
        hostile);
}

Test(text, width_is_in_columns)
{
    assert_equal(text_width("日本e\u0301"), 5);
    g_autofree char *cut = text_fit("日本語です", 6);
    assert_text(cut, "日本…");
}
