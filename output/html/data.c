#include "output/html/data.h"

#include "output/common/figures.h"
#include "output/html/packer.h"
#include "output/views/site_table.h"
#include "output/views/views.h"

/* A build's thousands of compiler commands would otherwise be most of the page. */
enum { COMMAND_WIDTH_MAX = 500 };

static json_t *safe_or_null(const char *text)
{
    return text ? json_take_text(text_safe(text)) : json_null();
}

static void set_number(json_t *object, const char *key, uint64_t number)
{
    json_object_set_new(object, key, json_number(number));
}

static json_t *bytes_json(const uint64_t bytes[METRIC_COUNT])
{
    json_t *array = json_array();
    for (Metric metric = 0; metric < METRIC_COUNT; metric++)
        json_array_append_new(array, json_number(bytes[metric]));
    return array;
}

static json_t *facts_json(const Profile *profile)
{
    if (profile->from_massif)
        return json_pack("[s]", "read from a Massif file");
    g_autofree char *ending = ending_text(profile->ending);
    json_t *facts = json_pack(
        "[o]", json_sprintf("%s after %s", ending, duration_text(profile->duration_us).text));
    uint64_t count = process_total(profile);
    if (count > 1)
        json_array_append_new(facts, json_sprintf("%s processes", count_text(count).text));
    return facts;
}

static void append_fact(json_t *facts, const char *name, const char *value)
{
    if (!value || !*value)
        return;
    g_autofree char *safe = text_safe(value);
    json_array_append_new(facts, json_sprintf("%s: %s", name, safe));
}

static json_t *recording_json(const Profile *profile)
{
    const Machine *machine = &profile->machine;
    json_t *facts = json_array();
    append_fact(facts, "Options", profile->description);
    append_fact(facts, "Kernel", machine->kernel);
    append_fact(facts, "Architecture", machine->architecture);
    append_fact(facts, "CPUs", machine->cpus ? count_text(machine->cpus).text : NULL);
    append_fact(facts, "RAM", machine->ram_bytes ? size_text(machine->ram_bytes).text : NULL);
    append_fact(facts, "Transparent huge pages", machine->thp);
    return facts;
}

static json_t *caveats_json(const Profile *profile, Metric metric)
{
    g_autoptr(GPtrArray) lines = caveats_create(profile, metric);
    json_t *caveats = json_array();
    for (unsigned i = 0; i < lines->len; i++)
        json_array_append_new(caveats, json_text(lines->pdata[i]));
    return caveats;
}

static json_t *metric_list_json(const Profile *profile)
{
    static const char *const meanings[METRIC_COUNT] = {
        [METRIC_MAPPED] = "Address space: top's VIRT",
        [METRIC_COMMITTED] = "Private and writable: DATA",
        [METRIC_RESIDENT] = "Pages in RAM: top's RES",
        [METRIC_ANON] = "In RAM, backed by no file",
        [METRIC_HEAP] = "Allocated and not yet freed",
    };
    json_t *metrics = json_array();
    for (Metric metric = 0; metric < METRIC_COUNT; metric++) {
        json_t *entry = json_pack(
            "{ss ss ss so sb so}", "name", metric_names[metric], "meaning", meanings[metric],
            "attribution", attribution_text(profile, metric), "unavailable",
            safe_or_null(profile->unavailable[metric]), "estimated",
            metric_is_estimate(profile, metric), "caveats", caveats_json(profile, metric));
        json_object_set_new(entry, "callsRemark", json_string(calls_text(metric)));
        json_array_append_new(metrics, entry);
    }
    return metrics;
}

static json_t *kinds_json(const Profile *profile)
{
    json_t *kinds = json_array();
    for (unsigned i = 0; i < profile->kinds->len; i++) {
        const Kind *kind = &g_array_index(profile->kinds, Kind, i);
        json_array_append_new(kinds, json_pack("{ss so}", "kind", kind_meanings[kind->class],
                                               "name", safe_or_null(kind->name ?: "")));
    }
    return kinds;
}

static json_t *snapshot_json(const Snapshot *snapshot, TimeUnit unit, Packer *packer)
{
    const Totals *totals = &snapshot->totals;
    json_t *trees = json_array();
    for (Metric metric = 0; metric < METRIC_COUNT; metric++)
        json_array_append_new(trees, packer_add_tree(packer, snapshot->trees[metric]));
    json_t *entry = json_pack("{so so so sb}", "bytes", bytes_json(totals->bytes), "trees", trees,
                              "label", safe_or_null(snapshot->label), "isExit", snapshot->is_exit);
    set_number(entry, "time", unit == TIME_MS ? totals->time_us : totals->time);
    set_number(entry, "heapBlocks", totals->heap_blocks);
    set_number(entry, "heapExtraBytes", totals->heap_extra_bytes);
    set_number(entry, "stackBytes", totals->stack_bytes);
    set_number(entry, "swapBytes", totals->swap_bytes);
    set_number(entry, "hugetlbBytes", totals->hugetlb_bytes);
    return entry;
}

static int snapshot_number(const History *history, const Snapshot *snapshot)
{
    return snapshot ? snapshot - &g_array_index(history->snapshots, Snapshot, 0) : 0;
}

static void make_safe(json_t *string)
{
    g_autofree char *safe = text_safe(json_string_value(string));
    json_string_set(string, safe);
}

static json_t *threads_json(const Selection *selection, Trimmer *whole_stacks)
{
    json_t *groups = thread_groups_json(selection, whole_stacks);
    for (size_t i = 0; i < json_array_size(groups); i++) {
        json_t *group = json_array_get(groups, i), *details = json_object_get(group, "details");
        json_object_del(group, "created_by");
        make_safe(json_object_get(group, "start"));
        for (size_t j = 0; j < json_array_size(details); j++)
            make_safe(json_array_get(details, j));
    }
    return groups;
}

/* Of one process, or of the whole tree if `process` is NULL. */
static json_t *run_json(Selection selection, const Process *process, Trimmer *whole_stacks,
                        Packer *packer)
{
    const Profile *profile = selection.profile;
    const History *history = process ? process->history : profile->history;
    selection.process = process;
    json_t *snapshots = json_array(), *peaks = json_array(), *activity = json_array();
    for (unsigned i = 0; i < history->snapshots->len; i++) {
        const Snapshot *snapshot = &g_array_index(history->snapshots, Snapshot, i);
        json_array_append_new(snapshots,
                              snapshot_json(snapshot, profile->settings.time_unit, packer));
    }
    for (Metric metric = 0; metric < METRIC_COUNT; metric++) {
        const Snapshot *peak = highest_snapshot(profile, history, metric);
        json_array_append_new(peaks, json_integer(snapshot_number(history, peak)));
        g_autoptr(GArray) calls = calls_by_stack(profile, history, metric);
        json_array_append_new(activity, packer_add_activity(packer, calls));
    }
    return json_pack("{so so so so}", "threads", threads_json(&selection, whole_stacks),
                     "snapshots", snapshots, "peaks", peaks, "activity", activity);
}

static json_t *process_json(const Profile *profile, const Process *process)
{
    g_autofree char *command = command_text(process->command);
    json_t *entry = json_pack(
        "{si si so so so so sn}", "pid", process->pid, "parent", process->parent_pid, "name",
        safe_or_null(process_name(process)), "command",
        json_take_text(text_fit(command, COMMAND_WIDTH_MAX)), "ending",
        profile->from_massif ? json_string("") : json_take_text(ending_text(process->ending)),
        "peak", bytes_json(process->peak), "run");
    set_number(entry, "durationUs", MAX(process->end_us, process->start_us) - process->start_us);
    set_number(entry, "count", process->count);
    return entry;
}

/* Sets "runs" and "processes", and returns the number of the selection's run. */
static int set_runs(json_t *data, const Selection *selection, Packer *packer)
{
    const Profile *profile = selection->profile;
    g_autoptr(Trimmer) whole_stacks = trimmer_create(profile, NULL, DEPTH_MAX);
    json_t *runs = json_pack("[o]", run_json(*selection, NULL, whole_stacks, packer));
    json_t *processes = json_array();
    int selected = 0;
    for (unsigned i = 0; i < profile->processes->len; i++) {
        const Process *process = profile->processes->pdata[i];
        json_t *entry = process_json(profile, process);
        json_array_append_new(processes, entry);
        if (!process->history || process->history->snapshots->len == 0)
            continue;
        if (process->history == selection->history)
            selected = json_array_size(runs);
        set_number(entry, "run", json_array_size(runs));
        json_array_append_new(runs, run_json(*selection, process, whole_stacks, packer));
    }
    json_object_set_new(data, "runs", runs);
    json_object_set_new(data, "processes", processes);
    return selected;
}

json_t *html_data(const Selection *selection)
{
    const Profile *profile = selection->profile;
    json_t *data = json_object();
    json_object_set_new(data, "command", json_take_text(command_text(profile->command)));
    json_object_set_new(data, "facts", facts_json(profile));
    json_object_set_new(data, "recording", recording_json(profile));
    json_object_set_new(data, "timeUnit",
                        json_string(time_unit_names[profile->settings.time_unit]));
    json_object_set_new(data, "metrics", metric_list_json(profile));
    json_object_set_new(data, "kinds", kinds_json(profile));

    g_autoptr(Packer) packer = packer_create(profile, selection->trimmer);
    int run = set_runs(data, selection, packer);
    packer_finish(packer, data);
    int snapshot = snapshot_number(selection->history, selection->snapshot);
    json_object_set_new(
        data, "opening",
        json_pack("{si si si}", "run", run, "metric", selection->metric, "snapshot", snapshot));
    return data;
}
