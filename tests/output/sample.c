#include "tests/output/sample.h"

#include "output/file/profile_file.h"
#include "output/summary/summary.h"

static Frame parse_frame(Profile *profile, const char *text)
{
    g_auto(GStrv) parts = g_strsplit(text, "@", 2);
    Frame frame = {.function = profile_intern(profile, strcmp(parts[0], "?") ? parts[0] : NULL),
                   .offset = 0x1a2b};
    if (parts[1]) {
        frame.module = profile_intern(profile, *parts[1] ? parts[1] : NULL);
    } else if (text[0] != '[') {
        frame.module = profile_intern(profile, "/bin/app");
        frame.file = profile_intern(profile, "/src/app.c");
        frame.line = 12;
    }
    return frame;
}

uint32_t sample_stack(Profile *profile, const char *frames)
{
    g_auto(GStrv) names = g_strsplit(frames, ";", -1);
    uint32_t stack = 0;
    for (char **name = names; *name; name++) {
        Frame frame = parse_frame(profile, *name);
        StackNode node = {stack, g_array_append_val(profile->frames, frame)->len - 1};
        stack = g_array_append_val(profile->stacks, node)->len - 1;
    }
    return stack;
}

Snapshot *sample_snapshot(Profile *profile, uint64_t time_ms)
{
    GArray *snapshots = profile->history->snapshots;
    g_array_append_vals(snapshots,
                        &(Snapshot){.totals = {.time_us = time_ms * 1000, .time = time_ms}}, 1);
    return &g_array_index(snapshots, Snapshot, snapshots->len - 1);
}

static uint32_t kind_index(Profile *profile, Kind kind)
{
    kind.name = profile_intern(profile, kind.name);
    for (unsigned i = 0; i < profile->kinds->len; i++) {
        Kind known = g_array_index(profile->kinds, Kind, i);
        if (known.class == kind.class && known.name == kind.name)
            return i;
    }
    return g_array_append_val(profile->kinds, kind)->len - 1;
}

void sample_share(Profile *profile, Snapshot *snapshot, Metric metric, const char *frames,
                  Kind kind, uint64_t bytes)
{
    Share share = {sample_stack(profile, frames), kind_index(profile, kind), bytes,
                   metric == METRIC_HEAP ? bytes / KIB : 0};
    snapshot->trees[metric] = g_array_append_val(snapshot->trees[metric] ?: tree_create(), share);
    snapshot->totals.bytes[metric] += bytes;
    snapshot->totals.heap_blocks += share.blocks;
}

static Process *add_process(Profile *profile, int pid, const char *command, uint64_t peak)
{
    Process *process = profile_add_process(profile);
    process->pid = pid;
    process->parent_pid = pid - 1;
    process->command = g_strsplit(command, " ", -1);
    process->ending.kind = END_EXITED;
    process->end_us = 1000000;
    for (Metric metric = 0; metric < METRIC_COUNT; metric++)
        process->peak[metric] = peak;
    return process;
}

static Profile *sample_empty(void)
{
    Profile *profile = profile_create();
    profile->command = g_strsplit("/bin/app --serve", " ", -1);
    profile->ending.kind = END_EXITED;
    profile->duration_us = 4000000;
    add_process(profile, 100, "/bin/app --serve", 100 * MIB);
    return profile;
}

Profile *sample_of(const char *const *shares)
{
    Profile *profile = sample_empty();
    for (Metric metric = 0; metric < METRIC_COUNT; metric++)
        profile->unavailable[metric] = metric == METRIC_RESIDENT ? NULL : "not in this sample";
    Snapshot *snapshot = sample_snapshot(profile, 4000);
    snapshot->peaks = 1U << METRIC_RESIDENT;
    snapshot->is_exit = true;
    for (; *shares; shares++) {
        const char *space = strrchr(*shares, ' ');
        g_autofree char *frames = g_strndup(*shares, space - *shares);
        sample_share(profile, snapshot, METRIC_RESIDENT, frames, (Kind){KIND_ANONYMOUS, NULL},
                     strtoull(space, NULL, 10) * MIB);
    }
    return profile;
}

#define LOAD "_start;__libc_start_main;main;load;malloc;mmap"
#define INDEX "main;load;index;malloc;brk"

static void add_shares(Profile *profile, Snapshot *snapshot, uint64_t loaded)
{
    for (Metric metric = 0; metric < METRIC_HEAP; metric++) {
        sample_share(profile, snapshot, metric, LOAD, (Kind){KIND_ANONYMOUS, NULL}, loaded);
        sample_share(profile, snapshot, metric, INDEX, (Kind){KIND_BRK, NULL}, 20 * MIB);
        sample_share(profile, snapshot, metric, FRAME_MAIN_STACK, (Kind){KIND_STACK, NULL},
                     8 * MIB);
        if (metric == METRIC_ANON || metric == METRIC_COMMITTED)
            continue;
        sample_share(profile, snapshot, metric, FRAME_EXEC, (Kind){KIND_FILE, "/bin/app"}, 4 * MIB);
        sample_share(profile, snapshot, metric, "?@/lib/ld-linux.so.2;mmap@/lib/ld-linux.so.2",
                     (Kind){KIND_FILE, "/lib/libc.so.6"}, 8 * MIB);
    }
    sample_share(profile, snapshot, METRIC_HEAP, LOAD, (Kind){KIND_BLOCKS, NULL}, loaded / 2);
    snapshot->totals.heap_extra_bytes = MIB;
    snapshot->totals.stack_bytes = 3 * MIB;
}

static void add_calls(Profile *profile, Metric metric, uint32_t stack, uint64_t count,
                      uint64_t size)
{
    Activity **activity = &profile->history->activity[metric];
    *activity = *activity ?: activity_create();
    StackActivity entry = {stack, .flow = {count, count * size, count - 1, (count - 1) * size}};
    entry.acquisitions_by_class[size_class_of(metric, size)] = count;
    g_array_append_val((*activity)->stacks, entry);
    (*activity)->sizes[g_bit_storage(size - 1)] = entry.flow;
}

static void add_history(Profile *profile)
{
    sample_snapshot(profile, 0);
    Snapshot *snapshot = sample_snapshot(profile, 1000);
    snapshot->label = profile_intern(profile, "warm");
    snapshot->totals.swap_bytes = 5 * MIB;
    snapshot->totals.hugetlb_bytes = 6 * MIB;
    add_shares(profile, snapshot, 30 * MIB);
    snapshot = sample_snapshot(profile, 3000);
    snapshot->peaks = (1U << METRIC_COUNT) - 1;
    add_shares(profile, snapshot, 60 * MIB);
    snapshot = sample_snapshot(profile, 4000);
    snapshot->is_exit = true;
    add_shares(profile, snapshot, 10 * MIB);

    uint32_t load = sample_stack(profile, LOAD);
    add_calls(profile, METRIC_MAPPED, load, 6, 10 * MIB);
    add_calls(profile, METRIC_MAPPED, sample_stack(profile, "main;churn;mmap"), 1000, 4 * KIB);
    add_calls(profile, METRIC_COMMITTED, load, 6, 10 * MIB);
    add_calls(profile, METRIC_COMMITTED, sample_stack(profile, INDEX), 40, 512 * KIB);
    add_calls(profile, METRIC_HEAP, load, 30720, KIB);
}

static void add_threads(Profile *profile, Process *process)
{
    uint32_t start = sample_stack(profile, "clone3;start_thread;work;wait");
    uint32_t creator = sample_stack(profile, "main;spawn;pthread_create@/lib/libc.so.6");
    Thread *threads = (Thread *)g_array_set_size(process->threads, 5)->data;
    threads[0] = (Thread){.name = "app",
                          .is_main = true,
                          .stack_size = 8 * MIB,
                          .stack_used = 20 * KIB,
                          .altstack_size = 64 * KIB,
                          .altstack_used = 4 * KIB};
    threads[1] = threads[2] = (Thread){.name = "worker",
                                       .start = start,
                                       .created_by = creator,
                                       .stack_size = MIB,
                                       .stack_used = 900 * KIB};
    threads[1].stack_used = 100 * KIB;
    threads[1].used_is_bound = true;
    threads[3] = (Thread){.name = "lost", .unavailable = "it was killed"};
    threads[4] = (Thread){
        .name = "parser", .created_by = creator, .stack_size = 256 * KIB, .stack_used = 256 * KIB};
    threads[4].start = sample_stack(profile, "start_thread;parse");
    threads[4].overflow = sample_stack(profile, "value;list;value;list;value;peek");
    for (int i = 0; i < 5; i++) {
        threads[i].tid = i ? 109 + i : process->pid;
        threads[i].count = i == 1 ? 3 : 1;
    }
}

Profile *sample_full(void)
{
    Profile *profile = sample_empty();
    profile->description = "--stacks --heap";
    profile->settings.stacks = true;
    profile->settings.alloc_fns = g_strsplit("pool_*", " ", -1);
    profile->settings.ignore_fns = g_strsplit("log_*", " ", -1);
    profile->ignored_bytes[METRIC_RESIDENT] = 7 * MIB;
    profile->machine = (Machine){2, 8 * GIB, 4096, 8 * MIB, "madvise", "6.1", "x86_64"};
    profile->concurrent = true;
    g_ptr_array_add(profile->notes, "a note");
    add_history(profile);
    add_threads(profile, profile->processes->pdata[0]);
    add_process(profile, 101, "cc small.c", 2 * MIB)->count = 5;
    Process *large = add_process(profile, 102, "/bin/cc large.c", 9 * MIB);
    large->ending = (Ending){END_SIGNALED, 9};
    large->history = history_create();
    Snapshot peak = {.peaks = 1U << METRIC_RESIDENT};
    sample_share(profile, &peak, METRIC_RESIDENT, "main;compile;mmap", (Kind){0}, 9 * MIB);
    g_array_append_val(large->history->snapshots, peak);
    Span span = {"loading",
                 false,
                 2,
                 1000,
                 2000000,
                 .flow[METRIC_MAPPED] = {6, 60 * MIB, 1, 10 * MIB},
                 .peak[METRIC_RESIDENT] = 100 * MIB};
    g_array_append_val(profile->spans, span);
    return profile;
}

typedef struct {
    char *text;
    size_t length;
} Capture;

static const char *captured(FILE *out, Capture *capture)
{
    cr_assert_eq(fclose(out), 0);
    const char *text = text_of("%s", capture->text);
    free(capture->text);
    return text;
}

static FILE *capture_open(Capture *capture)
{
    unsetenv("COLUMNS");
    return open_memstream(&capture->text, &capture->length);
}

const char *file_of(const Profile *profile)
{
    Capture capture;
    FILE *out = capture_open(&capture);
    cr_assert(profile_file_write(out, profile));
    return captured(out, &capture);
}

const char *summary_of(const Profile *profile)
{
    Capture capture;
    FILE *out = capture_open(&capture);
    summary_write(out, profile, "my profile.json");
    return captured(out, &capture);
}

static Selection *select_or_fail(const Profile *profile, Query query)
{
    GError *error = NULL;
    Selection *selection = selection_create(profile, &query, &error);
    cr_assert_not_null(selection, "%s", error ? error->message : "");
    return selection;
}

const char *format_of(const Profile *profile, Query query, bool (*write)(FILE *, const Selection *))
{
    g_autoptr(Selection) selection = select_or_fail(profile, query);
    Capture capture;
    FILE *out = capture_open(&capture);
    cr_assert(write(out, selection));
    return captured(out, &capture);
}

static const char *view_of(const Profile *profile, Query query, View *view, bool as_json)
{
    g_autoptr(Selection) selection = select_or_fail(profile, query);
    Capture capture;
    FILE *out = capture_open(&capture);
    cr_assert((as_json ? json_report_write : text_report_write)(out, selection, view));
    return captured(out, &capture);
}

const char *text_view_of(const Profile *profile, Query query, View *view)
{
    return view_of(profile, query, view, false);
}

json_t *json_view_of(const Profile *profile, Query query, View *view)
{
    return json_of(view_of(profile, query, view, true));
}
