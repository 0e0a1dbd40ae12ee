#include "profile/compare/setup.h"

#include "base/error.h"
#include "base/units.h"

#include <string.h>

static GPtrArray *all_runs(const RunSet *base, const RunSet *new)
{
    GPtrArray *runs = g_ptr_array_new();
    for (unsigned i = 0; base && i < base->runs->len; i++)
        g_ptr_array_add(runs, run_set_at(base, i));
    for (unsigned i = 0; i < new->runs->len; i++)
        g_ptr_array_add(runs, run_set_at(new, i));
    return runs;
}

static const char *const *words_of(char **words)
{
    static const char *const none[] = {NULL};
    return words ? (const char *const *)words : none;
}

static bool check_folder(const RunSet *set, GError **error)
{
    const Run *first = run_set_at(set, 0);
    for (unsigned i = 1; i < set->runs->len; i++) {
        const Run *run = run_set_at(set, i);
        if (run->profile->from_massif != first->profile->from_massif)
            return fail(error, "%s and %s are of different formats; keep one kind in a folder",
                        first->path, run->path);
        if (!g_strv_equal(words_of(run->profile->command), words_of(first->profile->command)))
            return fail(error, "%s and %s are runs of different commands; give each its own folder",
                        first->path, run->path);
    }
    return true;
}

static bool check_ignored(const Run *run, const Run *other, GError **error)
{
    for (const char *const *name = words_of(run->profile->settings.ignore_fns); *name; name++) {
        if (!g_strv_contains(words_of(other->profile->settings.ignore_fns), *name))
            return fail(error,
                        "%s was recorded with --ignore-fn '%s' and %s without; record both alike",
                        run->path, *name, other->path);
    }
    return true;
}

/* Fails if `run` was recorded with something that `other` was not. */
static bool check_options(const Run *run, const Run *other, unsigned gated, GError **error)
{
    const unsigned by_touch = 1U << METRIC_RESIDENT | 1U << METRIC_ANON;
    if (gated & by_touch && run->profile->settings.touch && !other->profile->settings.touch)
        return fail(error,
                    "%s charges pages to their first touch (--touch) and %s to their mapping; "
                    "record both alike",
                    run->path, other->path);
    if (run->profile->settings.without_children && !other->profile->settings.without_children &&
        !other->profile->from_massif)
        return fail(error,
                    "%s was recorded with --trace-children=no and %s without; record both alike",
                    run->path, other->path);
    return check_ignored(run, other, error);
}

bool setup_check(const RunSet *base, const RunSet *new, unsigned gated, GError **error)
{
    if ((base && !check_folder(base, error)) || !check_folder(new, error))
        return false;
    g_autoptr(GPtrArray) runs = all_runs(base, new);
    for (unsigned i = 1; i < runs->len; i++) {
        if (!check_options(runs->pdata[0], runs->pdata[i], gated, error) ||
            !check_options(runs->pdata[i], runs->pdata[0], gated, error))
            return false;
    }
    return true;
}

static void note_texts(GString *out, const char *what, const char *a, const char *b)
{
    if (a && b && strcmp(a, b) != 0)
        g_string_append_printf(out, "%s%s %s and %s", out->len ? ", " : "", what, a, b);
}

static const char *limit_text(uint64_t bytes, const ShortText *text)
{
    return bytes == 0 || bytes == UINT64_MAX ? "unlimited" : text->text;
}

static void note_machines(GString *out, const Machine *a, const Machine *b)
{
    if (!a->cpus || !b->cpus)
        return;
    note_texts(out, "CPUs", count_text(a->cpus).text, count_text(b->cpus).text);
    /* The kernel keeps a little of the RAM for itself, and not the same amount on each boot. */
    if (MIN(a->ram_bytes, b->ram_bytes) < MAX(a->ram_bytes, b->ram_bytes) / 20 * 19)
        note_texts(out, "RAM", size_text(a->ram_bytes).text, size_text(b->ram_bytes).text);
    note_texts(out, "transparent huge pages", a->thp, b->thp);
    note_texts(out, "page size", size_text(a->page_bytes).text, size_text(b->page_bytes).text);
    ShortText limits[] = {size_text(a->stack_limit_bytes), size_text(b->stack_limit_bytes)};
    note_texts(out, "stack limit", limit_text(a->stack_limit_bytes, &limits[0]),
               limit_text(b->stack_limit_bytes, &limits[1]));
    note_texts(out, "architecture", a->architecture, b->architecture);
}

char *setup_machine_difference(const RunSet *base, const RunSet *new)
{
    g_autoptr(GPtrArray) runs = all_runs(base, new);
    const Run *first = runs->pdata[0];
    GString *text = g_string_new(NULL);
    for (unsigned i = 1; i < runs->len && !text->len; i++)
        note_machines(text, &first->profile->machine, &((Run *)runs->pdata[i])->profile->machine);
    return g_string_free(text, !text->len);
}

/* A bit for each thing that a heap figure includes beside the bytes asked for. */
static unsigned overhead_of(const Profile *profile)
{
    const Snapshot *peak = history_peak(profile->history, METRIC_HEAP);
    if (!profile->from_massif || !peak)
        return 0;
    return (peak->totals.heap_extra_bytes > 0) | (peak->totals.stack_bytes > 0) << 1;
}

void setup_align(const RunSet *base, const RunSet *new, Reading *reading)
{
    g_autoptr(GPtrArray) runs = all_runs(base, new);
    g_autoptr(GStrvBuilder) alloc_fns = g_strv_builder_new();
    const Profile *first = ((Run *)runs->pdata[0])->profile;
    const Profile *last = ((Run *)runs->pdata[runs->len - 1])->profile;
    for (const char *const *name = words_of(first->settings.alloc_fns); *name; name++)
        g_strv_builder_add(alloc_fns, *name);
    for (const char *const *name = words_of(last->settings.alloc_fns); *name; name++)
        g_strv_builder_add(alloc_fns, *name);
    reading->alloc_fns = g_strv_builder_end(alloc_fns);
    reading->depth = DEPTH_MAX;
    for (unsigned i = 0; i < runs->len; i++) {
        const Profile *profile = ((Run *)runs->pdata[i])->profile;
        reading->depth = MIN(reading->depth, profile->settings.depth);
        reading->without_overhead |= overhead_of(profile) != overhead_of(first);
    }
}
