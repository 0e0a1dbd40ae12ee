#include "output/file/massif_read.h"
#include "tests/gate/sketch.h"

#define HEADER "desc: (none)\ncmd: ./app one\ntwo\ntime_unit: i\n"
#define SNAPSHOT(heap, extra, tree)                                                                \
    "#-----------\nsnapshot=0\n#-----------\ntime=7\nmem_heap_B=" #heap                            \
    "\nmem_heap_extra_B=" #extra "\nmem_stacks_B=0\nheap_tree=" tree "\n"
#define HEAP_ROOT " (heap allocation functions) malloc/new/new[], --alloc-fns, etc.\n"

static const char sample[] = HEADER SNAPSHOT(0, 0, "empty") SNAPSHOT(1000, 24, "peak") //
    "n3: 1000" HEAP_ROOT " n1: 600 0x10: helper (util.h:5)\n"
    "  n1: 600 0x10: A::f(int (*)(char), B const&) const (a (copy).cc:12)\n"
    "   n0: 500 0x20: main (in /opt/my app)\n"
    " n0: 300 0x30: ??? (in /lib/libz.so.1)\n"
    " n0: 60 in 2 places, all below massif's threshold (01.00%)\n";

static Profile *read_text(const char *text)
{
    g_autoptr(GError) error = NULL;
    Profile *profile = massif_read(text, strlen(text), &error);
    cr_assert_not_null(profile, "%s", error ? error->message : "");
    return profile;
}

static const char *error_of(const char *text, size_t length)
{
    g_autoptr(GError) error = NULL;
    cr_assert_null(massif_read(text, length, &error), "accepted:\n%.*s", (int)length, text);
    return text_of("%s", error->message);
}

/* Each share of the heap peak as a line: its bytes, then its frames from the innermost out. */
static const char *peak_text(const char *text)
{
    g_autoptr(Profile) profile = read_text(text);
    const GArray *tree = history_peak(profile->history, METRIC_HEAP)->trees[METRIC_HEAP];
    g_autoptr(GString) out = g_string_new(NULL);
    for (unsigned i = 0; i < tree->len; i++) {
        Share share = g_array_index(tree, Share, i);
        g_string_append_printf(out, "%lu", share.bytes);
        for (uint32_t at = share.stack; at; at = profile_stack(profile, at).caller) {
            const Frame *frame = profile_frame(profile, profile_stack(profile, at).frame);
            g_string_append_printf(out, " %s%s|%s|%u", frame->inlined ? "+" : "",
                                   frame->function ?: "", frame->file ?: frame->module ?: "",
                                   frame->line);
        }
        g_string_append_c(out, '\n');
    }
    return text_of("%s", out->str);
}

Test(massif, reads_a_tree)
{
    cr_assert_str_eq(peak_text(sample),
                     "24 [allocator overhead]||0\n"
                     "500 +helper|util.h|5 A::f(int (*)(char), B const&) const|a (copy).cc|12 "
                     "main|/opt/my app|0\n"
                     "100 +helper|util.h|5 A::f(int (*)(char), B const&) const|a (copy).cc|12\n"
                     "300 |/lib/libz.so.1|0\n"
                     "60 [smaller stacks]||0\n"
                     "40 [no stack]||0\n");
    g_autoptr(Profile) profile = read_text(sample);
    cr_assert_str_eq(profile->command[2], "two");
}

Test(massif, an_address_is_not_shown_as_an_offset)
{
    scratch_write("m", sample);
    static const char *const formats[] = {"text", "folded", "json"};
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
        assert_contains(output_of(pagetrace("report", "--format", formats[i], "m")),
                        "0x30 in libz.so.1");
}

Test(massif, reads_files_as_editors_save_them)
{
    g_autoptr(GString) text = g_string_new(sample);
    g_string_replace(text, "\n", " \r\n", 0);
    g_string_prepend(text, "\xef\xbb\xbf");
    cr_assert_str_eq(peak_text(text_of("%s\r\n", text->str)), peak_text(sample));
    cr_assert_str_eq(peak_text(text_of("%.*s", (int)strlen(sample) - 1, sample)),
                     peak_text(sample));
}

Test(massif, the_peak_is_the_largest_snapshot)
{
    const char *text =
        text_of("%s" SNAPSHOT(6000000000, 0, "empty") SNAPSHOT(5, 0, "empty"), sample);
    assert_contains(peak_text(text), "300 |/lib/libz.so.1|0\n");
    assert_contains(peak_text(text), "5999998976 [unobserved]");
    scratch_write("late", text);
    assert_contains(verdict_of(pagetrace("check", "--max=heap=1G", "late"), 1),
                    "no tree at the peak");
    verdict_of(pagetrace("check", "--max=heap=5", "--at=exit", "late"), 0);
}

Test(massif, reads_heaptrack_times)
{
    g_autoptr(Profile) profile =
        read_text("desc: heaptrack\ncmd: app\ntime_unit: s\nsnapshot=0\ntime=1.25\nmem_heap_B=9\n"
                  "mem_heap_extra_B=0\nmem_stacks_B=0\nheap_tree=empty\n");
    assert_equal(profile->duration_us, 1250000);
}

Test(massif, refuses_a_file_cut_anywhere_but_between_snapshots)
{
    size_t whole = strlen(HEADER SNAPSHOT(0, 0, "empty"));
    for (size_t length = strlen("desc:"); length < strlen(sample) - 1; length++) {
        if (length != whole && length != whole - 1)
            assert_contains(error_of(sample, length), "cut short");
    }
}

Test(massif, refuses_damage)
{
    static const char *const cases[][2] = {
        {"", "not a profile"},
        {"# Title\nwords\n", "not a profile"},
        {HEADER SNAPSHOT(-1, 0, "empty"), "line 9: expected mem_heap_B=NUMBER"},
        {HEADER SNAPSHOT(99999999999999999999, 0, "empty"), "line 9"},
        {HEADER SNAPSHOT(5, 0, "peak") "n1: 5" HEAP_ROOT " n0: 6 0x1: f (a.c:1)\n", "line 14"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_contains(error_of(cases[i][0], strlen(cases[i][0])), cases[i][1]);
    g_autoptr(GString) deep = g_string_new(HEADER SNAPSHOT(5, 0, "peak"));
    for (int i = 0; i < MASSIF_NESTING_MAX + 5; i++)
        g_string_append(deep, "n1: 5 0x1: f (a.c:1)\n");
    assert_contains(error_of(deep->str, deep->len), "nested more than");
}

Test(massif, compares_like_with_like)
{
    scratch_write("heap", HEADER SNAPSHOT(10485760, 10485760, "empty"));
    scratch_write("pages", "desc: --pages-as-heap=yes\ncmd: a\ntime_unit: B\n" SNAPSHOT(10485760, 0,
                                                                                        "empty"));
    assert_undecided(pagetrace("compare", "heap", "pages"), "measure different things");
    saved("plain", sketch("main 12M"));
    assert_contains(verdict_of(pagetrace("compare", "pages", "plain"), 1),
                    "mapped grew by 2.0 MiB");
    assert_undecided(pagetrace("compare", "heap", "plain"), "--heap");
    assert_undecided(pagetrace("check", "--max=anon=1G", "pages"), "holds only mapped");
    Profile *profile = sketch("main 12M");
    sketch_heap(profile);
    const char *out = verdict_of(pagetrace("compare", "heap", saved("new", profile)), 1);
    assert_contains(out, "heap grew by 2.0 MiB");
    scratch_write("blind", HEADER SNAPSHOT(0, 0, "empty"));
    assert_undecided(pagetrace("compare", "heap", "blind"), "no memory at all");
}

Test(massif, published_samples)
{
    static const struct {
        const char *name;
        Metric metric;
        unsigned snapshots;
        uint64_t peak;
    } samples[] = {
        {"unit-ms", METRIC_HEAP, 53, 703208},          {"unit-bytes", METRIC_HEAP, 87, 703208},
        {"cxx-2025", METRIC_HEAP, 61, 94136},          {"pages-2012", METRIC_MAPPED, 4, 217128960},
        {"pages-php", METRIC_MAPPED, 63, 35454976},    {"pages-go", METRIC_MAPPED, 32, 787189760},
        {"pages-dotnet", METRIC_MAPPED, 60, 21528576}, {"pages-node", METRIC_MAPPED, 68, 254423040},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(samples); i++) {
        g_autofree char *text = NULL;
        const char *path = text_of(SOURCE_DIR "/../shared/massif/%s.massif", samples[i].name);
        if (!g_file_get_contents(path, &text, NULL, NULL))
            cr_skip_test("other people's Massif files are not part of the project: no %s", path);
        g_autoptr(Profile) profile = read_text(text);
        const Snapshot *peak = history_peak(profile->history, samples[i].metric);
        assert_equal(profile->history->snapshots->len, samples[i].snapshots);
        assert_equal(peak->totals.bytes[samples[i].metric], samples[i].peak);
        uint64_t sum = 0;
        for (unsigned s = 0; s < peak->trees[samples[i].metric]->len; s++)
            sum += g_array_index(peak->trees[samples[i].metric], Share, s).bytes;
        assert_equal(sum, samples[i].peak);
    }
}
