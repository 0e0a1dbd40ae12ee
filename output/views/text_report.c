#include "output/common/figures.h"
#include "output/views/views.h"

static void write_title(const Report *report)
{
    const Profile *profile = report->selection->profile;
    const Process *process = report->selection->process;
    const Terminal *terminal = &report->terminal;
    g_autofree char *command = command_text(process ? process->command : profile->command);
    g_autofree char *title = text_fit(command, terminal->width);
    fprintf(report->out, "%s%s%s\n", terminal->bold, title, terminal->reset);
    g_autofree char *ending = ending_text(process ? process->ending : profile->ending);
    uint64_t count = process_total(profile);
    if (profile->from_massif)
        fputs("From a Massif file", report->out);
    else if (process)
        fprintf(report->out, "Process %d %s after %s", process->pid, ending,
                duration_text(process->end_us - MIN(process->start_us, process->end_us)).text);
    else
        fprintf(report->out, "It %s after %s", ending, duration_text(profile->duration_us).text);
    if (count > 1)
        fprintf(report->out, " (%s%s processes)", process ? "one of " : "", count_text(count).text);
    Metric metric = report->selection->metric;
    const Snapshot *peak = highest_snapshot(profile, report->selection->history, metric);
    fprintf(
        report->out, ". Peak %s %s, charged %s.\n", metric_names[metric],
        size_text(process && !process->history ? process->peak[metric] : peak->totals.bytes[metric])
            .text,
        attribution_text(profile, metric));
}

bool text_report_write(FILE *out, const Selection *selection, View *view)
{
    Report report = {.selection = selection, .out = out, .terminal = terminal_of(out)};
    write_title(&report);
    g_autoptr(GPtrArray) caveats = caveats_create(selection->profile, selection->metric);
    for (unsigned i = 0; i < caveats->len; i++)
        fprintf(out, "%sNote:%s %s\n", report.terminal.yellow, report.terminal.reset,
                (char *)caveats->pdata[i]);
    view(&report);
    return !ferror(out);
}
