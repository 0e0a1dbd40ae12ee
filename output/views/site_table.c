#include "output/views/site_table.h"

#include "output/common/call_tree.h"
#include "output/common/figures.h"
#include "output/views/report.h"

#include <math.h>
#include <string.h>

Metric calls_metric(Metric metric)
{
    return metric == METRIC_RESIDENT || metric == METRIC_ANON ? METRIC_MAPPED : metric;
}

const char *calls_text(Metric metric)
{
    return metric == calls_metric(metric)
               ? "Calls and their bytes are of the whole run."
               : "Calls and their bytes are of the whole run, and count address space, not RAM.";
}

static void site_add(Site *sum, const Site *part)
{
    flow_add(&sum->flow, part->flow);
    for (SizeClass class = 0; class < SIZE_CLASS_COUNT; class += 1)
        sum->acquisitions_by_class[class] += part->acquisitions_by_class[class];
    sum->held_bytes += part->held_bytes;
    sum->held_blocks += part->held_blocks;
}

/* An arena grows by mprotect within a mapping that some other stack made. */
GArray *calls_by_stack(const Profile *profile, const History *history, Metric metric)
{
    GArray *calls = g_array_new(false, false, sizeof(StackActivity));
    g_autofree bool *has_calls = g_new0(bool, profile->stacks->len);
    for (int borrowed = 0; borrowed <= (metric != calls_metric(metric)); borrowed++) {
        const Activity *activity =
            history->activity[borrowed ? METRIC_COMMITTED : calls_metric(metric)];
        for (unsigned i = 0; activity && i < activity->stacks->len; i++) {
            StackActivity entry = g_array_index(activity->stacks, StackActivity, i);
            if (!borrowed || !has_calls[entry.stack])
                g_array_append_val(calls, entry);
            has_calls[entry.stack] |= !borrowed && (entry.flow.acquisitions || entry.flow.releases);
        }
    }
    return calls;
}

/* Indexed by frame. */
static Site *count_sites(const Selection *selection, const StackRows *rows)
{
    Site *sites = g_new0(Site, rows->frame_count);
    g_autoptr(GArray) calls =
        calls_by_stack(selection->profile, selection->history, selection->metric);
    for (unsigned i = 0; i < calls->len; i++) {
        const StackActivity *entry = &g_array_index(calls, StackActivity, i);
        Site part = {.flow = entry->flow};
        memcpy(part.acquisitions_by_class, entry->acquisitions_by_class,
               sizeof part.acquisitions_by_class);
        site_add(&sites[stack_rows_site(rows, entry->stack)], &part);
    }
    for (unsigned i = 0; i < selection->tree->len; i++) {
        const Share *share = &g_array_index(selection->tree, Share, i);
        site_add(&sites[stack_rows_site(rows, share->stack)],
                 &(Site){.held_bytes = share->bytes, .held_blocks = share->blocks});
    }
    return sites;
}

static double weight_percent(const Site *site, const Site *total)
{
    double acquired = percent_of(site->flow.acquired_bytes, total->flow.acquired_bytes);
    double calls = percent_of(site->flow.acquisitions, total->flow.acquisitions);
    return fmax(percent_of(site->held_bytes, total->held_bytes), fmax(acquired, calls));
}

static int by_held_then_acquired(const void *left, const void *right)
{
    const Site *a = left, *b = right;
    return larger_first(a->held_bytes, b->held_bytes)
               ?: larger_first(a->flow.acquired_bytes, b->flow.acquired_bytes);
}

GArray *site_table_create(const Selection *selection)
{
    g_auto(StackRows) rows;
    stack_rows_init(&rows, selection, SAME_LINE);
    g_autofree Site *sites = count_sites(selection, &rows);
    Site total = {0}, small = {0};
    for (uint32_t i = 0; i < rows.frame_count; i++)
        site_add(&total, &sites[i]);
    GArray *table = g_array_new(false, false, sizeof(Site));
    for (uint32_t i = 0; i < rows.frame_count; i++) {
        Site *site = &sites[i];
        if (!site->held_bytes && !site->flow.acquisitions && !site->flow.releases)
            continue;
        site->frame = shown_frame(rows.profile, i);
        if (weight_percent(site, &total) >= selection->threshold_percent) {
            g_array_append_vals(table, site, 1);
        } else {
            small.folded++;
            site_add(&small, site);
        }
    }
    g_array_sort(table, by_held_then_acquired);
    return g_array_append_vals(table, &small, small.folded ? 1 : 0);
}

json_t *site_json(const Site *site)
{
    json_t *object = site->frame ? frame_json(site->frame)
                                 : json_pack("{sI}", "folded", (json_int_t)site->folded);
    char *label = site->frame ? frame_short_label(site->frame)
                              : g_strdup_printf("%s smaller site%s", count_text(site->folded).text,
                                                plural(site->folded));
    json_object_set_new(object, "label", json_take_text(label));
    return object;
}

json_t *flow_json(json_t *object, Flow flow)
{
    json_object_set_new(object, "acquisitions", json_number(flow.acquisitions));
    json_object_set_new(object, "acquired_bytes", json_number(flow.acquired_bytes));
    json_object_set_new(object, "releases", json_number(flow.releases));
    json_object_set_new(object, "released_bytes", json_number(flow.released_bytes));
    return object;
}
