/* The page as a reader uses it. The figures are those in sample.h. */
#include "output/file/profile_file.h"
#include "tests/html/browser.h"
#include "tests/html/sample.h"
#include "tests/support/run.h"

static Browser *browser;
static Profile *profile;

static void start(void)
{
    browser = browser_create(scratch_dir());
    profile = sample_profile();
}

static void finish(void)
{
    browser_destroy(browser);
    profile_destroy(profile);
}

TestSuite(page, .init = start, .fini = finish);

static const char *saved_profile(void)
{
    FILE *file = fopen(scratch_path("p.json"), "w");
    cr_assert(profile_file_write(file, profile));
    fclose(file);
    return "p.json";
}

#define open_report(...)                                                                           \
    browser_open(browser, scratch_write("p.html", output_of(pagetrace("report", "--format",        \
                                                                      "html", __VA_ARGS__))))

static const char *string_of(const char *expression)
{
    return json_string_value(browser_eval(browser, text_of("String(%s)", expression)));
}

static const char *all(const char *selector)
{
    return text_of("[...document.querySelectorAll('%s')]", selector);
}

/* The texts of the matching elements, joined by bars. */
static const char *texts(const char *selector)
{
    return string_of(text_of("%s.map(e => e.textContent).join('|')", all(selector)));
}

static const char *element(const char *selector, const char *text)
{
    return text_of("%s.find(e => e.textContent.trim().startsWith('%s'))", all(selector), text);
}

static void click(const char *selector, const char *text)
{
    browser_click(browser, element(selector, text), 0.5);
}

static void press_all(const char *const *keys)
{
    for (; *keys; keys++)
        browser_press(browser, *keys);
}
#define press(...) press_all((const char *const[]){__VA_ARGS__, NULL})

static void tab_to(const char *selector)
{
    const char *arrived = text_of("document.activeElement.matches('%s')", selector);
    for (int tabs = 0; !json_is_true(browser_eval(browser, arrived)); tabs++) {
        cr_assert_lt(tabs, 40, "Tab does not reach %s", selector);
        press("Tab");
    }
}

/* In thousandths of the graph's width. */
static int cell_width(const char *name)
{
    return atoi(string_of(text_of("Math.round(1000 * %s.offsetWidth / %s[0].offsetWidth)",
                                  element(".cell", name), all("#flame"))));
}

#define assert_texts(selector, expected)                                                           \
    do {                                                                                           \
        const char *found = texts(selector), *wanted = (expected);                                 \
        cr_assert_str_eq(found, wanted, "%s is '%s', not '%s'", selector, found, wanted);          \
    } while (0)

Test(page, opens_at_the_resident_peak)
{
    g_ptr_array_add(profile->notes, "a helper was setuid");
    sample_peak(profile)->totals.stack_bytes = 300 * KIB;
    open_report(saved_profile());
    assert_texts("h1", "app --serve");
    assert_texts("#facts", "exited 0 after 4.0 s · 2 processes");
    assert_texts("#notes li", "a helper was setuid");
    assert_texts("#total", "80.0 MiB resident at 3.0 s (peak)");
    assert_texts("#metric-mapped strong", "1.08 GiB peak");
    assert_contains(texts("#metric-heap:has(:disabled)"), "recorded without --heap");
    assert_contains(texts("#attribution"), "300 KiB of stack in use");
    assert_texts("#timeline .mark", "loaded");
    assert_texts("#timeline .key text", "↑ mapped, up to 1.08 GiB|— stack use, up to 300 KiB");
    assert_texts("#timeline .peak", "|||");
    assert_texts(".cell", "all|main|load|parse|index|serve|parse|reply|[exec]");
    assert_near(cell_width("load"), 750, 2);
    assert_near(cell_width("reply"), 25, 2);
}

Test(page, options_choose_the_opening_state)
{
    open_report("--metric", "mapped", "--at", "loaded", saved_profile());
    assert_texts("#total", "1.07 GiB mapped at 1.0 s (“loaded”)");
    open_report("--process", "helper", "p.json");
    assert_texts("#process :checked", "helper (101)");
    assert_texts(".cell", "all|main|serve|parse|reply");
    open_report("--depth", "1", "--alloc-fn", "pars*", "p.json");
    assert_texts(".cell", "all|[beyond --depth]|load|index|serve|reply|[exec]");
}

Test(page, clicks_select_snapshot_metric_and_process)
{
    open_report(saved_profile());
    browser_hover(browser, element("#timeline", ""), 0.5);
    assert_contains(texts("#tooltip:not([hidden])"), "73.0 MiB resident");
    browser_click(browser, element("#timeline", ""), 0.45);
    assert_texts("#total", "68.0 MiB resident at 1.0 s (“loaded”)");
    assert_texts(".cell", "all|main|load|parse|index|[exec]");
    click("#metric-mapped", "");
    assert_texts("#total", "1.07 GiB mapped at 1.0 s (“loaded”)");
    click("#metric-anon", "");
    click("#tab-processes", "");
    click("td button", "helper");
    assert_texts("#total", "12.0 MiB anon at 3.0 s (peak)");
    assert_texts("#process :checked", "helper (101)");
}

Test(page, flame_graph_zooms_turns_and_searches)
{
    open_report(saved_profile());
    browser_hover(browser, element(".cell", "index"), 0.5);
    assert_contains(texts("#tooltip:not([hidden])"), "20.0 MiB resident, 25.0% of all");
    assert_contains(texts("#tooltip"), "src/app.c:13");
    click(".cell", "serve");
    assert_texts(".cell", "all|main|serve|parse|reply");
    assert_near(cell_width("parse"), 833, 2);
    click("#metric-committed", "");
    assert_texts(".ancestor", "all|main");
    click("#reset", "");
    assert_texts(".ancestor", "");

    click("#order label", "Bottom-up");
    assert_texts(".cell", "all|parse|load|main|serve|main|index|load|main|[exec]|reply|serve|main");
    assert_near(cell_width("parse"), 625, 2);

    press("/", "S", "e", "r", "v");
    assert_texts("#matches", "12.0 MiB match (15.0%)");
    assert_texts(".match", "serve|serve");
    assert_texts("td:nth-child(3)", "10.0 MiB|2.0 MiB");
    press("(");
    assert_texts("#matches", "No match");
    press("Escape");
    assert_texts("#matches, .match, .unmatched", "");
}

Test(page, zooming_reaches_stacks_too_narrow_to_draw)
{
    for (int i = 0; i < 1500; i++)
        sample_add(profile, sample_peak(profile), METRIC_RESIDENT, text_of("main;f%d", i),
                   40 * KIB);
    open_report(saved_profile());
    click(".group", "");
    browser_click(browser, text_of("%s.pop()", all(".group")), 0.5);
    browser_hover(browser, text_of("%s.pop()", all(".cell")), 0.5);
    assert_contains(texts("#tooltip"), "40 KiB resident");
    assert_texts("#more:not([hidden])", "Show more (1,490 left)");
    click("#more", "");
    assert_equal(atoi(string_of(text_of("%s.length", all("tbody tr")))), 215);
}

Test(page, tables_list_and_sort)
{
    open_report(saved_profile());
    assert_texts("td:nth-child(1)", "parse|index|[exec]|reply|churn");
    assert_texts("tbody tr:first-child td", "parse|app.c:12|50.0 MiB|62.5%|0|0 B|0 B");
    click("th button", "Held");
    assert_texts("td:nth-child(3)", "0 B|2.0 MiB|8.0 MiB|20.0 MiB|50.0 MiB");
    click("th button", "Function");
    assert_texts("td:nth-child(1)", "[exec]|churn|index|parse|reply");
    assert_texts("[aria-sort=ascending]", "Function");
    click("td button", "parse");
    assert_texts(".ancestor + .cell", "parse (app.c:12)");

    click("th button", "Acquired");
    assert_texts("tbody tr:first-child td", "churn|app.c:19|0 B|0.0%|5,000|6.00 GiB|6.00 GiB");

    click("#tab-kinds", "");
    assert_texts("td:nth-child(n + 2)", "|72.0 MiB|90.0%|/bin/app|8.0 MiB|10.0%");
    click("#tab-processes", "");
    assert_texts("td:nth-child(2)", "100|101");
    click("#tab-threads", "");
    assert_contains(texts("td"), "work|2|1.0 MiB|1000 KiB|97.7%|2.0 MiB|");
    assert_contains(texts("td .warning"), "NEAR OVERFLOW");
}

Test(page, calls_from_one_line_are_one_site)
{
    Frame *reply = &g_array_index(profile->frames, Frame, 5);
    cr_assert_str_eq(reply->function, "reply");
    *reply = *profile_frame(profile, 2);
    reply->offset += 16;
    open_report(saved_profile());
    assert_texts("td:nth-child(3)", "52.0 MiB|20.0 MiB|8.0 MiB|0 B");
    click("#lines", "");
    assert_contains(texts(".cell"), "|serve (app.c:14)|parse (app.c:12)|[exec]");
}

Test(page, sites_agree_with_the_text_view)
{
    const char *generator = TESTS_BUILD_DIR "/bench/synthetic_profile";
    output_of(run(generator, "--stacks", "500", "s.json"));
    open_report("s.json");
    json_t *report =
        json_of(output_of(pagetrace("report", "--view", "sites", "--format", "json", "s.json")));
    for (int i = 0; i < 5; i++) {
        json_t *site = json_at(report, text_of("sites.%d", i));
        assert_texts(text_of("tr:nth-child(%d) td:is(:nth-child(3), :nth-child(n + 5))", i + 1),
                     text_of("%s|%s|%s|%s", size_text(json_int_at(site, "held_bytes")).text,
                             count_text(json_int_at(site, "acquisitions")).text,
                             size_text(json_int_at(site, "acquired_bytes")).text,
                             size_text(json_int_at(site, "released_bytes")).text));
    }
}

Test(page, works_by_keyboard_alone)
{
    open_report(saved_profile());
    tab_to("#process");
    press("ArrowDown");
    assert_texts("#total", "60.0 MiB resident at 3.0 s (peak)");
    press("ArrowUp");
    tab_to("[name=metric]");
    press("ArrowRight", "ArrowRight");
    assert_texts("#total", "80.0 MiB committed at 3.0 s (peak)");
    tab_to("#timeline");
    press("ArrowLeft");
    assert_contains(texts("#total"), "at 1.0 s");
    press("End", "ArrowRight");
    assert_contains(texts("#total"), "at 4.0 s (end)");
    press("ArrowLeft");

    tab_to("#flame");
    press("ArrowDown", "ArrowDown", "ArrowRight");
    const char *active = "document.getElementById(document.activeElement.getAttribute("
                         "'aria-activedescendant')).ariaLabel";
    cr_assert_str_eq(string_of(active), "serve: 12.0 MiB committed, 15.0% of all");
    press("Enter");
    assert_texts(".ancestor", "all|main");
    press("Backspace");
    assert_texts(".ancestor", "all");
    press("Escape");
    assert_texts(".ancestor", "");

    tab_to("[name=tab]");
    press("ArrowRight");
    tab_to("th button");
    press("Enter", "Enter");
    assert_texts("[aria-sort=descending]", "Kind");
}

Test(page, says_how_memory_is_charged_and_what_is_estimated)
{
    open_report(saved_profile());
    assert_contains(texts("#attribution"), "by mapping");

    profile->settings.touch = true;
    profile->settings.heap_sample_bytes = 512 * KIB;
    profile->unavailable[METRIC_HEAP] = NULL;
    sample_peak(profile)->peaks |= 1U << METRIC_HEAP;
    sample_add(profile, sample_peak(profile), METRIC_HEAP, "main;load", 3 * MIB);
    open_report(saved_profile());
    assert_contains(texts("#attribution"), "by first touch");
    click("#metric-mapped", "");
    assert_contains(texts("#attribution"), "by mapping");
    click("#metric-heap", "");
    assert_texts("#metric-heap strong", "≈ 3.0 MiB estimated peak");
    assert_contains(texts("#notes"), "512 KiB");
    assert_texts("td", "load|app.c:11|≈ 3.0 MiB|100.0%|3,072");
}

Test(page, hostile_names_stay_text)
{
    const char *markup = "</script><!--<script>alert(1)</script><img src=x onerror=alert(1)>\"'&lt"
                         "<!-- script -->%s$&";
    const char *hostile = profile_intern(profile, text_of("%s\n\xe2\x80\xae\xff", markup));
    const char *shown = text_of("%s\\n\\u202e\xef\xbf\xbd", markup);
    Process *process = profile->processes->pdata[1];
    for (char ***command = (char **[]){profile->command, process->command, NULL}; *command;
         command++) {
        g_free(**command);
        **command = g_strdup(hostile);
    }
    g_array_index(profile->frames, Frame, 2) =
        (Frame){.function = hostile, .file = hostile, .module = hostile};
    g_array_index(profile->frames, Frame, 3).function = "__proto__";
    g_array_index(profile->kinds, Kind, 1).name = hostile;
    g_array_index(process->threads, Thread, 0).name = hostile;
    g_ptr_array_add(profile->notes, (char *)hostile);
    profile->description = profile->unavailable[METRIC_HEAP] = sample_peak(profile)->label =
        hostile;
    open_report(saved_profile());

    browser_hover(browser, text_of("%s[3]", all(".cell")), 0.5);
    const char *places[] = {"title",  "h1",        "#notes",   "#metric-heap",
                            "#total", "#snapshot", "#tooltip", "#recording"};
    for (size_t i = 0; i < G_N_ELEMENTS(places); i++)
        assert_contains(texts(places[i]), shown);
    assert_contains(texts(".cell"), "|__proto__|");
    for (const char **tab = (const char *[]){"Kinds", "Processes", "Threads", NULL}; *tab; tab++) {
        click("#tabs label", *tab);
        assert_contains(texts("td"), shown);
    }
    cr_assert_str_eq(string_of("[document.scripts.length, document.images.length]"), "2,0");
    browser_resize(browser, 360, 700);
    cr_assert_str_eq(string_of("document.documentElement.scrollWidth <= 360"), "true");
}

Test(page, needs_nothing_else_and_allows_nothing_else)
{
    open_report(saved_profile());
    cr_assert_str_eq(string_of("performance.getEntriesByType('resource').length"), "0");
    browser_call(browser, "Log.disable", NULL);
    const char *refused = "new Promise(done => {"
                          "  document.onsecuritypolicyviolation = e => done(e.effectiveDirective);"
                          "  new Image().src = 'p.png'; })";
    cr_assert_str_eq(json_string_value(browser_eval(browser, refused)), "img-src");
}

Test(page, follows_the_system_theme_until_told_otherwise)
{
    const char *scheme = "getComputedStyle(document.documentElement).colorScheme";
    browser_call(
        browser, "Emulation.setEmulatedMedia",
        json_pack("{s[{ss ss}]}", "features", "name", "prefers-color-scheme", "value", "dark"));
    open_report(saved_profile());
    cr_assert_str_eq(string_of(scheme), "dark");
    click("#theme", "Light");
    cr_assert_str_eq(string_of(scheme), "light");
}

Test(page, prints_figures_as_the_text_reports_do)
{
    open_report(saved_profile());
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int i = 0; i < 300; i++) {
        uint64_t n = (uint64_t)g_rand_int_range(random, 0, 3000) << g_rand_int_range(random, 0, 36);
        const char *found =
            string_of(text_of("[sizeText, countText, durationText].map(f => f(%lu)).join('|')", n));
        const char *wanted =
            text_of("%s|%s|%s", size_text(n).text, count_text(n).text, duration_text(n).text);
        cr_assert_str_eq(found, wanted, "%s, not %s", found, wanted);
    }
}

Test(page, shows_a_recorded_process_tree)
{
    output_of(pagetrace("--stacks", "-o", "r.json", "sh", "-c", "ls; ls"));
    json_t *report = json_of(output_of(pagetrace("report", "--format", "json", "r.json")));
    open_report("r.json");
    assert_contains(texts("#total"), size_text(json_int_at(report, "peak.resident")).text);
    assert_contains(texts(".cell"), FRAME_EXEC);
    click("#tab-processes", "");
    click("td button", "ls");
    click("#tab-threads", "");
    assert_texts("td:first-child", "main of ls");
}

Test(page, shows_a_massif_file)
{
    scratch_write("m.out",
                  "desc: (none)\ncmd: ./old\ntime_unit: i\n"
                  "snapshot=0\ntime=0\nmem_heap_B=0\nmem_heap_extra_B=0\nmem_stacks_B=0\n"
                  "heap_tree=empty\n"
                  "snapshot=1\ntime=2500000\nmem_heap_B=4096\nmem_heap_extra_B=0\n"
                  "mem_stacks_B=0\nheap_tree=peak\n"
                  "n1: 4096 (heap allocation functions) malloc/new/new[], --alloc-fns, etc.\n"
                  " n1: 4096 0x10: grow (old.c:3)\n"
                  "  n0: 4096 0x20: main (old.c:9)\n");
    open_report("m.out");
    assert_contains(texts("#total"), "4.0 KiB heap at 2.5M instr.");
    assert_texts(".cell", "all|main|grow");
    assert_contains(texts("#metric-resident:has(:disabled)"), "Massif");
    click("#tab-threads", "");
    assert_contains(texts("#caption"), "--stacks");
}
