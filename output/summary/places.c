#include "output/summary/places.h"

#include "output/common/call_tree.h"
#include "output/common/figures.h"
#include "output/common/text.h"
#include "profile/query/origin.h"

#include <string.h>

/* A caller is named as the caller if this much of the memory came through it. */
enum { DOMINANT_PERCENT = 75 };
/* How far out a name is sought for stripped code. Beyond that it says little about the place. */
enum { NAMELESS_FRAMES_MAX = 12 };

/* The call that a row's site made into the code that was looked past. */
typedef struct {
    const Frame *site;
    uint32_t callee;
    uint64_t bytes;
} Call;

typedef struct {
    StackRows rows;
    Origin *origins;   /* by frame */
    uint32_t *twins;   /* by frame, from 1: the first site that has the same label */
    GHashTable *sites; /* the same, by label */
    GArray *calls;     /* Call */
} Finder;

static unsigned find_origin(const Finder *finder, const StackRow *row, unsigned level,
                            unsigned origins)
{
    while (level < row->count && !(origins & 1U << finder->origins[row->frames[level]]))
        level++;
    return level;
}

static bool has_name(const Finder *finder, uint32_t frame)
{
    return shown_frame(finder->rows.profile, frame)->function;
}

/* The innermost frame of a script, else the innermost that is not a library's, preferring one with
 * a name. The row's count if there is none. */
static unsigned find_site(const Finder *finder, const StackRow *row)
{
    const unsigned own = 1U << ORIGIN_PROGRAM | 1U << ORIGIN_INTERPRETER;
    unsigned script = find_origin(finder, row, 0, 1U << ORIGIN_SCRIPT);
    if (script < row->count)
        return script;
    unsigned first = find_origin(finder, row, 0, own), named = first;
    while (named < row->count && !has_name(finder, row->frames[named]))
        named = find_origin(finder, row, named + 1, own);
    return named + 1 < row->count && named - first <= NAMELESS_FRAMES_MAX ? named : first;
}

/* Instances of one template would otherwise be several lines that read the same. */
static uint32_t first_twin(Finder *finder, uint32_t frame)
{
    if (!finder->twins[frame]) {
        char *label = frame_short_label(shown_frame(finder->rows.profile, frame));
        finder->twins[frame] =
            GPOINTER_TO_UINT(g_hash_table_lookup(finder->sites, label)) ?: frame + 1;
        g_hash_table_insert(finder->sites, label, GUINT_TO_POINTER(finder->twins[frame]));
    }
    return finder->twins[frame] - 1;
}

static bool is_worth_naming(const Finder *finder, uint32_t site, uint32_t caller)
{
    Origin origin = finder->origins[caller];
    if (finder->origins[site] == ORIGIN_SCRIPT)
        return origin == ORIGIN_SCRIPT;
    return origin != ORIGIN_LIBRARY && origin != ORIGIN_LOADER &&
           (has_name(finder, caller) || !has_name(finder, site));
}

/* Starts the row at its site, drops library frames and folds each run of interpreter frames. */
static void simplify(Finder *finder, StackRow *row)
{
    uint32_t *frames = row->frames;
    unsigned start = find_site(finder, row), count = 1;
    if (start == row->count && finder->origins[frames[0]] == ORIGIN_LOADER) {
        frames[0] = shown_frame_id(finder->rows.profile, ADDED_LOADER);
        row->count = 1;
    }
    if (start >= row->count)
        return;
    uint32_t site = first_twin(finder, frames[start]);
    if (start > 0 && finder->origins[site] != ORIGIN_SCRIPT) {
        Call call = {shown_frame(finder->rows.profile, site), frames[start - 1], row->bytes};
        g_array_append_val(finder->calls, call);
    }
    frames[0] = site;
    for (unsigned level = start + 1; level < row->count; level++) {
        uint32_t frame = frames[level];
        bool is_interpreter = finder->origins[frame] == ORIGIN_INTERPRETER;
        if (is_worth_naming(finder, site, frame) &&
            !(is_interpreter && finder->origins[frames[count - 1]] == ORIGIN_INTERPRETER))
            frames[count++] =
                is_interpreter ? shown_frame_id(finder->rows.profile, ADDED_INTERPRETER) : frame;
    }
    row->count = count;
}

static const char *gloss(const Frame *frame)
{
    static const char *const glosses[][2] = {
        {FRAME_EXEC, " the program's own code and data"},
        {FRAME_LOADER, " shared libraries"},
        {FRAME_UNOBSERVED, " counted by the kernel, but no call explains it"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(glosses); i++) {
        if (g_strcmp0(frame->function, glosses[i][0]) == 0)
            return glosses[i][1];
    }
    return "";
}

/* Names the call through which most of a site's memory came, if there is one. */
static void append_callee(GString *text, const Finder *finder, const CallNode *site)
{
    g_autofree uint64_t *bytes = g_new0(uint64_t, finder->rows.frame_count);
    for (unsigned i = 0; i < finder->calls->len; i++) {
        const Call *call = &g_array_index(finder->calls, Call, i);
        bytes[call->callee] += call->site == site->frame ? call->bytes : 0;
        if (bytes[call->callee] <= site->bytes / 2 || !has_name(finder, call->callee))
            continue;
        g_autofree char *name = frame_short_name(shown_frame(finder->rows.profile, call->callee));
        const char *scope = g_strrstr(name, "::");
        g_string_append_printf(text, " via %s", scope ? scope + 2 : name);
        return;
    }
}

/* One function may call from several lines. Returns its largest node if it is dominant. */
static const CallNode *dominant_caller(const CallNode *node, uint64_t place_bytes)
{
    const CallNode *largest = node->children;
    if (!node->child_count || !largest->frame)
        return NULL;
    uint64_t bytes = largest->bytes;
    for (unsigned i = 1; i < node->child_count && largest->frame->function; i++) {
        const Frame *frame = node->children[i].frame;
        bytes += frame && frame->function == largest->frame->function ? node->children[i].bytes : 0;
    }
    return percent_of(bytes, place_bytes) >= DOMINANT_PERCENT ? largest : NULL;
}

static bool append_if_room(GString *text, const Frame *frame, const char *suffix, unsigned width)
{
    g_autofree char *name = frame_short_name(frame);
    g_autofree char *more = g_strconcat(" < ", name, suffix, NULL);
    bool fits = text_width(text->str) + text_width(more) <= width;
    if (fits)
        g_string_append(text, more);
    return fits;
}

static char *place_text(const Finder *finder, const CallNode *site, unsigned width)
{
    g_autofree char *label = frame_short_label(site->frame);
    g_autoptr(GString) text = g_string_append(g_string_new(label), gloss(site->frame));
    append_callee(text, finder, site);
    const CallNode *node = site;
    for (const CallNode *caller; (caller = dominant_caller(node, site->bytes)); node = caller) {
        bool recurses = caller->frame->function && caller->frame->function == node->frame->function;
        if (!recurses && !append_if_room(text, caller->frame, "", width))
            return text_fit(text->str, width);
    }
    if (node->child_count > 1 && node->children->frame && node->bytes == site->bytes)
        append_if_room(text, node->children->frame, " and others", width);
    return text_fit(text->str, width);
}

static void place_deinit(void *place)
{
    g_free(((Place *)place)->text);
}

static GArray *list_places(const Finder *finder, const CallNode *root, unsigned count,
                           unsigned width)
{
    GArray *places = g_array_new(false, false, sizeof(Place));
    g_array_set_clear_func(places, place_deinit);
    uint64_t others = 0, other_bytes = 0;
    for (unsigned i = 0; i < root->child_count; i++) {
        const CallNode *site = &root->children[i];
        if (site->frame && places->len < count) {
            g_array_append_vals(places, &(Place){site->bytes, place_text(finder, site, width)}, 1);
        } else {
            others += site->folded ?: 1;
            other_bytes += site->bytes;
        }
    }
    if (others) {
        char *text = g_strdup_printf("%s %splace%s", count_text(others).text,
                                     places->len ? "other " : "small ", plural(others));
        g_array_append_vals(places, &(Place){other_bytes, text}, 1);
    }
    return places;
}

GArray *places_find(const Selection *selection, unsigned count, unsigned width)
{
    g_autoptr(GHashTable) sites = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GArray) calls = g_array_new(false, false, sizeof(Call));
    Finder finder = {.sites = sites, .calls = calls};
    stack_rows_init(&finder.rows, selection, SAME_LINE);
    stack_rows_load(&finder.rows, selection->tree);
    g_autofree Origin *origins = finder.origins = g_new(Origin, finder.rows.frame_count);
    g_autofree uint32_t *twins = g_new0(uint32_t, finder.rows.frame_count);
    finder.twins = twins;
    for (uint32_t i = 0; i < finder.rows.frame_count; i++)
        origins[i] = frame_origin(shown_frame(finder.rows.profile, i));
    for (unsigned i = 0; i < finder.rows.rows->len; i++)
        simplify(&finder, &g_array_index(finder.rows.rows, StackRow, i));
    g_auto(CallNode) root = call_tree_build(&finder.rows, selection->threshold_percent);
    GArray *places = list_places(&finder, &root, count, width);
    stack_rows_deinit(&finder.rows);
    return places;
}
