/* Each function with its callers and callees. A stack counts once for a function and once for a
 * call, however often it passes through them. */
#include "base/pair_table.h"
#include "output/common/call_tree.h"
#include "output/views/views.h"

static const Column columns[] = {
    {"bytes", "inclusive", CELL_BYTES},
    {"percent", "share", CELL_PERCENT},
    {"own_bytes", "own", CELL_BYTES},
    {"label", "function", CELL_TEXT},
    {0},
};

/* A function, or a call. */
typedef struct {
    uint32_t id, last_row; /* rows count from 1 here */
    uint64_t bytes, own_bytes;
    bool is_recursive;
    json_t *entry; /* of a function that is shown */
} FunctionTotals;

typedef struct {
    StackRows rows;
    uint64_t total;
    double threshold_percent;
    FunctionTotals *functions; /* by frame */
    PairTable pairs;           /* (caller, callee) */
    GArray *calls;             /* FunctionTotals, by pair */
} Graph;

/* Returns false if the row has been counted already. */
static bool totals_add(FunctionTotals *totals, uint32_t id, uint32_t row, uint64_t bytes)
{
    if (totals->last_row == row)
        return false;
    totals->id = id;
    totals->last_row = row;
    totals->bytes += bytes;
    return true;
}

static bool is_shown(const Graph *graph, const FunctionTotals *totals)
{
    return totals->bytes && percent_of(totals->bytes, graph->total) >= graph->threshold_percent;
}

static void count_functions(Graph *graph)
{
    for (unsigned i = 0; i < graph->rows.rows->len; i++) {
        const StackRow *row = &g_array_index(graph->rows.rows, StackRow, i);
        graph->functions[row->frames[0]].own_bytes += row->bytes;
        for (unsigned level = 0; level < row->count; level++) {
            FunctionTotals *function = &graph->functions[row->frames[level]];
            function->is_recursive |= !totals_add(function, row->frames[level], i + 1, row->bytes);
        }
    }
}

/* A call that passes the threshold joins two functions that do, so no other is counted. */
static void count_calls(Graph *graph)
{
    for (unsigned i = 0; i < graph->rows.rows->len; i++) {
        const StackRow *row = &g_array_index(graph->rows.rows, StackRow, i);
        for (unsigned level = 1; level < row->count; level++) {
            uint32_t caller = row->frames[level], callee = row->frames[level - 1];
            if (caller == callee || !graph->functions[caller].entry ||
                !graph->functions[callee].entry)
                continue;
            uint32_t id = pair_table_intern(&graph->pairs, caller, callee);
            if (id >= graph->calls->len)
                g_array_set_size(graph->calls, id + 1);
            totals_add(&g_array_index(graph->calls, FunctionTotals, id), id, i + 1, row->bytes);
        }
    }
}

static int by_bytes(const void *left, const void *right)
{
    const FunctionTotals *a = left, *b = right;
    return larger_first(a->bytes, b->bytes) ?: larger_first(b->own_bytes, a->own_bytes);
}

static json_t *list_functions(Graph *graph, bool is_text)
{
    g_autoptr(GArray) shown = g_array_new(false, false, sizeof(FunctionTotals));
    for (uint32_t i = 0; i < graph->rows.frame_count; i++)
        g_array_append_vals(shown, &graph->functions[i], is_shown(graph, &graph->functions[i]));
    g_array_sort(shown, by_bytes);
    json_t *entries = json_array();
    for (unsigned i = 0; i < shown->len; i++) {
        const FunctionTotals *function = &g_array_index(shown, FunctionTotals, i);
        const Frame *frame = shown_frame(graph->rows.profile, function->id);
        json_t *entry = json_pack(
            "{so so so sb s[] s[]}", "function",
            json_take_text(is_text ? frame_short_name(frame) : frame_name(frame)), "bytes",
            json_number(function->bytes), "own_bytes", json_number(function->own_bytes),
            "recursive", function->is_recursive, "callers", "callees");
        json_array_append_new(entries, graph->functions[function->id].entry = entry);
    }
    return entries;
}

static void add_neighbour(json_t *entry, const char *key, json_t *neighbour, uint64_t bytes)
{
    json_array_append_new(json_object_get(entry, key),
                          json_pack("{sO so}", "function", json_object_get(neighbour, "function"),
                                    "bytes", json_number(bytes)));
}

static void link_functions(Graph *graph)
{
    g_array_sort(graph->calls, by_bytes);
    for (unsigned i = 0; i < graph->calls->len; i++) {
        const FunctionTotals *call = &g_array_index(graph->calls, FunctionTotals, i);
        if (!is_shown(graph, call))
            return;
        Pair pair = pair_table_get(&graph->pairs, call->id);
        json_t *caller = graph->functions[pair.first].entry,
               *callee = graph->functions[pair.second].entry;
        add_neighbour(caller, "callees", callee, call->bytes);
        add_neighbour(callee, "callers", caller, call->bytes);
    }
}

static json_t *add_line(json_t *lines, const json_t *item, const char *before, const char *after)
{
    char *label =
        g_strconcat(before, json_string_value(json_object_get(item, "function")), after, NULL);
    json_t *line = json_pack("{sO so}", "bytes", json_object_get(item, "bytes"), "label",
                             json_take_text(label));
    json_array_append_new(lines, line);
    return line;
}

static json_t *as_lines(json_t *entries, uint64_t total)
{
    json_t *lines = json_array(), *entry, *neighbour;
    size_t i, j;
    json_array_foreach (entries, i, entry) {
        if (i > 0)
            json_array_append_new(lines, json_object());
        json_array_foreach (json_object_get(entry, "callers"), j, neighbour)
            add_line(lines, neighbour, "    from ", "");
        json_t *line =
            add_line(lines, entry, "",
                     json_is_true(json_object_get(entry, "recursive")) ? " (recursive)" : "");
        uint64_t bytes = json_integer_value(json_object_get(entry, "bytes"));
        json_object_set_new(line, "percent", json_real(percent_of(bytes, total)));
        json_object_set(line, "own_bytes", json_object_get(entry, "own_bytes"));
        json_array_foreach (json_object_get(entry, "callees"), j, neighbour)
            add_line(lines, neighbour, "    calls ", "");
    }
    return lines;
}

void view_graph(Report *report)
{
    const Selection *selection = report->selection;
    g_autoptr(GArray) calls = g_array_new(false, true, sizeof(FunctionTotals));
    Graph graph = {.total = selection->snapshot->totals.bytes[selection->metric],
                   .threshold_percent = selection->threshold_percent,
                   .calls = calls};
    stack_rows_init(&graph.rows, selection, SAME_FUNCTION);
    stack_rows_load(&graph.rows, selection->tree);
    pair_table_init(&graph.pairs);
    graph.functions = g_new0(FunctionTotals, graph.rows.frame_count);
    count_functions(&graph);
    json_auto_t *entries = list_functions(&graph, !report->is_json);
    count_calls(&graph);
    link_functions(&graph);
    report_total_heading(report, ", by function");
    report_table(report, "graph", columns,
                 report->is_json ? json_incref(entries) : as_lines(entries, graph.total));
    if (selection->threshold_percent > 0)
        report_remark(report, "Functions and calls under %g%% are not listed.",
                      selection->threshold_percent);
    g_free(graph.functions);
    pair_table_deinit(&graph.pairs);
    stack_rows_deinit(&graph.rows);
}
