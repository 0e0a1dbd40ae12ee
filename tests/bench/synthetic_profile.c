/* Writes a large, seeded profile shaped like a C++ server's, for timing reports:
 *
 *   synthetic_profile --stacks 100000 base.json
 *   synthetic_profile --stacks 100000 --grow 2G new.json    # the same, but for cache_insert
 *   synthetic_profile --stacks 5000 --processes 10000 build.json
 */
#include "base/units.h"
#include "output/file/atomic_file.h"
#include "output/file/profile_file.h"

#include <math.h>

enum { PAGE = 4096, SNAPSHOTS = 100, PEAK_AT = 72, DETAILED_FREQ = 10, PERIODIC_SHARES = 1000 };
enum { CALLER_DEPTH_MAX = 26, MODULES = 12, HISTORIES = 32, COMMAND_WORDS = 40 };

typedef struct {
    Profile *profile;
    GRand *random;
    GArray *shares; /* mapped, at the peak; the first is cache_insert's */
    uint64_t growth;
} Generator;

G_GNUC_PRINTF(2, 3)
static const char *words(Generator *generator, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return profile_intern(generator->profile, text);
}

static unsigned below(Generator *generator, unsigned limit)
{
    return g_rand_int_range(generator->random, 0, limit);
}

/* Small numbers are far likelier than large ones. */
static unsigned skewed(Generator *generator, unsigned limit)
{
    return (unsigned)(limit * pow(g_rand_double(generator->random), 3));
}

static uint32_t add_frame(Generator *generator, const char *function, const char *module)
{
    GArray *frames = generator->profile->frames;
    Frame frame = {words(generator, "%s", function),
                   words(generator, "/src/server/part%u.cc", g_str_hash(function) % 800),
                   words(generator, "%s", module), .offset = 0x1000 + 53 * frames->len,
                   .line = 1 + below(generator, 3000)};
    return g_array_append_val(frames, frame)->len - 1;
}

static uint32_t push(Generator *generator, uint32_t caller, uint32_t frame)
{
    return g_array_append_vals(generator->profile->stacks, &(StackNode){caller, frame}, 1)->len - 1;
}

static void add_program_frames(Generator *generator, unsigned count)
{
    static const char *const verbs[] = {"load", "parse", "insert", "resize", "flush", "visit"};
    for (unsigned i = 0; i < count; i++) {
        unsigned function = i / 3, class = function / G_N_ELEMENTS(verbs);
        add_frame(generator,
                  words(generator,
                        "server::Table%u::%s(std::vector<server::Row, "
                        "std::allocator<server::Row> > const&, unsigned long)",
                        class, verbs[function % G_N_ELEMENTS(verbs)]),
                  words(generator, "/opt/server/libpart%u.so", class % MODULES));
    }
}

static void add_stacks(Generator *generator, unsigned count)
{
    const char *libc = "/usr/lib/libc.so.6", *program = "/opt/server/server";
    unsigned frame_count = count / 4 + 8;
    add_program_frames(generator, frame_count);
    uint32_t malloc_frame = add_frame(generator, "malloc", libc);
    uint32_t mmap_frame = add_frame(generator, "mmap", libc);
    uint32_t grower = add_frame(generator, "cache_insert", program);
    uint32_t start = push(generator, 0, add_frame(generator, "__libc_start_main", libc));
    struct Caller {
        uint32_t stack, depth;
    } root = {push(generator, start, add_frame(generator, "main", program)), 1};
    g_autoptr(GArray) callers = g_array_append_val(g_array_new(false, false, sizeof root), root);
    for (unsigned i = 0; i < count; i++) {
        struct Caller at = g_array_index(callers, struct Caller, below(generator, callers->len));
        for (unsigned steps = 1 + below(generator, 4); steps > 0; steps--) {
            at = (struct Caller){push(generator, at.stack, skewed(generator, frame_count)),
                                 at.depth + 1};
            if (at.depth < CALLER_DEPTH_MAX)
                g_array_append_val(callers, at);
        }
        uint32_t site = push(generator, at.stack, i ? skewed(generator, frame_count / 8) : grower);
        uint64_t pages =
            i ? (uint64_t)pow(g_rand_double_range(generator->random, 1e-5, 1), -0.9) : 256;
        Share share = {push(generator, push(generator, site, malloc_frame), mmap_frame),
                       i ? 1 + skewed(generator, 3) : 1, .bytes = 4 * pages * PAGE};
        g_array_append_val(generator->shares, share);
    }
}

static void add_tree(Generator *generator, Snapshot *snapshot, Metric metric, double level,
                     unsigned limit)
{
    static const double parts[] = {1, 0.9, 0.7, 0.6};
    GArray *tree = tree_create();
    for (unsigned i = 0; i < MIN(limit, generator->shares->len); i++) {
        Share share = g_array_index(generator->shares, Share, i);
        share.bytes = (uint64_t)ceil(share.bytes * level * parts[metric] / PAGE) * PAGE;
        share.bytes += i == 0 ? generator->growth : 0;
        snapshot->totals.bytes[metric] += share.bytes;
        g_array_append_val(tree, share);
    }
    snapshot->trees[metric] = tree;
}

static Activity *activity_of(Generator *generator, Metric metric, unsigned limit)
{
    Activity *activity = activity_create();
    for (unsigned i = 0; i < MIN(limit, generator->shares->len); i++) {
        const Share *share = &g_array_index(generator->shares, Share, i);
        uint64_t calls = 1 + skewed(generator, 50), bytes = share->bytes;
        StackActivity entry = {share->stack,
                               .flow = {calls, calls * bytes, calls - 1, (calls - 1) * bytes}};
        entry.acquisitions_by_class[size_class_of(metric, bytes)] = calls;
        g_array_append_val(activity->stacks, entry);
        Flow *bucket = &activity->sizes[g_bit_storage(bytes - 1)];
        *bucket =
            (Flow){bucket->acquisitions + calls, bucket->acquired_bytes + calls * bytes,
                   bucket->releases + calls - 1, bucket->released_bytes + (calls - 1) * bytes};
    }
    return activity;
}

/* A periodic tree keeps its first shares, and the rest as one. */
static void thin_tree(GArray *tree, uint32_t smaller)
{
    Share rest = {.stack = smaller};
    for (unsigned i = PERIODIC_SHARES - 1; i < tree->len; i++)
        rest.bytes += g_array_index(tree, Share, i).bytes;
    if (rest.bytes)
        g_array_append_val(g_array_set_size(tree, PERIODIC_SHARES - 1), rest);
}

static void fill_history(Generator *generator, History *history, unsigned limit)
{
    Frame pseudo = {.function = words(generator, FRAME_SMALLER)};
    uint32_t smaller =
        push(generator, 0, g_array_append_val(generator->profile->frames, pseudo)->len - 1);
    for (unsigned i = 0; i < SNAPSHOTS; i++) {
        Snapshot snapshot = {.totals = {.time_us = i * 61000, .time = i * 61},
                             .is_exit = i + 1 == SNAPSHOTS,
                             .peaks = i == PEAK_AT ? (1U << METRIC_HEAP) - 1 : 0};
        double level = i == PEAK_AT ? 1 : 0.9 * sin(i * M_PI_2 / PEAK_AT) * (0.85 + i % 4 * 0.05);
        for (Metric metric = 0; metric < METRIC_HEAP; metric++) {
            add_tree(generator, &snapshot, metric, level, limit);
            if (!snapshot.peaks && !snapshot.is_exit)
                thin_tree(snapshot.trees[metric], smaller);
            if (!snapshot.peaks && (i + 1) % DETAILED_FREQ)
                g_clear_pointer(&snapshot.trees[metric], g_array_unref);
        }
        g_array_append_val(history->snapshots, snapshot);
    }
    history->activity[METRIC_MAPPED] = activity_of(generator, METRIC_MAPPED, limit);
    history->activity[METRIC_COMMITTED] = activity_of(generator, METRIC_COMMITTED, limit);
}

static char **compiler_command(Generator *generator, unsigned number)
{
    static const char *const tools[] = {"/usr/bin/g++", "/usr/lib/gcc/cc1plus", "as", "/bin/sh"};
    char **command = g_new0(char *, COMMAND_WORDS + 1);
    command[0] = g_strdup(tools[number % G_N_ELEMENTS(tools)]);
    for (unsigned i = 1; i < COMMAND_WORDS; i++)
        command[i] = i + 3 < COMMAND_WORDS
                         ? g_strdup_printf("-I/src/server/third_party/library%u/include", i)
                         : g_strdup_printf("/src/server/build/objects/part%u.%u", number,
                                           below(generator, 1000));
    return command;
}

static void add_processes(Generator *generator, unsigned count)
{
    Profile *profile = generator->profile;
    for (unsigned i = 0; i < count; i++) {
        Process *process = profile_add_process(profile);
        process->pid = 1000 + (int)i;
        process->parent_pid = i ? 1000 : 0;
        process->command = i ? compiler_command(generator, i) : g_strdupv(profile->command);
        process->ending = profile->ending;
        process->start_us = profile->duration_us * i / count;
        process->end_us = i ? process->start_us + below(generator, 500) : profile->duration_us;
        if (count > 1 && i < HISTORIES)
            fill_history(generator, process->history = history_create(), PERIODIC_SHARES / 2);
        const Snapshot *peak = history_peak(process->history ?: profile->history, METRIC_MAPPED);
        unsigned divisor = i < HISTORIES ? 1 : 50 + below(generator, 500);
        for (Metric metric = 0; metric < METRIC_HEAP; metric++)
            process->peak[metric] = peak->totals.bytes[metric] / divisor / PAGE * PAGE;
    }
}

static Profile *generate(unsigned stacks, unsigned processes, unsigned seed, uint64_t growth)
{
    Profile *profile = profile_create();
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    g_autoptr(GArray) shares = tree_create();
    Generator generator = {profile, random, shares, growth};
    const Kind kinds[] = {{KIND_ANONYMOUS, NULL},
                          {KIND_BRK, NULL},
                          {KIND_FILE, words(&generator, "/var/lib/server/data")}};
    g_array_append_vals(profile->kinds, kinds, G_N_ELEMENTS(kinds));
    profile->command = g_strsplit("/opt/server/server --port 8080", " ", -1);
    profile->ending.kind = END_EXITED;
    profile->duration_us = (SNAPSHOTS - 1) * 61000;
    profile->concurrent = processes > 1;
    profile->machine = (Machine){8, 32 * GIB, PAGE, 8 * MIB, "madvise", "6.1", "x86_64"};
    profile->unavailable[METRIC_HEAP] = HEAP_NOT_ASKED_FOR;
    add_stacks(&generator, stacks);
    fill_history(&generator, profile->history, stacks);
    add_processes(&generator, processes);
    return profile;
}

static bool write_profile(FILE *out, const void *profile)
{
    return profile_file_write(out, profile);
}

int main(int argc, char **argv)
{
    int stacks = 100000, processes = 1, seed = 1;
    g_autofree char *grow = NULL;
    const GOptionEntry entries[] = {
        {"stacks", 0, 0, G_OPTION_ARG_INT, &stacks, "distinct call stacks (100000)", "N"},
        {"processes", 0, 0, G_OPTION_ARG_INT, &processes, "processes (1)", "N"},
        {"seed", 0, 0, G_OPTION_ARG_INT, &seed, "random seed (1)", "N"},
        {"grow", 0, 0, G_OPTION_ARG_STRING, &grow, "add this much to cache_insert", "SIZE"},
        {0}};
    g_autoptr(GOptionContext) context = g_option_context_new("OUTPUT");
    g_option_context_add_main_entries(context, entries, NULL);
    g_autoptr(GError) error = NULL;
    uint64_t growth = 0;
    if (g_option_context_parse(context, &argc, &argv, &error) &&
        size_parse(grow ?: "0", &growth, &error) && argc == 2 && stacks > 0 && processes > 0) {
        g_autoptr(Profile) profile = generate(stacks, processes, seed, growth);
        if (atomic_file_write(argv[1], write_profile, profile, &error))
            return 0;
    }
    fprintf(stderr, "synthetic_profile: %s\n", error ? error->message : "see --help");
    return 1;
}
