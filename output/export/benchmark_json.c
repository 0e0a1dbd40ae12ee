#include "output/export/formats.h"

#include "output/common/json_value.h"
#include "output/common/text.h"

#include <string.h>

/* A series is known by its name, so the name leaves out folders and arguments, which may differ
 * from run to run. */
static char *program_name(const Selection *selection)
{
    const Process *process = selection->process;
    char **command = process ? process->command : selection->profile->command;
    return text_safe(command && *command ? path_last_part(*command) : "program");
}

/* "peak anon", "anon at exit", "heap at loaded (estimate)". */
static char *measure_name(const Selection *selection, Metric metric)
{
    bool is_estimate = metric == METRIC_HEAP && selection->profile->settings.heap_sample_bytes;
    const char *suffix = is_estimate ? " (estimate)" : "";
    if (selection->at_peak)
        return g_strdup_printf("peak %s%s", metric_names[metric], suffix);
    const Snapshot *snapshot = selection->snapshot;
    g_autofree char *moment = text_safe(snapshot->label ?: snapshot->is_exit ? "exit" : "snapshot");
    /* Bencher takes 64 bytes for a measure's name. */
    enum { MOMENT_BYTES_MAX = 40 };
    g_autofree char *cut = g_utf8_make_valid(moment, MIN(strlen(moment), MOMENT_BYTES_MAX));
    return g_strdup_printf("%s at %s%s", metric_names[metric], cut, suffix);
}

static bool write_root(FILE *out, json_t *root)
{
    bool written = json_write(out, root, JSON_INDENT(2));
    json_decref(root);
    return written;
}

static json_t *bencher_measures(const Selection *selection)
{
    json_t *measures = json_object();
    for (Metric metric = 0; metric < METRIC_COUNT; metric++) {
        const Snapshot *snapshot = selection_snapshot(selection, metric);
        if (!snapshot)
            continue;
        g_autofree char *measure = measure_name(selection, metric);
        json_object_set_new(
            measures, measure,
            json_pack("{so}", "value", json_number(snapshot->totals.bytes[metric])));
    }
    return measures;
}

bool benchmark_write_github(FILE *out, const Selection *selection)
{
    g_autofree char *program = program_name(selection);
    json_t *entries = json_array(), *measures = bencher_measures(selection), *measure;
    const char *name;
    json_object_foreach (measures, name, measure)
        json_array_append_new(entries,
                              json_pack("{s s++ ss sO}", "name", program, ": ", name, "unit",
                                        "bytes", "value", json_object_get(measure, "value")));
    json_decref(measures);
    return write_root(out, entries);
}

bool benchmark_write_bencher(FILE *out, const Selection *selection)
{
    g_autofree char *program = program_name(selection);
    return write_root(out,
                      json_pack("{s[{so}]}", program, "measures", bencher_measures(selection)));
}

bool benchmark_write_bencher_v0(FILE *out, const Selection *selection)
{
    g_autofree char *program = program_name(selection);
    return write_root(out, json_pack("{so}", program, bencher_measures(selection)));
}
