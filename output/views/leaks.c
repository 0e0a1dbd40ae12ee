#include "output/common/call_tree.h"
#include "output/common/figures.h"
#include "output/views/views.h"
#include "profile/query/origin.h"

static const Column columns[] = {
    {"bytes", "size", CELL_BYTES},
    {"name", "what", CELL_TEXT},
    {0},
};

/* The name under which a site's memory is set apart, or "" if the program acquired it. */
static const char *apart_name(const Frame *site)
{
    Origin origin = frame_origin(site);
    return origin == ORIGIN_LOADER ? FRAME_LOADER : origin == ORIGIN_PSEUDO ? site->function : "";
}

/* Running code and calling functions touch pages that nobody acquired. */
static bool was_only_touched(const Selection *selection, const Share *share)
{
    KindClass class = g_array_index(selection->profile->kinds, Kind, share->kind).class;
    return metric_is_by_touch(selection->profile, selection->metric) &&
           (class == KIND_FILE || class == KIND_STACK || class == KIND_KERNEL);
}

/* Returns the bytes that went to `held`. */
static uint64_t sort_out(const Selection *selection, GArray *held, json_t *apart)
{
    g_auto(StackRows) rows;
    stack_rows_init(&rows, selection, SAME_LINE);
    g_autofree const char **names = g_new0(const char *, rows.frame_count);
    uint64_t held_bytes = 0;
    for (unsigned i = 0; i < selection->tree->len; i++) {
        const Share *share = &g_array_index(selection->tree, Share, i);
        uint32_t site = stack_rows_site(&rows, share->stack);
        names[site] = names[site] ?: apart_name(shown_frame(rows.profile, site));
        const char *name = !*names[site] && was_only_touched(selection, share)
                               ? "[files and stacks]"
                               : names[site];
        if (!*name) {
            g_array_append_vals(held, share, 1);
            held_bytes += share->bytes;
        } else if (share->bytes) {
            uint64_t before = json_integer_value(json_object_get(apart, name));
            json_object_set_new(apart, name, json_number(before + share->bytes));
        }
    }
    return held_bytes;
}

void view_leaks(Report *report)
{
    g_autoptr(GArray) held = tree_create();
    json_auto_t *apart = json_object();
    uint64_t held_bytes = sort_out(report->selection, held, apart);
    g_autofree char *moment = report_moment(report);
    report_heading(report, "%s %s that the program acquired was still held at %s",
                   size_text(held_bytes).text, metric_names[report->selection->metric], moment);
    report_tree(report, "leaks", held);
    json_t *rows = json_array(), *bytes;
    const char *name;
    json_object_foreach (apart, name, bytes)
        json_array_append_new(rows, json_pack("{ss sO}", "name", name, "bytes", bytes));
    report_heading(report, "Set apart: the loader's mappings, and memory with no call stack");
    report_table(report, "set_apart", columns, rows);
}
