/* A profile or a Massif file, then the reports on what the reader accepts. */
#include "output/export/formats.h"
#include "output/file/profile_file.h"
#include "output/html/html.h"
#include "output/summary/summary.h"
#include "output/views/views.h"
#include "tests/fuzz/target.h"

static View *const views[] = {view_tree,  view_sites,  view_leaks,   view_sizes,    view_graph,
                              view_kinds, view_phases, view_threads, view_processes};
static bool (*const formats[])(FILE *, const Selection *) = {
    html_write, folded_write, massif_write, pprof_write, callgrind_write, benchmark_write_github};

static void write_reports(FILE *out, const Selection *selection)
{
    for (size_t i = 0; i < G_N_ELEMENTS(views); i++) {
        text_report_write(out, selection, views[i]);
        json_report_write(out, selection, views[i]);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
        formats[i](out, selection);
}

/* The input's size picks the query, so that inputs stay plain files. */
static Query choose_query(const Profile *profile, size_t size)
{
    const char *moments[] = {NULL, "exit", "1"};
    Query query = QUERY_DEFAULTS;
    query.metric = size % (METRIC_COUNT + 1);
    query.at = moments[size / (METRIC_COUNT + 1) % G_N_ELEMENTS(moments)];
    if (size % 7 == 0 && profile->processes->len)
        query.process = "1";
    return query;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = g_strndup((const char *)data, size);
    g_autoptr(GError) error = NULL;
    g_autoptr(Profile) profile = profile_file_parse(text, strlen(text), &error);
    g_assert(!profile != !error);
    if (!profile)
        return 0;
    FILE *out = fopen("/dev/null", "we");
    summary_write(out, profile, "profile.json");
    Query query = choose_query(profile, size);
    g_autoptr(Selection) selection =
        selection_create(profile, &query, NULL) ?: selection_create(profile, &QUERY_DEFAULTS, NULL);
    if (selection)
        write_reports(out, selection);
    fclose(out);
    return 0;
}
