#include "output/common/call_tree.h"
#include "output/views/site_table.h"
#include "output/views/views.h"

static const Column columns[] = {
    {"held_bytes", "held", CELL_BYTES},
    {"percent", "share", CELL_PERCENT},
    {"held_blocks", "blocks", CELL_COUNT},
    {"acquisitions", "calls", CELL_COUNT},
    {"acquired_bytes", "acquired", CELL_BYTES},
    {"released_bytes", "released", CELL_BYTES},
    {"label", "site", CELL_TEXT},
    {0},
};

void view_sites(Report *report)
{
    const Selection *selection = report->selection;
    const Totals *totals = &selection->snapshot->totals;
    bool has_calls = selection->history->activity[calls_metric(selection->metric)];
    g_autoptr(GArray) sites = site_table_create(selection);
    json_t *rows = json_array();
    for (unsigned i = 0; i < sites->len; i++) {
        const Site *site = &g_array_index(sites, Site, i);
        json_t *row = site_json(site);
        json_object_set_new(row, "held_bytes", json_number(site->held_bytes));
        json_object_set_new(
            row, "percent",
            json_real(percent_of(site->held_bytes, totals->bytes[selection->metric])));
        if (selection->metric == METRIC_HEAP && totals->heap_blocks)
            json_object_set_new(row, "held_blocks", json_number(site->held_blocks));
        json_array_append_new(rows, has_calls ? flow_json(row, site->flow) : row);
    }
    report_total_heading(report, ", by site");
    report_table(report, "sites", columns, rows);
    if (has_calls)
        report_remark(report, "%s", calls_text(selection->metric));
}
