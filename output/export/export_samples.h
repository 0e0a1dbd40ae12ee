/* The trees of all metrics as one table, for formats that have a column for each metric. */
#pragma once

#include "profile/query/selection.h"

typedef struct {
    uint32_t stack, kind;
    uint64_t bytes[METRIC_COUNT]; /* by column */
} ExportSample;

typedef struct {
    Metric metrics[METRIC_COUNT]; /* by column: those that the selected moment has */
    uint64_t totals[METRIC_COUNT];
    unsigned metric_count;
    GArray *samples;    /* ExportSample, one for each stack and kind */
    GPtrArray *remarks; /* const char *: lines that say what the figures are */
} ExportSamples;

void export_samples_init(ExportSamples *table, const Selection *selection);
void export_samples_deinit(ExportSamples *table);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ExportSamples, export_samples_deinit)
