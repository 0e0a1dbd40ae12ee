#include "tests/gate/sketch.h"

#include "output/file/profile_file.h"

static uint32_t add_frame(Profile *profile, uint32_t caller, const char *text)
{
    Frame frame = {.offset = 0x1000 + profile->frames->len, .inlined = text[0] == '+'};
    if (text[0] == '/') {
        frame.module = profile_intern(profile, text);
    } else {
        frame.function = profile_intern(profile, text + frame.inlined);
        frame.module = profile_intern(profile, "/bin/app");
        frame.file = profile_intern(profile, "app.c");
        frame.line = 10 + profile->frames->len;
    }
    g_array_append_vals(profile->stacks, &(StackNode){caller, profile->frames->len}, 1);
    g_array_append_val(profile->frames, frame);
    return profile->stacks->len - 1;
}

static Snapshot snapshot_of(Profile *profile, const char *stacks)
{
    g_autoptr(GArray) tree = tree_create();
    uint64_t total = 0;
    g_auto(GStrv) lines = g_strsplit(stacks, "\n", -1);
    for (char **line = lines; *line; line++) {
        Share share = {0};
        char *space = strrchr(*line, ' ');
        *space = '\0';
        cr_assert(size_parse(space + 1, &share.bytes, NULL));
        g_auto(GStrv) frames = g_strsplit(*line, ";", -1);
        for (char **frame = frames; *frame; frame++)
            share.stack = add_frame(profile, share.stack, *frame);
        g_array_append_val(tree, share);
        total += share.bytes;
    }
    Snapshot snapshot = {0};
    for (Metric metric = 0; metric < METRIC_HEAP; metric++) {
        snapshot.trees[metric] = g_array_ref(tree);
        snapshot.totals.bytes[metric] = total;
    }
    return snapshot;
}

static Process *add_process(Profile *profile, const char *name, History *history,
                            const char *stacks)
{
    Snapshot snapshot = snapshot_of(profile, stacks);
    snapshot.peaks = (1U << METRIC_HEAP) - 1;
    snapshot.is_exit = true;
    g_array_append_val(history->snapshots, snapshot);
    Process *process = profile_add_process(profile);
    process->pid = 99 + (int)profile->processes->len;
    process->command = g_strsplit(name, " ", -1);
    process->ending.kind = END_EXITED;
    memcpy(process->peak, snapshot.totals.bytes, sizeof process->peak);
    return process;
}

Profile *sketch(const char *stacks)
{
    Profile *profile = profile_create();
    profile->command = g_strdupv(add_process(profile, "app", profile->history, stacks)->command);
    profile->ending.kind = END_EXITED;
    profile->unavailable[METRIC_HEAP] = "record with --heap";
    profile->machine = (Machine){.cpus = 2, .ram_bytes = 8 * GIB, .page_bytes = 4 * KIB};
    return profile;
}

void sketch_mark(Profile *profile, const char *label, const char *stacks)
{
    Snapshot snapshot = snapshot_of(profile, stacks);
    snapshot.label = profile_intern(profile, label);
    GArray *snapshots = profile->history->snapshots;
    g_array_insert_val(snapshots, snapshots->len - 1, snapshot);
}

Process *sketch_child(Profile *profile, const char *name, const char *stacks)
{
    Process *parent = profile->processes->pdata[0];
    if (!parent->history) {
        Snapshot snapshot = snapshot_of(profile, "main 64K");
        snapshot.peaks = (1U << METRIC_HEAP) - 1;
        snapshot.is_exit = true;
        parent->history = history_create();
        g_array_append_val(parent->history->snapshots, snapshot);
        memcpy(parent->peak, snapshot.totals.bytes, sizeof parent->peak);
    }
    History *history = history_create();
    Process *child = add_process(profile, name, history, stacks);
    child->history = history;
    child->parent_pid = parent->pid;
    return child;
}

void sketch_heap(Profile *profile)
{
    Snapshot *peak = (Snapshot *)history_peak(profile->history, METRIC_ANON);
    peak->peaks |= 1U << METRIC_HEAP;
    peak->trees[METRIC_HEAP] = g_array_ref(peak->trees[METRIC_ANON]);
    peak->totals.bytes[METRIC_HEAP] = peak->totals.bytes[METRIC_ANON];
    profile->unavailable[METRIC_HEAP] = NULL;
}

const char *saved(const char *name, Profile *profile)
{
    FILE *out = fopen(scratch_path(name), "w");
    cr_assert(out && profile_file_write(out, profile) && fclose(out) == 0);
    profile_destroy(profile);
    return name;
}

const char *saved_runs(const char *folder, const char *sizes)
{
    cr_assert(g_mkdir_with_parents(scratch_path(folder), 0700) == 0);
    g_auto(GStrv) each = g_strsplit(sizes, " ", -1);
    for (int i = 0; each[i]; i++)
        saved(text_of("%s/run-%03d.json", folder, i + 1), sketch(text_of("main;f %s", each[i])));
    return folder;
}

const char *verdict_of(Result result, int code)
{
    cr_assert_eq(result.code, code, "exit code %d, not %d:\n%s%s", result.code, code, result.out,
                 result.err);
    return result.out;
}

void assert_undecided(Result result, const char *reason)
{
    verdict_of(result, 2);
    assert_contains(result.err, reason);
    cr_assert_str_eq(strchr(result.err, '\n'), "\n", "more than one line:\n%s", result.err);
}
