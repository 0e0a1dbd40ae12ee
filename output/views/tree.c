#include "output/common/figures.h"
#include "output/summary/timeline.h"
#include "output/views/views.h"

enum { DETAILED_LISTED = 16 };

static json_t *snapshot_json(const Selection *selection, const Snapshot *snapshot)
{
    const Totals *totals = &snapshot->totals;
    json_t *object = json_pack("{so so so sb}", "time_us", json_number(totals->time_us), "time",
                               json_number(totals->time), "label", json_text(snapshot->label),
                               "detailed", snapshot->trees[selection->metric] != NULL);
    json_object_update_new(object, metrics_json(selection->profile, totals->bytes));
    const struct {
        const char *key;
        uint64_t value;
    } extras[] = {{"stacks", totals->stack_bytes},
                  {"swap", totals->swap_bytes},
                  {"hugetlb", totals->hugetlb_bytes},
                  {"heap_extra", totals->heap_extra_bytes},
                  {"heap_blocks", totals->heap_blocks}};
    for (size_t i = 0; i < G_N_ELEMENTS(extras); i++) {
        if (extras[i].value)
            json_object_set_new(object, extras[i].key, json_number(extras[i].value));
    }
    return object;
}

static void add_timeline(Report *report)
{
    const Selection *selection = report->selection;
    const GArray *snapshots = selection->history->snapshots;
    json_t *timeline = json_array();
    for (unsigned i = 0; i < snapshots->len; i++)
        json_array_append_new(timeline,
                              snapshot_json(selection, &g_array_index(snapshots, Snapshot, i)));
    report_put(report, "time_unit",
               json_string(time_unit_names[selection->profile->settings.time_unit]));
    report_put(report, "timeline", timeline);
}

static void list_detailed(Report *report)
{
    const GArray *snapshots = report->selection->history->snapshots;
    g_autoptr(GString) numbers = g_string_new(NULL);
    unsigned count = 0;
    for (unsigned i = 0; i < snapshots->len; i++) {
        if (g_array_index(snapshots, Snapshot, i).trees[report->selection->metric] &&
            ++count <= DETAILED_LISTED)
            g_string_append_printf(numbers, " %u", i);
    }
    if (count > 1)
        report_remark(report, "Snapshots with call stacks, for --at:%s%s", numbers->str,
                      count > DETAILED_LISTED ? " …" : "");
}

void view_tree(Report *report)
{
    const Selection *selection = report->selection;
    if (report->is_json) {
        add_timeline(report);
    } else {
        fputc('\n', report->out);
        timeline_write(report->out, &report->terminal, selection);
    }
    report_total_heading(report, "");
    report_tree(report, "tree", selection->tree);
    list_detailed(report);
}
