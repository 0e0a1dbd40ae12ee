#include "output/common/figures.h"
#include "output/views/views.h"

#include <string.h>

json_t *metrics_json(const Profile *profile, const uint64_t bytes[METRIC_COUNT])
{
    json_t *object = json_object();
    for (Metric metric = 0; metric < METRIC_COUNT; metric++) {
        if (!profile->unavailable[metric])
            json_object_set_new(object, metric_names[metric], json_number(bytes[metric]));
    }
    return object;
}

static json_t *exit_json(Ending ending)
{
    if (ending.kind != END_EXITED && ending.kind != END_SIGNALED)
        return json_null();
    return json_pack("{si}", ending.kind == END_EXITED ? "code" : "signal", ending.value);
}

static json_t *thread_json(const Thread *thread)
{
    return json_pack(
        "{si so sb so so so sb so so so sb}", "tid", thread->tid, "name", json_text(thread->name),
        "main", thread->is_main, "count", json_number(thread->count), "stack_size",
        json_number(thread->stack_size), "stack_used",
        thread->unavailable ? json_null() : json_number(thread->stack_used), "stack_used_is_bound",
        thread->used_is_bound, "unavailable", json_text(thread->unavailable), "altstack_size",
        json_number(thread->altstack_size), "altstack_used", json_number(thread->altstack_used),
        "overflowed", thread->overflow != 0);
}

static json_t *process_json(const Profile *profile, const Process *process)
{
    json_t *threads = json_array();
    for (unsigned i = 0; i < process->threads->len; i++)
        json_array_append_new(threads, thread_json(&g_array_index(process->threads, Thread, i)));
    return json_pack("{si si so so so so so so so}", "pid", process->pid, "parent_pid",
                     process->parent_pid, "command", json_words(process->command), "count",
                     json_number(process->count), "exit", exit_json(process->ending), "start_us",
                     json_number(process->start_us), "end_us", json_number(process->end_us), "peak",
                     metrics_json(profile, process->peak), "threads", threads);
}

static void add_run(Report *report)
{
    const Selection *selection = report->selection;
    const Profile *profile = selection->profile;
    uint64_t peaks[METRIC_COUNT] = {0};
    json_t *unavailable = json_object();
    for (Metric metric = 0; metric < METRIC_COUNT; metric++) {
        const Snapshot *peak = highest_snapshot(profile, selection->history, metric);
        peaks[metric] = peak ? peak->totals.bytes[metric] : 0;
        if (profile->unavailable[metric])
            json_object_set_new(unavailable, metric_names[metric],
                                json_text(profile->unavailable[metric]));
    }
    if (selection->process && !selection->process->history)
        memcpy(peaks, selection->process->peak, sizeof peaks);
    json_t *notes = json_array();
    for (unsigned i = 0; i < profile->notes->len; i++)
        json_array_append_new(notes, json_text(profile->notes->pdata[i]));
    report_put(report, "command", json_words(profile->command));
    report_put(report, "exit", exit_json(profile->ending));
    report_put(report, "duration_us", json_number(profile->duration_us));
    report_put(report, "peak", metrics_json(profile, peaks));
    report_put(report, "unavailable", unavailable);
    report_put(report, "ignored", metrics_json(profile, profile->ignored_bytes));
    report_put(report, "notes", notes);
    if (profile->settings.touch)
        report_put(report, "touch",
                   json_pack("{so so}", "samples", json_number(profile->touch_samples), "lost",
                             json_number(profile->touch_samples_lost)));
}

static void add_selection(Report *report)
{
    const Selection *selection = report->selection;
    const Profile *profile = selection->profile;
    const Snapshot *first = &g_array_index(selection->history->snapshots, Snapshot, 0);
    const char *attribution = metric_is_by_touch(profile, selection->metric) ? "touch"
                              : selection->metric == METRIC_HEAP             ? "allocation"
                                                                             : "mapping";
    report_put(report, "metric", json_string(metric_names[selection->metric]));
    report_put(report, "attribution", json_string(attribution));
    report_put(report, "heap_is_estimate", json_boolean(metric_is_estimate(profile, METRIC_HEAP)));
    report_put(report, "pid",
               selection->process ? json_integer(selection->process->pid) : json_null());
    report_put(report, "snapshot", json_number(selection->snapshot - first));
    report_put(report, "bytes", json_number(selection->snapshot->totals.bytes[selection->metric]));
}

bool json_report_write(FILE *out, const Selection *selection, View *view)
{
    const Profile *profile = selection->profile;
    Report report = {.selection = selection, .is_json = true, .out = out};
    add_run(&report);
    json_t *processes = json_array();
    for (unsigned i = 0; i < profile->processes->len; i++)
        json_array_append_new(processes, process_json(profile, profile->processes->pdata[i]));
    report_put(&report, "processes", processes);
    add_selection(&report);
    view(&report);
    fputs("\n}\n", out);
    return !ferror(out);
}
