#include "tests/html/sample.h"

#include "base/units.h"

enum { SAMPLE_ANONYMOUS = 1, SAMPLE_FILE };

static uint32_t frame_of(Profile *profile, const char *name)
{
    Frame frame = {.function = profile_intern(profile, name)};
    for (uint32_t i = 0; i < profile->frames->len; i++) {
        if (profile_frame(profile, i)->function == frame.function)
            return i;
    }
    if (*name != '[') {
        frame.module = profile_intern(profile, "/bin/app");
        frame.file = profile_intern(profile, "src/app.c");
        frame.line = 10 + profile->frames->len;
    }
    g_array_append_val(profile->frames, frame);
    return profile->frames->len - 1;
}

static uint32_t stack_of(Profile *profile, const char *path)
{
    uint32_t stack = 0;
    g_auto(GStrv) names = g_strsplit(path, ";", -1);
    for (char **name = names; *name; name++) {
        StackNode node = {stack, frame_of(profile, *name)};
        stack = profile->stacks->len;
        g_array_append_val(profile->stacks, node);
    }
    return stack;
}

void sample_add(Profile *profile, Snapshot *snapshot, Metric metric, const char *path,
                uint64_t bytes)
{
    Share share = {stack_of(profile, path), *path == '[' ? SAMPLE_FILE : SAMPLE_ANONYMOUS, bytes,
                   metric == METRIC_HEAP ? bytes / KIB : 0};
    if (!snapshot->trees[metric])
        snapshot->trees[metric] = tree_create();
    g_array_append_val(snapshot->trees[metric], share);
    snapshot->totals.bytes[metric] += bytes;
    snapshot->totals.heap_blocks += share.blocks;
}

Snapshot *sample_peak(const Profile *profile)
{
    return (Snapshot *)history_peak(profile->history, METRIC_RESIDENT);
}

static void fill_history(Profile *profile, History *history, const char *prefix)
{
    static const struct {
        const char *path;
        uint64_t mib[5];
    } stacks[] = {{"main;load;parse", {0, 40, 40, 40, 0}},
                  {"main;load;index", {0, 20, 20, 20, 0}},
                  {"main;serve;parse", {0, 0, 5, 10, 0}},
                  {"main;serve;reply", {0, 0, 0, 2, 2}},
                  {FRAME_EXEC, {8, 8, 8, 8, 8}}};
    for (uint64_t i = 0; i < 5; i++) {
        Snapshot snapshot = {.totals = {.time_us = i * 1000000, .time = i * 1000},
                             .label = i == 1 ? "loaded" : NULL,
                             .peaks = i == 3 ? (1U << METRIC_HEAP) - 1 : 0,
                             .is_exit = i == 4};
        for (Metric metric = 0; metric < METRIC_HEAP; metric++) {
            for (size_t row = 0; row < G_N_ELEMENTS(stacks); row++) {
                if (g_str_has_prefix(stacks[row].path, prefix))
                    sample_add(profile, &snapshot, metric, stacks[row].path,
                               stacks[row].mib[i] * MIB);
            }
        }
        sample_add(profile, &snapshot, METRIC_MAPPED, "main;reserve", GIB);
        if (i == 2)
            snapshot_deinit(&snapshot);
        g_array_append_val(history->snapshots, snapshot);
    }
}

static void add_process(Profile *profile, int pid, const char *command, const char *prefix)
{
    Process *process = profile_add_process(profile);
    process->pid = pid;
    process->parent_pid = pid - 1;
    process->command = g_strsplit(command, " ", -1);
    process->ending = profile->ending;
    process->end_us = profile->duration_us;
    process->history = history_create();
    fill_history(profile, process->history, prefix);
    for (Metric metric = 0; metric < METRIC_HEAP; metric++)
        process->peak[metric] = history_peak(process->history, metric)->totals.bytes[metric];

    Thread thread = {.tid = pid + 100,
                     .name = "worker",
                     .count = 1,
                     .start = stack_of(profile, "work"),
                     .created_by = stack_of(profile, prefix),
                     .stack_size = MIB,
                     .stack_used = profile->processes->len == 1 ? 100 * KIB : 1000 * KIB};
    g_array_append_val(process->threads, thread);
}

Profile *sample_profile(void)
{
    Profile *profile = profile_create();
    profile->command = g_strsplit("app --serve", " ", -1);
    profile->ending = (Ending){END_EXITED, 0};
    profile->duration_us = 4000000;
    profile->settings.stacks = true;
    profile->unavailable[METRIC_HEAP] = "recorded without --heap";
    g_array_append_vals(profile->kinds, (Kind[]){{KIND_ANONYMOUS, NULL}, {KIND_FILE, "/bin/app"}},
                        2);
    fill_history(profile, profile->history, "");
    add_process(profile, 100, "app --serve", "main;load");
    add_process(profile, 101, "helper", "main;serve");

    StackActivity churn = {.stack = stack_of(profile, "main;serve;churn"),
                           .flow = {5000, 6 * GIB, 5000, 6 * GIB}};
    profile->history->activity[METRIC_MAPPED] = activity_create();
    g_array_append_val(profile->history->activity[METRIC_MAPPED]->stacks, churn);
    return profile;
}
