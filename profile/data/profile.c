#include "profile/data/profile.h"

#include "base/strings.h"
#include "base/units.h"

#include <string.h>

const char *const metric_names[] = {"mapped", "committed", "resident", "anon", "heap", NULL};
const char *const time_unit_names[] = {"ms", "B", "i", NULL};
const char *const kind_class_names[] = {"unknown", "brk",    "anonymous", "stack", "shared",
                                        "file",    "named",  "reserved",  "freed", "hugetlb",
                                        "kernel",  "blocks", NULL};

uint64_t size_class_limit(Metric metric, SizeClass class)
{
    static const uint64_t pages[] = {64 * KIB, MIB, 32 * MIB, UINT64_MAX};
    static const uint64_t blocks[] = {256, 4 * KIB, 128 * KIB, UINT64_MAX};
    return metric == METRIC_HEAP ? blocks[class] : pages[class];
}

SizeClass size_class_of(Metric metric, uint64_t bytes)
{
    SizeClass class = SIZE_SMALL;
    while (class < SIZE_VERY_LARGE && bytes > size_class_limit(metric, class))
        class += 1;
    return class;
}

Profile *profile_create(void)
{
    Profile *profile = g_new0(Profile, 1);
    profile->settings = (Settings){.depth = 30, .threshold_percent = 1.0};
    profile->notes = g_ptr_array_new();
    profile->frames = g_array_new(false, true, sizeof(Frame));
    profile->stacks = g_array_set_size(g_array_new(false, true, sizeof(StackNode)), 1);
    profile->kinds = g_array_set_size(g_array_new(false, true, sizeof(Kind)), 1);
    profile->history = history_create();
    profile->processes = g_ptr_array_new_with_free_func((GDestroyNotify)process_destroy);
    profile->spans = g_array_new(false, true, sizeof(Span));
    profile->strings = g_string_chunk_new(16 * KIB);
    return profile;
}

void profile_destroy(Profile *profile)
{
    g_strfreev(profile->command);
    g_strfreev(profile->settings.alloc_fns);
    g_strfreev(profile->settings.ignore_fns);
    g_ptr_array_unref(profile->notes);
    g_array_unref(profile->frames);
    g_array_unref(profile->stacks);
    g_array_unref(profile->kinds);
    history_destroy(profile->history);
    g_ptr_array_unref(profile->processes);
    g_array_unref(profile->spans);
    g_string_chunk_free(profile->strings);
    g_free(profile);
}

const char *profile_intern(Profile *profile, const char *text)
{
    if (!text)
        return NULL;
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    return g_string_chunk_insert_const(profile->strings, valid);
}

void profile_add_note(Profile *profile, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    char *note = (char *)profile_intern(profile, text);
    if (!g_ptr_array_find(profile->notes, note, NULL))
        g_ptr_array_add(profile->notes, note);
}

Process *profile_add_process(Profile *profile)
{
    Process *process = process_create();
    g_ptr_array_add(profile->processes, process);
    return process;
}

History *history_create(void)
{
    History *history = g_new0(History, 1);
    history->snapshots = snapshots_create();
    return history;
}

void history_destroy(History *history)
{
    for (Metric metric = 0; metric < METRIC_COUNT; metric++) {
        if (history->activity[metric])
            g_array_unref(history->activity[metric]->stacks);
        g_free(history->activity[metric]);
    }
    g_array_unref(history->snapshots);
    g_free(history);
}

const Snapshot *history_peak(const History *history, Metric metric)
{
    for (unsigned i = 0; i < history->snapshots->len; i++) {
        const Snapshot *snapshot = &g_array_index(history->snapshots, Snapshot, i);
        if (snapshot->peaks & 1U << metric)
            return snapshot;
    }
    return NULL;
}

const Snapshot *history_exit(const History *history)
{
    for (unsigned i = history->snapshots->len; i-- > 0;) {
        const Snapshot *snapshot = &g_array_index(history->snapshots, Snapshot, i);
        if (snapshot->is_exit)
            return snapshot;
    }
    return NULL;
}

GArray *tree_create(void)
{
    return g_array_new(false, true, sizeof(Share));
}

uint64_t tree_bytes(const GArray *tree)
{
    uint64_t bytes = 0;
    for (unsigned i = 0; i < tree->len; i++)
        bytes += g_array_index(tree, Share, i).bytes;
    return bytes;
}

Activity *activity_create(void)
{
    Activity *activity = g_new0(Activity, 1);
    activity->stacks = g_array_new(false, true, sizeof(StackActivity));
    return activity;
}

GArray *snapshots_create(void)
{
    GArray *snapshots = g_array_new(false, true, sizeof(Snapshot));
    g_array_set_clear_func(snapshots, (GDestroyNotify)snapshot_deinit);
    return snapshots;
}

void snapshot_deinit(Snapshot *snapshot)
{
    for (Metric metric = 0; metric < METRIC_COUNT; metric++)
        g_clear_pointer(&snapshot->trees[metric], g_array_unref);
}

const char *process_name(const Process *process)
{
    return process->command && process->command[0] ? path_last_part(process->command[0]) : "?";
}

Process *process_create(void)
{
    Process *process = g_new0(Process, 1);
    process->count = 1;
    process->threads = g_array_new(false, true, sizeof(Thread));
    return process;
}

void process_destroy(Process *process)
{
    g_strfreev(process->command);
    g_array_unref(process->threads);
    g_clear_pointer(&process->history, history_destroy);
    g_free(process);
}
