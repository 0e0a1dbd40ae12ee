#include "output/export/formats.h"
#include "output/file/column.h"
#include "output/file/profile_file.h"
#include "tests/output/sample.h"

static Profile *parse(const char *text, GError **error)
{
    return profile_file_parse(text, strlen(text), error);
}

static const char *replaced(const char *text, const char *old, const char *new)
{
    g_autoptr(GString) result = g_string_new(text);
    cr_assert_eq(g_string_replace(result, old, new, 1), 1, "no %s in %s", old, text);
    return text_of("%s", result->str);
}

static const char *sample_file(void)
{
    g_autoptr(Profile) profile = sample_full();
    return file_of(profile);
}

static const char *refusal(const char *text)
{
    g_autoptr(GError) error = NULL;
    cr_assert_null(parse(text, &error));
    assert_lacks(error->message, "\n");
    return text_of("%s", error->message);
}

static View *const views[] = {view_tree,  view_sites,  view_leaks,   view_sizes,    view_graph,
                              view_kinds, view_phases, view_threads, view_processes};

static const char *every_report(const Profile *profile)
{
    g_autoptr(GString) all = g_string_new(summary_of(profile));
    for (Metric metric = 0; metric < METRIC_COUNT; metric++) {
        Query query = QUERY(.metric = metric);
        g_autoptr(Selection) selection = selection_create(profile, &query, NULL);
        if (!selection)
            continue;
        g_string_append(all, format_of(profile, query, folded_write));
        g_string_append(all, format_of(profile, query, massif_write));
        for (size_t i = 0; i < G_N_ELEMENTS(views); i++) {
            g_string_append(all, text_view_of(profile, query, views[i]));
            g_autofree char *json = json_dumps(json_view_of(profile, query, views[i]), 0);
            cr_assert_not_null(json);
            g_string_append(all, json);
        }
    }
    return text_of("%s", all->str);
}

Test(profile_file, reading_gives_back_what_was_written)
{
    g_autoptr(Profile) written = sample_full();
    g_autoptr(Profile) read = parse(file_of(written), NULL);
    assert_text(file_of(read), file_of(written));
    assert_text(every_report(read), every_report(written));
}

/* Never rewrite that file: it stands for the profiles that users have kept. */
Test(profile_file, version_1_still_opens)
{
    g_autoptr(Profile) profile = profile_file_load(SOURCE_DIR "/tests/output/version-1.json", NULL);
    cr_assert_not_null(profile);
    assert_text(format_of(profile, QUERY_DEFAULTS, folded_write),
                "main;load 62914560\nmain;load;index 20971520\n[main stack] 8388608\n"
                "[exec] 4194304\nld-linux.so.2+0x1a2b 8388608\n");
    json_t *report = json_view_of(profile, QUERY_DEFAULTS, view_sites);
    assert_equal(json_int_at(report, "sites.0.acquired_bytes"), 60 * MIB);
    assert_equal(json_int_at(report, "processes.0.threads.2.stack_used"), 900 * KIB);
    assert_equal(json_int_at(report, "processes.2.exit.signal"), 9);
    assert_equal(profile->machine.cpus, 2);
}

Test(profile_file, survives_editors_and_later_keys)
{
    g_autofree char *sorted = json_dumps(json_of(sample_file()), JSON_INDENT(2) | JSON_SORT_KEYS);
    g_autoptr(GString) text = g_string_new(replaced(sorted, "{", "\xef\xbb\xbf\n{\"later\": [1],"));
    g_string_replace(text, "\n", "\r\n", 0);
    g_autoptr(Profile) profile = parse(text->str, NULL);
    assert_text(file_of(profile), sample_file());
}

Test(profile_file, arguments_need_not_be_utf8)
{
    g_autoptr(Profile) written = sample_full();
    written->command[1][0] = ((Process *)written->processes->pdata[0])->command[1][0] = '\xff';
    g_autoptr(Profile) read = parse(file_of(written), NULL);
    assert_text(read->command[1], "\uFFFD-serve");
}

Test(profile_file, bad_files_get_their_cause)
{
    const char *good = sample_file();
    assert_contains(refusal(" \n"), "empty");
    assert_contains(refusal("hello\n"), "not a profile");
    assert_contains(refusal("{\"name\": 1}"), "not a profile");
    assert_contains(refusal("[1, 2]"), "not a profile");
    assert_contains(refusal(replaced(good, "\"version\":1", "\"version\":2")), "upgrade");
    assert_contains(refusal(replaced(good, "\"mapped\":\"*", "\"mapped\":\"*1")), "sum");
    assert_contains(refusal(replaced(good, "\"caller\":\"1", "\"caller\":\"0")), "caller");
    assert_contains(refusal(replaced(good, "\"overflow\":", "\"overflow\":99")), "overflow");
    assert_contains(refusal(replaced(good, "\"depth\":30", "\"depth\":201")), "depth");
    assert_contains(refusal(replaced(good, "\"history\"", "\"lost\"")), "history");
    g_autofree char *nested = g_strnfill(3000, '[');
    assert_contains(refusal(nested), "nested");
    for (size_t length = 1; length + 1 < strlen(good); length += 37)
        assert_contains(refusal(text_of("%.*s", (int)length, good)), "cut short");
}

static const char *load_refusal(const char *path)
{
    g_autoptr(GError) error = NULL;
    cr_assert_null(profile_file_load(path, &error));
    assert_contains(error->message, path);
    return text_of("%s", error->message);
}

Test(profile_file, what_cannot_be_a_profile_is_not_read_to_its_end)
{
    assert_contains(load_refusal(scratch_path("missing")), "No such file");
    assert_contains(load_refusal(scratch_dir()), "folder");
    assert_contains(load_refusal("/dev/zero"), "binary");
    cr_assert_eq(truncate(scratch_write("huge", "{"), 2 * GIB), 0);
    assert_contains(load_refusal(scratch_path("huge")), "limit");
}

static void damage(GString *text, GRand *random)
{
    static const char *const numbers[] = {"0", "1", "7", "31", "4294967295", "9223372036854775807"};
    size_t at = g_rand_int_range(random, 0, (int)text->len);
    if (g_rand_int_range(random, 0, 4) == 0) { /* loses a key */
        const char *colon = strstr(text->str + at, "\":");
        if (colon)
            text->str[colon - text->str - 1] = 'X';
        return;
    }
    at += strcspn(text->str + at, G_CSET_DIGITS);
    g_string_erase(text, (long)at, (long)strspn(text->str + at, G_CSET_DIGITS));
    g_string_insert(text, (long)at, numbers[g_rand_int_range(random, 0, G_N_ELEMENTS(numbers))]);
}

Test(profile_file, a_damaged_file_is_refused_or_safe_to_report)
{
    const char *good = sample_file();
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    unsigned accepted = 0, tries = 300;
    for (unsigned i = 0; i < tries; i++) {
        g_autoptr(GString) text = g_string_new(good);
        for (unsigned j = 0; j <= i % 3; j++)
            damage(text, random);
        g_autoptr(GError) error = NULL;
        g_autoptr(Profile) profile = parse(text->str, &error);
        cr_assert(!profile != !error);
        if (error) {
            assert_lacks(error->message, "\n");
            continue;
        }
        accepted++;
        cr_assert(g_utf8_validate(every_report(profile), -1, NULL), "from:\n%s", text->str);
        g_autoptr(Profile) again = parse(file_of(profile), &error);
        cr_assert_not_null(again, "%s, from:\n%s", error ? error->message : "", text->str);
    }
    cr_assert(accepted > tries / 10 && accepted < tries * 9 / 10, "%u were accepted", accepted);
}

Test(column, packs_and_unpacks)
{
    static const struct {
        uint64_t values[3];
        const char *text;
    } cases[] = {{{3, 1, 2}, "3 1 2"},
                 {{4096, 8192, 16384}, "*4096 + 1 1 2"},
                 {{UINT64_MAX, 0, 1}, "18446744073709551615 0 1"}};
    uint64_t values[3];
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *text = column_pack(cases[i].values, 3);
        assert_text(text, cases[i].text);
        assert_equal(column_count(text), 3);
        cr_assert(column_unpack(text, values, 3));
        cr_assert_arr_eq(values, cases[i].values, sizeof values);
    }
    static const char *const bad[] = {"1",
                                      "1 2 3",
                                      "1 -2",
                                      "1 x",
                                      "*",
                                      "1 18446744073709551616",
                                      "*4 1 9223372036854775807",
                                      "+ 18446744073709551615 1"};
    for (size_t i = 0; i < G_N_ELEMENTS(bad); i++)
        cr_assert_not(column_unpack(bad[i], values, 2), "%s", bad[i]);
}
