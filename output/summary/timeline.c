#include "output/summary/timeline.h"

#include "output/common/figures.h"

#include <math.h>

enum { GRAPH_ROWS = 8, EIGHTHS = 8, AXIS_WIDTH = 10, FIGURE_WIDTH = 12, COLUMNS_MAX = 100 };
enum { MARKS_LISTED = 9 };
/* Stack use is drawn like a metric. */
#define SERIES_STACKS METRIC_COUNT

static const char *const bars[] = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};

typedef struct {
    uint64_t values[COLUMNS_MAX], top;
    unsigned width;
} Series;

static const Totals *last_totals(const History *history)
{
    return &g_array_index(history->snapshots, Snapshot, history->snapshots->len - 1).totals;
}

/* Milliseconds are too coarse for a short run. */
static double position(const Totals *totals, const Totals *last)
{
    bool is_clock = last->time_us && last->time == last->time_us / 1000;
    return (double)(is_clock ? totals->time_us : totals->time);
}

static unsigned column_of(const History *history, const Snapshot *snapshot, unsigned width)
{
    const Snapshot *first = &g_array_index(history->snapshots, Snapshot, 0);
    const Totals *last = last_totals(history);
    double start = position(&first->totals, last), span = position(last, last) - start;
    double part = span > 0 ? (position(&snapshot->totals, last) - start) / span
                           : (double)(snapshot - first) / history->snapshots->len;
    return (unsigned)CLAMP(part * width, 0, width - 1);
}

/* A column shows the highest of its snapshots. Between snapshots the level is unknown, so it is
 * drawn as the lower of its two ends: a brief spike stays brief. */
static Series series_of(const History *history, Metric metric, unsigned width)
{
    Series series = {.width = MIN(width, COLUMNS_MAX)};
    uint64_t before = 0;
    for (unsigned i = 0, next = 0; i < history->snapshots->len; i++) {
        const Snapshot *snapshot = &g_array_index(history->snapshots, Snapshot, i);
        uint64_t bytes =
            metric == SERIES_STACKS ? snapshot->totals.stack_bytes : snapshot->totals.bytes[metric];
        unsigned column = column_of(history, snapshot, series.width);
        for (; next < column; next++)
            series.values[next] = MIN(before, bytes);
        next = column + 1;
        series.values[column] = MAX(series.values[column], bytes);
        series.top = MAX(series.top, bytes);
        before = bytes;
    }
    return series;
}

/* Row 0 is the lowest of `rows`. Anything above zero shows. */
static char *series_row(const Series *series, int row, int rows)
{
    GString *text = g_string_new(NULL);
    for (unsigned i = 0; i < series->width; i++) {
        double part = series->values[i] ? (double)series->values[i] / (double)series->top : 0;
        int height = (int)fmax(round(part * rows * EIGHTHS), part > 0) - row * EIGHTHS;
        g_string_append(text, bars[CLAMP(height, 0, EIGHTHS)]);
    }
    return g_string_free(text, false);
}

char *timeline_spark(const History *history, Metric metric, unsigned width)
{
    Series series = series_of(history, metric, width);
    return series_row(&series, 0, 1);
}

static void write_peak_marker(FILE *out, const Terminal *terminal, unsigned column, unsigned width)
{
    bool fits = column + 6 <= width;
    fprintf(out, "%*s%s%s%s\n", (int)(AXIS_WIDTH + 2 + column - (fits ? 0 : 5)), "",
            terminal->yellow, fits ? "▼ peak" : "peak ▼", terminal->reset);
}

static void write_bars(FILE *out, const Terminal *terminal, const Series *series, uint64_t peak)
{
    for (int row = GRAPH_ROWS - 1; row >= 0; row--) {
        bool has_label = row == GRAPH_ROWS - 1 || row == GRAPH_ROWS / 2 - 1;
        ShortText label = size_text(row == GRAPH_ROWS - 1 ? peak : peak / 2);
        g_autofree char *text = g_strchomp(series_row(series, row, GRAPH_ROWS));
        fprintf(out, "%*s %s%s%s%s\n", AXIS_WIDTH, has_label ? label.text : "",
                has_label ? "┤" : "│", terminal->cyan, text, terminal->reset);
    }
}

/* The first marks are numbered on the axis, and named in the returned legend. */
static char *write_axis(FILE *out, const Selection *selection, unsigned width)
{
    const History *history = selection->history;
    char signs[COLUMNS_MAX] = {0};
    GString *legend = g_string_new(NULL);
    unsigned marks = 0;
    for (unsigned i = 0; i < history->snapshots->len; i++) {
        const Snapshot *snapshot = &g_array_index(history->snapshots, Snapshot, i);
        if (!snapshot->label)
            continue;
        char *sign = &signs[column_of(history, snapshot, width)];
        *sign = ++marks > MARKS_LISTED || *sign ? '*' : (char)('0' + marks);
        if (marks <= MARKS_LISTED) {
            g_string_append_printf(legend, "%s%u ", marks > 1 ? ", " : "", marks);
            text_append_safe(legend, snapshot->label);
        }
    }
    if (marks > MARKS_LISTED)
        g_string_append_printf(legend, ", and %u more", marks - MARKS_LISTED);
    fprintf(out, "%*s └", AXIS_WIDTH, "0");
    for (unsigned i = 0; i < width; i++)
        fputs(signs[i] ? (char[]){signs[i], 0} : "─", out);
    const Totals *first = &g_array_index(history->snapshots, Snapshot, 0).totals;
    ShortText start = first->time ? time_text(selection->profile, first) : (ShortText){"0"};
    fprintf(out, "\n%*s%s%*s\n", AXIS_WIDTH + 2, "", start.text,
            (int)(width - text_width(start.text)),
            time_text(selection->profile, last_totals(history)).text);
    return g_string_free(legend, false);
}

static void write_other_series(FILE *out, const Terminal *terminal, const Selection *selection,
                               unsigned width)
{
    for (Metric metric = 0; metric <= SERIES_STACKS; metric++) {
        bool is_stacks = metric == SERIES_STACKS;
        const Snapshot *peak =
            is_stacks ? NULL : highest_snapshot(selection->profile, selection->history, metric);
        Series series = series_of(selection->history, metric, width);
        if (metric == selection->metric || (is_stacks ? !series.top : !peak))
            continue;
        g_autofree char *text = series_row(&series, 0, 1);
        fprintf(out, "%*s  %s%s%s %s%s\n", AXIS_WIDTH, is_stacks ? "stacks" : metric_names[metric],
                terminal->dim, text, terminal->reset,
                metric_is_estimate(selection->profile, metric) ? "~" : "",
                size_text(peak ? peak->totals.bytes[metric] : series.top).text);
    }
}

void timeline_write(FILE *out, const Terminal *terminal, const Selection *selection)
{
    unsigned width = MIN(terminal->width - AXIS_WIDTH - 2 - FIGURE_WIDTH, COLUMNS_MAX);
    const History *history = selection->history;
    const Snapshot *peak = highest_snapshot(selection->profile, history, selection->metric);
    Series series = series_of(history, selection->metric, width);
    write_peak_marker(out, terminal, column_of(history, peak, width), width);
    write_bars(out, terminal, &series, peak->totals.bytes[selection->metric]);
    g_autofree char *legend = write_axis(out, selection, width);
    write_other_series(out, terminal, selection, width);
    if (*legend)
        fprintf(out, "%*s  %s\n", AXIS_WIDTH, "marks", legend);
}
