#include "output/file/massif_read.h"

#include "base/error.h"
#include "base/pair_table.h"
#include "base/units.h"
#include "profile/query/trim.h"

#include <math.h>
#include <string.h>

#define FIGURE_MAX (UINT64_C(1) << 60)

/* A node on the way from a tree's root to the line being read. */
typedef struct {
    uint32_t frame;
    uint64_t children_left, bytes_left;
} OpenNode;

typedef struct {
    const char *next, *end;
    GString *buffer;
    char *line; /* without trailing white space; NULL past the end */
    unsigned line_number;

    Profile *profile;
    bool counts_pages;
    double time_factor;
    GHashTable *frame_ids; /* a node's label -> its frame */
    PairTable stacks;
    OpenNode path[MASSIF_NESTING_MAX + 1];
} Reader;

/* Until the file has said what it counts, figures are kept under this metric. */
static const Metric pending = METRIC_HEAP;

static void reader_destroy(Reader *reader)
{
    g_string_free(reader->buffer, true);
    g_clear_pointer(&reader->profile, profile_destroy);
    g_hash_table_unref(reader->frame_ids);
    pair_table_deinit(&reader->stacks);
    g_free(reader);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Reader, reader_destroy)

static void next_line(Reader *reader)
{
    reader->line = NULL;
    while (!reader->line && reader->next < reader->end) {
        const char *newline = memchr(reader->next, '\n', reader->end - reader->next);
        const char *stop = newline ? newline : reader->end;
        g_string_truncate(reader->buffer, 0);
        g_string_append_len(reader->buffer, reader->next, stop - reader->next);
        reader->next = newline ? newline + 1 : stop;
        reader->line_number++;
        if (*g_strchomp(reader->buffer->str))
            reader->line = reader->buffer->str;
    }
}

static void skip_comments(Reader *reader)
{
    while (reader->line && reader->line[0] == '#')
        next_line(reader);
}

/* What follows `key` on the current line; NULL if the line starts otherwise. */
static char *value_after(const Reader *reader, const char *key)
{
    if (!reader->line || !g_str_has_prefix(reader->line, key))
        return NULL;
    return reader->line + strlen(key) + strspn(reader->line + strlen(key), " \t");
}

static bool cut_short(GError **error)
{
    return fail(error, "this Massif file is cut short; copy or record it again");
}

static bool expected(const Reader *reader, const char *what, GError **error)
{
    if (reader->next == reader->end && (!reader->line || reader->end[-1] != '\n'))
        return cut_short(error);
    return fail(error, "line %u: expected %s; this Massif file is damaged, so record it again",
                reader->line_number, what);
}

static bool take_number(char **text, uint64_t *number)
{
    if (!g_ascii_isdigit(**text))
        return false;
    *number = g_ascii_strtoull(*text, text, 10);
    return *number <= FIGURE_MAX;
}

static bool read_figure(Reader *reader, const char *key, uint64_t *figure, GError **error)
{
    skip_comments(reader);
    char *value = value_after(reader, key);
    if (!value || !take_number(&value, figure) || *value) {
        g_autofree char *what = g_strconcat(key, "NUMBER", NULL);
        return expected(reader, what, error);
    }
    next_line(reader);
    return true;
}

static bool read_time(Reader *reader, Totals *totals, GError **error)
{
    skip_comments(reader);
    char *value = value_after(reader, "time="), *rest = NULL;
    if (!value || !g_ascii_isdigit(*value))
        return expected(reader, "time=NUMBER", error);
    double time = g_ascii_strtod(value, &rest) * reader->time_factor;
    bool is_ms = reader->profile->settings.time_unit == TIME_MS;
    if (*rest || time * (is_ms ? 1000 : 1) > 0x1p62)
        return expected(reader, "time=NUMBER", error);
    totals->time = llround(time);
    totals->time_us = is_ms ? llround(time * 1000) : 0;
    next_line(reader);
    return true;
}

/* The bracket that the label's last character closes, if a space stands before it. */
static char *find_place(char *label)
{
    size_t length = strlen(label);
    if (length == 0 || label[length - 1] != ')')
        return NULL;
    size_t open = 0;
    for (char *at = label + length - 1; at > label; at--) {
        open += (*at == ')') - (*at == '(');
        if (open == 0)
            return at[-1] == ' ' ? at : NULL;
    }
    return NULL;
}

/* Takes " (file:line)" or " (in object)" off the end of `label`. */
static void take_place(Profile *profile, char *label, Frame *frame)
{
    char *bracket = find_place(label);
    if (!bracket)
        return;
    g_autofree char *place = g_strndup(bracket + 1, strlen(bracket) - 2);
    char *colon = strrchr(place, ':');
    guint64 line = 0;
    if (g_str_has_prefix(place, "in ")) {
        frame->module = profile_intern(profile, place + strlen("in "));
    } else if (colon && g_ascii_string_to_unsigned(colon + 1, 10, 0, UINT32_MAX, &line, NULL)) {
        *colon = '\0';
        frame->file = profile_intern(profile, place);
        frame->line = line;
    } else if (place[0] == '/') {
        frame->module = profile_intern(profile, place);
    } else if (strcmp(place, "???") != 0) {
        return;
    }
    bracket[-1] = '\0';
}

static Frame parse_frame(Profile *profile, const char *text)
{
    g_autofree char *copy = g_strdup(text);
    char *label = copy;
    Frame frame = {0};
    if (g_str_has_prefix(label, "0x")) {
        frame.offset = g_ascii_strtoull(label, &label, 16);
        frame.is_absolute = true;
        label += strspn(label, ": ");
    }
    take_place(profile, label, &frame);
    char *symbol_version = strstr(label, "@@");
    if (symbol_version)
        *symbol_version = '\0';
    if (*label && strcmp(label, "???") != 0)
        frame.function = profile_intern(profile, label);
    return frame;
}

static uint32_t intern_frame(Reader *reader, const char *label)
{
    if (g_str_has_prefix(label, "in ") && strstr(label, "threshold"))
        label = FRAME_SMALLER;
    void *id = NULL;
    if (!g_hash_table_lookup_extended(reader->frame_ids, label, NULL, &id)) {
        id = GUINT_TO_POINTER(reader->profile->frames->len);
        Frame frame = parse_frame(reader->profile, label);
        g_array_append_val(reader->profile->frames, frame);
        g_hash_table_insert(reader->frame_ids, g_strdup(label), id);
    }
    return GPOINTER_TO_UINT(id);
}

static void add_pseudo_share(Reader *reader, GArray *tree, const char *name, uint64_t bytes)
{
    if (bytes == 0)
        return;
    uint32_t stack = pair_table_intern(&reader->stacks, 0, intern_frame(reader, name));
    Share share = {.stack = stack, .bytes = bytes};
    g_array_append_val(tree, share);
}

/* What a node's children leave over is its own. Its depth in the file is its distance from the
 * allocation, so the path gives the stack from the outside in. */
static void close_node(Reader *reader, unsigned depth, GArray *tree)
{
    Share share = {.bytes = reader->path[depth].bytes_left};
    if (depth == 0 || share.bytes == 0) {
        add_pseudo_share(reader, tree, FRAME_NO_STACK, share.bytes);
        return;
    }
    for (; depth > 0; depth--)
        share.stack = pair_table_intern(&reader->stacks, share.stack, reader->path[depth].frame);
    g_array_append_val(tree, share);
}

/* Inlined calls share their caller's address. So does recursion, which comes back to a frame that
 * was seen before. */
static void detect_inlining(Profile *profile, uint32_t callee_id, uint32_t caller_id)
{
    Frame *callee = &g_array_index(profile->frames, Frame, callee_id);
    const Frame *caller = profile_frame(profile, caller_id);
    if (callee != caller && callee->offset && callee->offset == caller->offset && !caller->inlined)
        callee->inlined = true;
}

/* Reads "nCHILDREN: BYTES LABEL" into the path, taking the bytes from *available. */
static bool open_node(Reader *reader, unsigned depth, uint64_t *available, GError **error)
{
    if (depth > MASSIF_NESTING_MAX)
        return fail(error,
                    "line %u: a tree is nested more than %d deep; record with a lower --depth",
                    reader->line_number, MASSIF_NESTING_MAX);
    OpenNode *node = &reader->path[depth];
    char *at = reader->line ? reader->line + strspn(reader->line, " \t") : NULL;
    if (!at || *at++ != 'n' || !take_number(&at, &node->children_left) || *at++ != ':' ||
        *at++ != ' ' || !take_number(&at, &node->bytes_left))
        return expected(reader, "a node of a tree", error);
    if (node->bytes_left > *available)
        return expected(reader, "a node no larger than what its parent has left", error);
    *available -= node->bytes_left;
    at += strspn(at, " ");
    if (depth == 0)
        reader->counts_pages = g_str_has_prefix(at, "(page allocation");
    else
        node->frame = intern_frame(reader, at);
    if (depth > 1)
        detect_inlining(reader->profile, reader->path[depth - 1].frame, node->frame);
    next_line(reader);
    return true;
}

static bool read_tree(Reader *reader, uint64_t heap_bytes, GArray *tree, GError **error)
{
    if (!open_node(reader, 0, &heap_bytes, error))
        return false;
    add_pseudo_share(reader, tree, FRAME_UNOBSERVED, heap_bytes);
    for (int depth = 0; depth >= 0;) {
        OpenNode *node = &reader->path[depth];
        if (node->children_left == 0) {
            close_node(reader, depth--, tree);
            continue;
        }
        node->children_left--;
        if (!open_node(reader, ++depth, &node->bytes_left, error))
            return false;
    }
    return true;
}

static bool read_snapshot(Reader *reader, Snapshot *snapshot, GError **error)
{
    Totals *totals = &snapshot->totals;
    uint64_t number = 0, heap_bytes = 0;
    if (!read_figure(reader, "snapshot=", &number, error) || !read_time(reader, totals, error) ||
        !read_figure(reader, "mem_heap_B=", &heap_bytes, error) ||
        !read_figure(reader, "mem_heap_extra_B=", &totals->heap_extra_bytes, error) ||
        !read_figure(reader, "mem_stacks_B=", &totals->stack_bytes, error))
        return false;
    totals->bytes[pending] = heap_bytes + totals->heap_extra_bytes + totals->stack_bytes;

    const char *kind = value_after(reader, "heap_tree=");
    if (!kind || !g_strv_contains((const char *const[]){"empty", "detailed", "peak", NULL}, kind))
        return expected(reader, "heap_tree=empty, detailed or peak", error);
    bool has_tree = strcmp(kind, "empty") != 0;
    next_line(reader);
    if (!has_tree)
        return true;
    GArray *tree = snapshot->trees[pending] = tree_create();
    add_pseudo_share(reader, tree, FRAME_MASSIF_EXTRA, totals->heap_extra_bytes);
    add_pseudo_share(reader, tree, FRAME_MASSIF_STACKS, totals->stack_bytes);
    return read_tree(reader, heap_bytes, tree, error);
}

static void read_description(Reader *reader, const char *description)
{
    Settings *settings = &reader->profile->settings;
    if (strcmp(description, "(none)") != 0)
        reader->profile->description = profile_intern(reader->profile, description);
    g_autoptr(GStrvBuilder) ignored = g_strv_builder_new();
    g_auto(GStrv) options = g_strsplit(description, "--", -1);
    for (char **option = options; *option; option++) {
        g_strchomp(*option);
        reader->counts_pages |= strcmp(*option, "pages-as-heap=yes") == 0;
        if (g_str_has_prefix(*option, "ignore-fn="))
            g_strv_builder_add(ignored,
                               profile_intern(reader->profile, *option + strlen("ignore-fn=")));
    }
    g_strfreev(settings->ignore_fns);
    settings->ignore_fns = g_strv_builder_end(ignored);
}

static bool read_header(Reader *reader, GError **error)
{
    Profile *profile = reader->profile;
    for (const char *text; (text = value_after(reader, "desc:")); next_line(reader))
        read_description(reader, text);
    if (!value_after(reader, "cmd:"))
        return expected(reader, "cmd:", error);
    g_autoptr(GString) command = g_string_new(value_after(reader, "cmd:"));
    for (next_line(reader); reader->line && !value_after(reader, "time_unit:"); next_line(reader))
        g_string_append_printf(command, " %s", reader->line);
    profile->command = g_strsplit(profile_intern(profile, command->str), " ", -1);

    const char *unit = value_after(reader, "time_unit:");
    if (g_strcmp0(unit, "s") == 0) {
        unit = "ms";
        reader->time_factor = 1000;
    }
    for (TimeUnit known = 0; unit && time_unit_names[known]; known++) {
        if (strcmp(unit, time_unit_names[known]) == 0) {
            profile->settings.time_unit = known;
            next_line(reader);
            return true;
        }
    }
    return expected(reader, "time_unit: i, ms, s or B", error);
}

/* Among equals, the first that has a tree. NULL if `with_tree` and none has one. */
static Snapshot *find_largest(const History *history, bool with_tree)
{
    Snapshot *largest = NULL;
    uint64_t best = 0;
    for (unsigned i = 0; i < history->snapshots->len; i++) {
        Snapshot *snapshot = &g_array_index(history->snapshots, Snapshot, i);
        bool has_tree = snapshot->trees[pending];
        uint64_t rank = snapshot->totals.bytes[pending] * 2 + has_tree;
        if ((has_tree || !with_tree) && (!largest || rank > best)) {
            largest = snapshot;
            best = rank;
        }
    }
    return largest;
}

/* The largest snapshot may have no tree. It then gets the largest tree that there is. */
static void lend_tree(Reader *reader, Snapshot *peak)
{
    const Snapshot *lender = find_largest(reader->profile->history, true);
    GArray *tree = peak->trees[pending] = tree_create();
    uint64_t missing = peak->totals.bytes[pending];
    if (lender) {
        g_array_append_vals(tree, lender->trees[pending]->data, lender->trees[pending]->len);
        missing -= lender->totals.bytes[pending];
    }
    add_pseudo_share(reader, tree, FRAME_UNOBSERVED, missing);
    g_autofree char *note = g_strdup_printf(
        "Massif took no tree at the peak: the stacks are those of its largest tree, and the other "
        "%s are listed as " FRAME_UNOBSERVED,
        size_text(missing).text);
    g_ptr_array_add(reader->profile->notes, (char *)profile_intern(reader->profile, note));
}

static void settle_metric(Profile *profile, Metric metric)
{
    GArray *snapshots = profile->history->snapshots;
    for (unsigned i = 0; i < snapshots->len; i++) {
        Snapshot *snapshot = &g_array_index(snapshots, Snapshot, i);
        uint64_t bytes = snapshot->totals.bytes[pending];
        GArray *tree = g_steal_pointer(&snapshot->trees[pending]);
        snapshot->totals.bytes[pending] = 0;
        snapshot->totals.bytes[metric] = bytes;
        snapshot->trees[metric] = tree;
    }
    for (Metric other = 0; other < METRIC_COUNT; other++) {
        if (other != metric)
            profile->unavailable[other] = metric == METRIC_HEAP
                                              ? "this Massif file holds only heap"
                                              : "this Massif file holds only mapped";
    }
}

static void finish(Reader *reader)
{
    Profile *profile = reader->profile;
    Metric metric = reader->counts_pages ? METRIC_MAPPED : METRIC_HEAP;
    Snapshot *peak = find_largest(profile->history, false);
    if (!peak->trees[pending])
        lend_tree(reader, peak);
    peak->peaks = 1U << metric;
    GArray *snapshots = profile->history->snapshots;
    Snapshot *last = &g_array_index(snapshots, Snapshot, snapshots->len - 1);
    if (!last->trees[pending]) {
        last->trees[pending] = tree_create();
        add_pseudo_share(reader, last->trees[pending], FRAME_UNOBSERVED,
                         last->totals.bytes[pending]);
    }
    last->is_exit = true;
    settle_metric(profile, metric);

    profile->duration_us = last->totals.time_us;
    profile->from_massif = true;
    profile->settings.depth = DEPTH_MAX;

    for (uint32_t id = 1; id < reader->stacks.pairs->len; id++) {
        Pair pair = pair_table_get(&reader->stacks, id);
        StackNode node = {.caller = pair.first, .frame = pair.second};
        g_array_append_val(profile->stacks, node);
    }
    Process *process = profile_add_process(profile);
    process->command = g_strdupv(profile->command);
    process->end_us = profile->duration_us;
    process->peak[metric] = peak->totals.bytes[metric];
}

/* An editor may drop the last newline, but a whole line ends in one of these ways. */
static bool ends_mid_line(const Reader *reader)
{
    const char *last = reader->buffer->str;
    return reader->end[-1] != '\n' && !g_str_has_suffix(last, "=empty") &&
           !g_str_has_suffix(last, "etc.") && !g_str_has_suffix(last, "???") &&
           !g_str_has_suffix(last, "]") && !find_place(reader->buffer->str);
}

static bool read_file(Reader *reader, GError **error)
{
    next_line(reader);
    skip_comments(reader);
    if (!value_after(reader, "desc:") && !value_after(reader, "cmd:"))
        return fail(error, "not a profile; give a file that pagetrace or Massif wrote");
    if (!read_header(reader, error))
        return false;
    GArray *snapshots = reader->profile->history->snapshots;
    do {
        g_array_set_size(snapshots, snapshots->len + 1);
        if (!read_snapshot(reader, &g_array_index(snapshots, Snapshot, snapshots->len - 1), error))
            return false;
    } while (reader->line);
    return !ends_mid_line(reader) || cut_short(error);
}

Profile *massif_read(const char *text, size_t length, GError **error)
{
    static const char bom[] = "\xef\xbb\xbf";
    g_autoptr(Reader) reader = g_new0(Reader, 1);
    bool has_bom = length >= strlen(bom) && memcmp(text, bom, strlen(bom)) == 0;
    reader->next = has_bom ? text + strlen(bom) : text;
    reader->end = text + length;
    reader->buffer = g_string_new(NULL);
    reader->profile = profile_create();
    reader->time_factor = 1;
    reader->frame_ids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    pair_table_init(&reader->stacks);
    if (!read_file(reader, error))
        return NULL;
    finish(reader);
    return g_steal_pointer(&reader->profile);
}
