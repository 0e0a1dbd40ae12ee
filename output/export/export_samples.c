#include "output/export/export_samples.h"

#include "base/pair_table.h"

static void add_column(ExportSamples *table, PairTable *rows, Metric metric, const GArray *tree)
{
    unsigned column = table->metric_count++;
    table->metrics[column] = metric;
    for (unsigned i = 0; i < tree->len; i++) {
        Share share = g_array_index(tree, Share, i);
        uint32_t row = pair_table_intern(rows, share.stack, share.kind) - 1;
        if (row == table->samples->len)
            g_array_append_vals(table->samples,
                                &(ExportSample){.stack = share.stack, .kind = share.kind}, 1);
        g_array_index(table->samples, ExportSample, row).bytes[column] += share.bytes;
        table->totals[column] += share.bytes;
    }
}

void export_samples_init(ExportSamples *table, const Selection *selection)
{
    *table = (ExportSamples){.samples = g_array_new(false, true, sizeof(ExportSample)),
                             .remarks = g_ptr_array_new()};
    g_auto(PairTable) rows;
    pair_table_init(&rows);
    for (Metric metric = 0; metric < METRIC_COUNT; metric++) {
        const Snapshot *snapshot = selection_snapshot(selection, metric);
        if (snapshot)
            add_column(table, &rows, metric, snapshot->trees[metric]);
    }
    const Profile *profile = selection->profile;
    if (selection->at_peak && table->metric_count > 1)
        g_ptr_array_add(table->remarks, "Each metric is at its own peak");
    if (!profile->from_massif)
        g_ptr_array_add(table->remarks,
                        profile->settings.touch
                            ? "Resident and anon pages are charged to their first touch"
                            : "Pages are charged to the call that mapped them");
    if (profile->settings.heap_sample_bytes)
        g_ptr_array_add(table->remarks, "Heap is an estimate from sampled allocations");
}

void export_samples_deinit(ExportSamples *table)
{
    g_array_unref(table->samples);
    g_ptr_array_unref(table->remarks);
}
