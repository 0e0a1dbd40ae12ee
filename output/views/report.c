#include "output/views/report.h"

#include "output/common/figures.h"

void report_key(Report *report, const char *key)
{
    fprintf(report->out, "%c\n  \"%s\": ", report->has_keys ? ',' : '{', key);
    report->has_keys = true;
}

void report_put(Report *report, const char *key, json_t *value)
{
    report_key(report, key);
    json_dumpf(value, report->out, JSON_ENCODE_ANY | JSON_REAL_PRECISION(6));
    json_decref(value);
}

void report_line(Report *report, const char *style, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (!report->is_json)
        fprintf(report->out, "\n%s%s%s\n", style, text, report->terminal.reset);
}

char *report_moment(const Report *report)
{
    const Selection *selection = report->selection;
    const Snapshot *snapshot = selection->snapshot;
    ptrdiff_t number = snapshot - &g_array_index(selection->history->snapshots, Snapshot, 0);
    ShortText time = time_text(selection->profile, &snapshot->totals);
    g_autofree char *label = snapshot->label ? text_safe(snapshot->label) : NULL;
    Ending ending = selection->process ? selection->process->ending : selection->profile->ending;
    if (label)
        return g_strdup_printf("mark '%s' (%s, snapshot %td)", label, time.text, number);
    bool is_peak =
        snapshot == highest_snapshot(selection->profile, selection->history, selection->metric);
    if (!is_peak && !snapshot->is_exit)
        return g_strdup_printf("%s (snapshot %td)", time.text, number);
    const char *end = ending.kind == END_EXITED || ending.kind == END_SIGNALED ? "exit" : "the end";
    return g_strdup_printf("%s%s%s (%s, snapshot %td)", is_peak ? "the peak" : "",
                           is_peak && snapshot->is_exit ? " and " : "",
                           snapshot->is_exit ? end : "", time.text, number);
}

void report_total_heading(Report *report, const char *suffix)
{
    const Selection *selection = report->selection;
    g_autofree char *moment = report_moment(report);
    report_heading(report, "%s %s at %s%s",
                   size_text(selection->snapshot->totals.bytes[selection->metric]).text,
                   metric_names[selection->metric], moment, suffix);
}

json_t *frame_json(const Frame *frame)
{
    json_t *object = json_object();
    json_object_set_new(object, "function",
                        frame->function ? json_text(frame->function)
                                        : json_take_text(frame_name(frame)));
    if (frame->file) {
        json_object_set_new(object, "file", json_text(frame->file));
        json_object_set_new(object, "line", json_number(frame->line));
    }
    if (frame->module)
        json_object_set_new(object, "module", json_text(frame->module));
    return object;
}
