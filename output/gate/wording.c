#include "output/gate/wording.h"

#include "output/common/figures.h"
#include "output/common/text.h"
#include "profile/query/origin.h"

#include <stdlib.h>

static ShortText signed_size(int64_t bytes)
{
    ShortText result;
    g_snprintf(result.text, sizeof result.text, "%s%s",
               bytes > 0   ? "+"
               : bytes < 0 ? "-"
                           : "",
               size_text(llabs(bytes)).text);
    return result;
}

ShortText gate_change_text(const Verdict *verdict, int64_t bytes)
{
    return verdict->base ? signed_size(bytes) : size_text(bytes);
}

static ShortText percent_change(uint64_t from, uint64_t to)
{
    ShortText result = {"new"};
    double percent = from ? 100 * ((double)to - (double)from) / (double)from : 0;
    if (from || !to)
        g_snprintf(result.text, sizeof result.text, from == to ? "%.1f%%" : "%+.1f%%", percent);
    return result;
}

static ShortText percent_of(uint64_t part, uint64_t whole)
{
    ShortText result = {""};
    if (whole)
        g_snprintf(result.text, sizeof result.text, "%.1f%%", 100 * (double)part / (double)whole);
    return result;
}

static ShortText figure_text(const Figures *figures, uint64_t bytes)
{
    ShortText result = {"n/a"};
    if (figures->runs)
        g_snprintf(result.text, sizeof result.text, "%s%s", figures->is_estimate ? "≈" : "",
                   size_text(bytes).text);
    return result;
}

static void append_failure(GString *out, const Verdict *verdict, const Finding *finding)
{
    const Figures *base = &finding->base, *new = &finding->new;
    if (!verdict->base) {
        g_string_append_printf(
            out, " is %s, %s over its limit of %s", figure_text(new, new->max).text,
            size_text(new->max - finding->limit_bytes).text, size_text(finding->limit_bytes).text);
        return;
    }
    g_string_append_printf(
        out, " grew by %s%s (%s)", base->is_estimate || new->is_estimate ? "≈" : "",
        size_text(new->median - base->median).text, percent_change(base->median, new->median).text);
}

char *gate_headline(const Verdict *verdict)
{
    GString *text = g_string_new(NULL);
    unsigned count = 0;
    for (unsigned i = 0; i < QUANTITY_COUNT; i++) {
        const Finding *finding = &verdict->findings[quantity_order[i]];
        if (verdict->failed ? !finding->failed : !finding->gated)
            continue;
        if (count++)
            g_string_append(text, verdict->failed ? "; " : " and ");
        g_string_append(text, quantity_name(quantity_order[i]));
        if (finding->failed)
            append_failure(text, verdict, finding);
    }
    if (!verdict->failed)
        g_string_append(text, count > 1 ? " are within limits" : " is within its limit");
    return g_string_free(text, false);
}

char *gate_subject(const Verdict *verdict)
{
    const Reading *reading = &verdict->reading;
    bool is_marked = verdict->new->label && (!verdict->base || verdict->base->label);
    const char *moment = is_marked ? "at the mark" : reading->at_exit ? "at exit" : "at the peak";
    if (reading->process) {
        g_autofree char *name = text_safe(reading->process);
        return g_strdup_printf("process %s %s", name, moment);
    }
    const Run *run = run_set_at(verdict->new, 0);
    if (run->profile->processes->len <= 1)
        return g_strdup(moment);
    return g_strdup_printf("%s %s", reading->largest ? "the largest process" : "all processes",
                           moment);
}

char *gate_side(const RunSet *set)
{
    g_autofree char *name = text_safe(set->name);
    return set->runs->len > 1 ? g_strdup_printf("%s (%u runs)", name, set->runs->len)
                              : g_steal_pointer(&name);
}

static bool has_repeats(const Verdict *verdict)
{
    return verdict->new->runs->len > 1 || (verdict->base && verdict->base->runs->len > 1);
}

typedef enum {
    COLUMN_BASE,
    COLUMN_NEW,
    COLUMN_CHANGE,
    COLUMN_PERCENT,
    COLUMN_MINIMUM,
    COLUMN_USED,
    COLUMN_SPREAD,
    COLUMN_ALLOWED,
    COLUMN_DETECTS,
    COLUMN_LIMIT,
    COLUMN_OF_LIMIT,
    COLUMN_COUNT
} Column;

static const struct {
    const char *heading;
    bool with_base, without_base, needs_repeats;
} columns[] = {
    [COLUMN_BASE] = {"base", true, false, false},
    [COLUMN_NEW] = {"new", true, false, false},
    [COLUMN_CHANGE] = {"change", true, false, false},
    [COLUMN_PERCENT] = {"%", true, false, false},
    [COLUMN_MINIMUM] = {"minimum", true, false, true},
    [COLUMN_USED] = {"used", false, true, false},
    [COLUMN_SPREAD] = {"spread", true, true, true},
    [COLUMN_ALLOWED] = {"allowed", true, false, false},
    [COLUMN_DETECTS] = {"detects", true, false, true},
    [COLUMN_LIMIT] = {"limit", false, true, false},
    [COLUMN_OF_LIMIT] = {"%", false, true, false},
};

static ShortText cell_text(const Finding *finding, Column column)
{
    const Figures *base = &finding->base, *new = &finding->new;
    const ShortText none = {""};
    bool has_both = base->runs && new->runs;
    switch (column) {
    case COLUMN_BASE:
        return figure_text(base, base->median);
    case COLUMN_NEW:
        return figure_text(new, new->median);
    case COLUMN_USED:
        return figure_text(new, new->max);
    case COLUMN_CHANGE:
        return has_both ? signed_size((int64_t)(new->median - base->median)) : none;
    case COLUMN_PERCENT:
        return has_both ? percent_change(base->median, new->median) : none;
    case COLUMN_MINIMUM:
        return has_both ? percent_change(base->min, new->min) : none;
    case COLUMN_SPREAD:
        return percent_of(finding_spread(finding), base->runs ? base->median : new->median);
    case COLUMN_DETECTS:
        return finding->gated ? percent_of(finding->detectable_bytes, base->median) : none;
    case COLUMN_OF_LIMIT:
        return percent_of(new->max, finding->limit_bytes);
    default:
        return finding->gated ? size_text(finding->limit_bytes) : none;
    }
}

/* The headings, if `finding` is NULL. */
static GPtrArray *table_row(const Verdict *verdict, const char *name, const Finding *finding)
{
    GPtrArray *row = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(row, g_strdup(name));
    for (Column column = 0; column < COLUMN_COUNT; column++) {
        if ((verdict->base ? columns[column].with_base : columns[column].without_base) &&
            (!columns[column].needs_repeats || has_repeats(verdict)))
            g_ptr_array_add(row, finding ? g_strdup(cell_text(finding, column).text)
                                         : g_strdup(columns[column].heading));
    }
    bool is_gated = finding && finding->gated;
    g_ptr_array_add(row, g_strdup(!is_gated         ? ""
                                  : finding->failed ? GATE_CELL_FAILED
                                                    : GATE_CELL_PASSED));
    return row;
}

GPtrArray *gate_table(const Verdict *verdict)
{
    GPtrArray *rows = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    g_ptr_array_add(rows, table_row(verdict, "metric", NULL));
    for (unsigned i = 0; i < QUANTITY_COUNT; i++) {
        const Finding *finding = &verdict->findings[quantity_order[i]];
        if (finding->base.runs || finding->new.runs)
            g_ptr_array_add(rows, table_row(verdict, quantity_name(quantity_order[i]), finding));
    }
    return rows;
}

const char *gate_table_legend(const Verdict *verdict)
{
    if (!has_repeats(verdict))
        return NULL;
    if (!verdict->base)
        return "Figures are of the largest run. Spread: from the smallest run to the largest.";
    return "Figures are medians. Minimum: the change in the smallest run. Spread: the range of "
           "the\n"
           "noisier side. Detects: the smallest growth that is sure to fail with that much noise.";
}

/* Takes over `title`. */
static void add_list(GArray *lists, char *title, const Changes *changes, uint64_t floor_bytes,
                     unsigned count_max)
{
    StackList list = {.title = title, .changes = (const StackChange *)changes->largest->data};
    uint64_t rest_bytes = changes->bytes;
    for (; list.count < MIN(changes->largest->len, count_max); list.count++) {
        uint64_t bytes = llabs(stack_change_bytes(&list.changes[list.count]));
        if (bytes < floor_bytes)
            break;
        rest_bytes -= bytes;
    }
    if (list.count == 0) {
        g_free(title);
        return;
    }
    list.rest_count = changes->count - list.count;
    list.rest_bytes =
        stack_change_bytes(list.changes) < 0 ? -(int64_t)rest_bytes : (int64_t)rest_bytes;
    g_array_append_val(lists, list);
}

static void stack_list_deinit(StackList *list)
{
    g_free(list->title);
}

static uint64_t largest_change(const Changes *changes)
{
    const GArray *largest = changes->largest;
    return largest->len ? llabs(stack_change_bytes(&g_array_index(largest, StackChange, 0))) : 0;
}

/* A change is worth a line if it is a hundredth of the largest one and, where nothing failed, a
 * thousandth of the total. */
GArray *gate_stack_lists(const Verdict *verdict, unsigned count_max)
{
    GArray *lists = g_array_new(false, false, sizeof(StackList));
    g_array_set_clear_func(lists, (GDestroyNotify)stack_list_deinit);
    for (unsigned i = 0; i < QUANTITY_COUNT; i++) {
        const Finding *finding = &verdict->findings[quantity_order[i]];
        const StackChanges *changes = finding->changes;
        if (!changes)
            continue;
        const char *name = quantity_name(quantity_order[i]);
        uint64_t floor_bytes =
            MAX(largest_change(&changes->grew), largest_change(&changes->shrank)) / 100;
        if (!finding->failed)
            floor_bytes = MAX(floor_bytes, finding->base.median / 1000);
        add_list(lists, g_strdup_printf(verdict->base ? "Where %s grew" : "What holds %s", name),
                 &changes->grew, floor_bytes, count_max);
        add_list(lists, g_strdup_printf("Where %s shrank", name), &changes->shrank, floor_bytes,
                 count_max / 2);
    }
    return lists;
}

static unsigned find_origin(const StackChange *change, Origin origin)
{
    unsigned level = 0;
    while (level < change->frame_count && frame_origin(&change->frames[level]) != origin)
        level++;
    return level;
}

static void append_frame(GString *text, const Frame *frame, bool with_place)
{
    if (!frame->function) {
        text_append_safe(text, frame->module ? path_last_part(frame->module) : "???");
        return;
    }
    g_autofree char *name = with_place ? frame_short_label(frame) : frame_short_name(frame);
    g_string_append(text, name);
}

/* Only the frames of a script, or else of the program, if there are any: an interpreter's own
 * would push them off the line. */
char *gate_stack_text(const StackChange *change)
{
    Origin origin =
        find_origin(change, ORIGIN_SCRIPT) < change->frame_count ? ORIGIN_SCRIPT : ORIGIN_PROGRAM;
    unsigned site = find_origin(change, origin);
    bool shows_all = site == change->frame_count;
    site = shows_all ? 0 : site;
    GString *text = g_string_new(NULL);
    append_frame(text, &change->frames[site], true);
    const Frame *via = site > 0 ? &change->frames[site - 1] : change->via;
    if (via && origin != ORIGIN_SCRIPT)
        append_frame(g_string_append(text, " via "), via, false);
    for (unsigned i = site + 1; i < change->frame_count; i++) {
        if (shows_all || frame_origin(&change->frames[i]) == origin)
            append_frame(g_string_append(text, " < "), &change->frames[i], false);
    }
    return g_string_free(text, false);
}

char *gate_rest_text(const StackList *list)
{
    return g_strdup_printf("%s other stack%s", count_text(list->rest_count).text,
                           plural(list->rest_count));
}
