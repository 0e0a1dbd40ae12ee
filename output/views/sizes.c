#include "base/units.h"
#include "output/common/call_tree.h"
#include "output/views/site_table.h"
#include "output/views/views.h"

static const char *const class_names[SIZE_CLASS_COUNT] = {"small", "medium", "large", "very_large"};

static const Column bucket_columns[] = {
    {"up_to_bytes", "size up to", CELL_BYTES},
    {"acquisitions", "acquisitions", CELL_COUNT},
    {"acquired_bytes", "acquired", CELL_BYTES},
    {"releases", "releases", CELL_COUNT},
    {"released_bytes", "released", CELL_BYTES},
    {"bar", "", CELL_TEXT},
    {0},
};

static const Column site_columns[] = {
    {"acquisitions", "calls", CELL_COUNT},
    {"small_percent", "small", CELL_PERCENT},
    {"medium_percent", "medium", CELL_PERCENT},
    {"large_percent", "large", CELL_PERCENT},
    {"very_large_percent", "very large", CELL_PERCENT},
    {"label", "site", CELL_TEXT},
    {0},
};

static char *bar_text(uint64_t value, uint64_t most)
{
    GString *bar = g_string_new(NULL);
    for (int percent = 0; percent < percent_of(value, most); percent += 5)
        g_string_append(bar, "▇");
    return g_string_free(bar, false);
}

static json_t *bucket_rows(const Report *report, const Activity *activity)
{
    json_t *rows = json_array();
    uint64_t most = 0;
    for (unsigned i = 0; activity && i < SIZE_BUCKET_COUNT; i++)
        most = MAX(most, activity->sizes[i].acquisitions);
    for (unsigned i = 0; activity && i < SIZE_BUCKET_COUNT; i++) {
        Flow flow = activity->sizes[i];
        if (!flow.acquisitions && !flow.releases)
            continue;
        json_t *row = json_pack("{so}", "up_to_bytes", json_number(UINT64_C(1) << i));
        if (!report->is_json)
            json_object_set_new(row, "bar", json_take_text(bar_text(flow.acquisitions, most)));
        json_array_append_new(rows, flow_json(row, flow));
    }
    return rows;
}

static int by_calls(const void *left, const void *right)
{
    const Site *a = left, *b = right;
    return larger_first(!a->folded, !b->folded)
               ?: larger_first(a->flow.acquisitions, b->flow.acquisitions);
}

static json_t *site_rows(const Report *report)
{
    g_autoptr(GArray) sites = site_table_create(report->selection);
    g_array_sort(sites, by_calls);
    json_t *rows = json_array();
    for (unsigned i = 0; i < sites->len; i++) {
        const Site *site = &g_array_index(sites, Site, i);
        if (!site->flow.acquisitions)
            continue;
        json_t *row = flow_json(site_json(site), site->flow);
        for (SizeClass class = 0; class < SIZE_CLASS_COUNT; class += 1) {
            uint64_t calls = site->acquisitions_by_class[class];
            if (report->is_json)
                json_object_set_new(row, class_names[class], json_number(calls));
            else
                json_object_set_new(row, site_columns[1 + class].key,
                                    calls ? json_real(percent_of(calls, site->flow.acquisitions))
                                          : json_null());
        }
        json_array_append_new(rows, row);
    }
    return rows;
}

void view_sizes(Report *report)
{
    Metric metric = calls_metric(report->selection->metric);
    const Activity *activity = report->selection->history->activity[metric];
    report_heading(report, "Calls by size (%s)", metric_names[metric]);
    report_table(report, "sizes", bucket_columns, bucket_rows(report, activity));
    report_heading(report, "Each site's calls: small up to %s, medium up to %s, large up to %s",
                   size_text(size_class_limit(metric, SIZE_SMALL)).text,
                   size_text(size_class_limit(metric, SIZE_MEDIUM)).text,
                   size_text(size_class_limit(metric, SIZE_LARGE)).text);
    report_table(report, "sites", site_columns, site_rows(report));
    report_remark(report, "%s",
                  activity ? calls_text(report->selection->metric)
                           : "This profile has no counts of calls.");
}
