#include "base/units.h"
#include "output/common/call_tree.h"
#include "output/summary/thread_summary.h"
#include "output/views/views.h"
#include "profile/query/origin.h"

#include <inttypes.h>

enum { NEAR_OVERFLOW_PERCENT = 80, CREATOR_FRAMES_MAX = 8 };
#define SUGGESTION_STEP (64 * KIB)

static const Column columns[] = {
    {"count", "threads", CELL_COUNT},
    {"stack_size", "stack", CELL_BYTES},
    {"stack_used", "most used", CELL_BYTES},
    {"percent", "share", CELL_PERCENT},
    {"suggested_size", "suggested", CELL_BYTES},
    {"start", "start function", CELL_TEXT},
    {0},
};

/* Threads with one start function and one size of stack. */
typedef struct {
    char *start;
    uint64_t count;
    const Thread *deepest, *overflowed, *deepest_altstack;
} Group;

static void group_destroy(void *group)
{
    g_free(((Group *)group)->start);
    g_free(group);
}

static char *start_name(const Profile *profile, Trimmer *trimmer, const Process *process,
                        const Thread *thread, bool *is_telling)
{
    if (!thread->is_main)
        return thread_start_name(profile, trimmer, thread, is_telling);
    return profile->processes->len > 1 ? g_strconcat("main of ", process_name(process), NULL)
                                       : g_strdup("main");
}

/* Every thread of Rust's library starts in the same function, so its creator tells more. */
static char *group_key(const Thread *thread, const char *name, bool is_telling)
{
    return g_strdup_printf("%" PRIu64 " %u %s", thread->stack_size,
                           is_telling ? 0 : thread->created_by, name);
}

static void group_add(Group *group, const Thread *thread)
{
    group->count += thread->count;
    if (!thread->unavailable &&
        (group->deepest->unavailable || thread->stack_used > group->deepest->stack_used))
        group->deepest = thread;
    if (thread->altstack_size && (!group->deepest_altstack ||
                                  thread->altstack_used > group->deepest_altstack->altstack_used))
        group->deepest_altstack = thread;
    if (thread->overflow)
        group->overflowed = thread;
}

static int by_use(const void *left, const void *right)
{
    const Group *a = *(Group *const *)left, *b = *(Group *const *)right;
    return larger_first(!!a->overflowed, !!b->overflowed)
               ?: larger_first(a->deepest->stack_used, b->deepest->stack_used);
}

static GPtrArray *groups_create(const Selection *selection, Trimmer *trimmer)
{
    const Profile *profile = selection->profile;
    GPtrArray *groups = g_ptr_array_new_with_free_func(group_destroy);
    g_autoptr(GHashTable) by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (unsigned i = 0; i < profile->processes->len; i++) {
        const Process *process = profile->processes->pdata[i];
        for (unsigned j = 0;
             (selection->process ?: process) == process && j < process->threads->len; j++) {
            const Thread *thread = &g_array_index(process->threads, Thread, j);
            bool is_telling = true;
            g_autofree char *start = start_name(profile, trimmer, process, thread, &is_telling);
            g_autofree char *key = group_key(thread, start, is_telling);
            Group *group = g_hash_table_lookup(by_key, key);
            if (!group) {
                group =
                    g_memdup2(&(Group){g_steal_pointer(&start), .deepest = thread}, sizeof *group);
                g_hash_table_insert(by_key, g_steal_pointer(&key), group);
                g_ptr_array_add(groups, group);
            }
            group_add(group, thread);
        }
    }
    g_ptr_array_sort(groups, by_use);
    return groups;
}

/* Twice the most that was used, which leaves room for paths that this run did not take. */
static json_t *suggestion_json(const Group *group)
{
    if (group->deepest->unavailable || group->overflowed)
        return json_null();
    uint64_t steps = (2 * group->deepest->stack_used + SUGGESTION_STEP - 1) / SUGGESTION_STEP;
    return json_number(MAX(steps, 1) * SUGGESTION_STEP);
}

static bool is_near_overflow(const Thread *thread)
{
    return !thread->unavailable &&
           percent_of(thread->stack_used, thread->stack_size) >= NEAR_OVERFLOW_PERCENT;
}

static json_t *group_json(const Group *group)
{
    const Thread *thread = group->deepest;
    bool is_known = !thread->unavailable;
    return json_pack(
        "{so so so si so so so sb so sb sb}", "start", json_text(group->start), "count",
        json_number(group->count), "name", json_text(thread->name), "tid", thread->tid,
        "stack_size", thread->stack_size ? json_number(thread->stack_size) : json_null(),
        "stack_used", is_known ? json_number(thread->stack_used) : json_null(), "percent",
        is_known && thread->stack_size
            ? json_real(percent_of(thread->stack_used, thread->stack_size))
            : json_null(),
        "stack_used_is_bound", thread->used_is_bound, "suggested_size", suggestion_json(group),
        "near_overflow", is_near_overflow(thread), "overflowed", group->overflowed != NULL);
}

static json_t *stack_json(const Selection *selection, uint32_t stack)
{
    ShownStack shown;
    trimmer_apply(selection->trimmer, stack, &shown);
    json_t *frames = json_array();
    for (unsigned i = 0; i < shown.count; i++)
        json_array_append_new(frames,
                              frame_json(profile_frame(selection->profile, shown.frames[i])));
    return frames;
}

G_GNUC_PRINTF(2, 3)
static void add_detail(json_t *details, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    json_array_append_new(details, json_text(text));
}

static void add_creator(json_t *details, const Selection *selection, uint32_t stack)
{
    ShownStack shown;
    trimmer_apply(selection->trimmer, stack, &shown);
    g_autoptr(GString) text = g_string_new(NULL);
    for (unsigned i = 0, count = 0; i < shown.count && count < CREATOR_FRAMES_MAX; i++) {
        const Frame *frame = profile_frame(selection->profile, shown.frames[i]);
        if (frame_origin(frame) == ORIGIN_LIBRARY && (count || i + 1 < shown.count))
            continue;
        g_autofree char *name = count ? frame_short_name(frame) : frame_short_label(frame);
        g_string_append_printf(text, "%s%s", count++ ? " < " : "", name);
    }
    if (text->len)
        add_detail(details, "created by %s", text->str);
}

static json_t *details_json(const Selection *selection, Trimmer *trimmer, const Group *group)
{
    const Thread *thread = group->overflowed ?: group->deepest,
                 *alternate = group->deepest_altstack;
    json_t *details = json_array();
    add_detail(details, "%s'%s', tid %d", group->count > 1 ? "deepest: " : "", thread->name ?: "?",
               thread->tid);
    if (group->overflowed) {
        g_autofree char *recursion = recursion_text(selection->profile, trimmer, thread->overflow);
        add_detail(details, "OVERFLOWED, %s", recursion);
    } else if (is_near_overflow(thread)) {
        add_detail(details, "NEAR OVERFLOW");
    }
    if (thread->unavailable)
        add_detail(details, "use is unavailable: %s", thread->unavailable);
    else if (thread->used_is_bound)
        add_detail(details, "an upper bound: the stack had been used before");
    if (alternate)
        add_detail(details, "signal stack: %s of %s", size_text(alternate->altstack_used).text,
                   size_text(alternate->altstack_size).text);
    add_creator(details, selection, thread->created_by);
    return details;
}

json_t *thread_groups_json(const Selection *selection, Trimmer *trimmer)
{
    g_autoptr(GPtrArray) groups = groups_create(selection, trimmer);
    json_t *rows = json_array();
    for (unsigned i = 0; i < groups->len; i++) {
        const Group *group = groups->pdata[i];
        json_t *row = group_json(group);
        json_object_set_new(row, "created_by", stack_json(selection, group->deepest->created_by));
        json_object_set_new(row, "details", details_json(selection, trimmer, group));
        json_array_append_new(rows, row);
    }
    return rows;
}

/* In text, each of a group's details is a row below it. */
static json_t *text_rows(const json_t *groups)
{
    json_t *rows = json_array();
    for (size_t i = 0; i < json_array_size(groups); i++) {
        json_t *group = json_array_get(groups, i), *details = json_object_get(group, "details");
        json_array_append(rows, group);
        for (size_t j = 0; j < json_array_size(details); j++) {
            json_t *text = json_sprintf("  %s", json_string_value(json_array_get(details, j)));
            json_array_append_new(rows, json_pack("{so}", "start", text));
        }
    }
    return rows;
}

void view_threads(Report *report)
{
    const Selection *selection = report->selection;
    g_autoptr(Trimmer) trimmer = trimmer_create(selection->profile, NULL, DEPTH_MAX);
    json_auto_t *groups = thread_groups_json(selection, trimmer);
    json_t *rows = report->is_json ? json_incref(groups) : text_rows(groups);
    report_heading(report, "Threads' stacks, by start function");
    report_table(report, "threads", columns, rows);
    report_remark(report, "%s",
                  selection->profile->settings.stacks
                      ? "The suggested size is twice the most that this run used."
                      : "Record with --stacks to see every thread.");
}
