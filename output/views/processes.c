#include "output/common/call_tree.h"
#include "output/common/figures.h"
#include "output/views/views.h"

#include <string.h>

enum { LARGEST_LISTED = 10, COMMAND_WIDTH_MAX = 120 };

#define METRIC_COLUMNS                                                                             \
    {"resident", "resident", CELL_BYTES}, {"anon", "anon", CELL_BYTES},                            \
        {"committed", "committed", CELL_BYTES}, {"mapped", "mapped", CELL_BYTES},                  \
    {                                                                                              \
        "heap", "heap", CELL_BYTES                                                                 \
    }

static const Column command_columns[] = {
    METRIC_COLUMNS,
    {"count", "runs", CELL_COUNT},
    {"duration_us", "time", CELL_DURATION},
    {"name", "command", CELL_TEXT},
    {0},
};

static const Column process_columns[] = {
    {"bytes", "peak", CELL_BYTES},
    {"pid", "pid", CELL_TEXT},
    {"start_us", "from", CELL_DURATION},
    {"duration_us", "for", CELL_DURATION},
    {"ending", "ending", CELL_TEXT},
    {"command", "command", CELL_TEXT},
    {0},
};

typedef struct {
    const Process *largest;
    uint64_t count, duration_us, peak[METRIC_COUNT];
} Group;

static uint64_t lifetime_us(const Process *process)
{
    return process->end_us - MIN(process->start_us, process->end_us);
}

static int by_peak(const void *left, const void *right, void *metric)
{
    const Process *a = *(Process *const *)left, *b = *(Process *const *)right;
    return larger_first(a->peak[*(Metric *)metric], b->peak[*(Metric *)metric]);
}

/* With --process, those that run the same command. */
static GPtrArray *largest_first(const Selection *selection)
{
    GPtrArray *sorted = g_ptr_array_new();
    for (unsigned i = 0; i < selection->profile->processes->len; i++) {
        Process *process = selection->profile->processes->pdata[i];
        if (strcmp(process_name(selection->process ?: process), process_name(process)) == 0)
            g_ptr_array_add(sorted, process);
    }
    g_ptr_array_sort_with_data(sorted, by_peak, &(Metric){selection->metric});
    return sorted;
}

static json_t *command_rows(const Profile *profile, const GPtrArray *sorted)
{
    g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GPtrArray) groups = g_ptr_array_new_with_free_func(g_free);
    for (unsigned i = 0; i < sorted->len; i++) {
        const Process *process = sorted->pdata[i];
        Group *group = g_hash_table_lookup(by_name, process_name(process));
        if (!group) {
            g_ptr_array_add(groups, group = g_memdup2(&(Group){.largest = process}, sizeof *group));
            g_hash_table_insert(by_name, (char *)process_name(process), group);
        }
        group->count += process->count;
        group->duration_us += lifetime_us(process);
        for (Metric metric = 0; metric < METRIC_COUNT; metric++)
            group->peak[metric] = MAX(group->peak[metric], process->peak[metric]);
    }
    json_t *rows = json_array();
    for (unsigned i = 0; i < groups->len; i++) {
        const Group *group = groups->pdata[i];
        json_t *row =
            json_pack("{so so so si}", "name", json_text(process_name(group->largest)), "count",
                      json_number(group->count), "duration_us", json_number(group->duration_us),
                      "largest_pid", group->largest->pid);
        json_object_update_new(row, metrics_json(profile, group->peak));
        json_array_append_new(rows, row);
    }
    return rows;
}

static json_t *process_rows(const GPtrArray *sorted, Metric metric)
{
    json_t *rows = json_array();
    for (unsigned i = 0; i < MIN(sorted->len, LARGEST_LISTED); i++) {
        const Process *process = sorted->pdata[i];
        g_autofree char *command = command_text(process->command);
        json_array_append_new(
            rows, json_pack("{so si so so so so}", "bytes", json_number(process->peak[metric]),
                            "pid", process->pid, "start_us", json_number(process->start_us),
                            "duration_us", json_number(lifetime_us(process)), "ending",
                            json_take_text(ending_text(process->ending)), "command",
                            json_take_text(text_fit(command, COMMAND_WIDTH_MAX))));
    }
    return rows;
}

void view_processes(Report *report)
{
    const Selection *selection = report->selection;
    g_autoptr(GPtrArray) sorted = largest_first(selection);
    report_heading(report, "The highest peaks of any one process, by command");
    report_table(report, "commands", command_columns, command_rows(selection->profile, sorted));
    if (report->is_json || sorted->len < 2) /* JSON lists every process anyway */
        return;
    report_heading(report, "The largest processes (%s)", metric_names[selection->metric]);
    report_table(report, NULL, process_columns, process_rows(sorted, selection->metric));
    report_remark(report,
                  "These do not add up to the tree's peak: they differ in time, and share pages.");
}
