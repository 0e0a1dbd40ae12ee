#include "output/summary/thread_summary.h"

#include "output/common/call_tree.h"
#include "output/common/figures.h"
#include "profile/query/function_name.h"
#include "profile/query/known_functions.h"
#include "profile/query/origin.h"

#include <string.h>

enum { OVERFLOWS_MAX = 2, FRAMES_WITHOUT_CYCLE = 3 };

static bool is_same_function(const Frame *a, const Frame *b)
{
    return a->function == b->function && a->module == b->module &&
           (a->function || a->offset == b->offset);
}

/* The innermost function that calls itself, from `*first` up to its next call at `*last`. */
static bool find_cycle(const Profile *profile, const ShownStack *shown, unsigned *first,
                       unsigned *last)
{
    for (*first = 0; *first < shown->count; ++*first) {
        const Frame *frame = profile_frame(profile, shown->frames[*first]);
        for (*last = *first + 1; *last < shown->count; ++*last) {
            if (is_same_function(frame, profile_frame(profile, shown->frames[*last])))
                return true;
        }
    }
    return false;
}

char *recursion_text(const Profile *profile, Trimmer *trimmer, uint32_t stack)
{
    ShownStack shown;
    trimmer_apply(trimmer, stack, &shown);
    unsigned first = 0, last = 0;
    bool recurses = find_cycle(profile, &shown, &first, &last);
    first = recurses ? first : 0;
    unsigned end = recurses ? last + 1 : MIN(shown.count, FRAMES_WITHOUT_CYCLE);
    GString *text = g_string_new(recurses ? "recursion: " : "in ");
    for (unsigned i = first; i < end; i++) {
        const Frame *frame = profile_frame(profile, shown.frames[i]);
        g_autofree char *name = i == first ? frame_short_label(frame) : frame_short_name(frame);
        g_string_append_printf(text, "%s%s", i == first ? "" : " < ", name);
    }
    return g_string_free(g_string_append(text, recurses ? " < …" : ""), false);
}

static char *find_callable(const Profile *profile, uint32_t stack)
{
    char *callable = NULL;
    for (; stack && !callable; stack = profile_stack(profile, stack).caller)
        callable = function_thread_callable(
            profile_frame(profile, profile_stack(profile, stack).frame)->function ?: "");
    return callable;
}

char *thread_start_name(const Profile *profile, Trimmer *trimmer, const Thread *thread,
                        bool *is_telling)
{
    g_autofree char *callable = find_callable(profile, thread->start);
    *is_telling = callable;
    if (callable)
        return frame_short_name(&(Frame){.function = callable});
    ShownStack shown;
    trimmer_apply(trimmer, thread->start, &shown);
    const Frame *start = shown.count ? profile_frame(profile, shown.frames[shown.count - 1]) : NULL;
    /* The only stack seen may be of the library's cleaning up after the thread. */
    if (!start || frame_role(start) == ROLE_ALLOCATES)
        return g_strdup("[unknown]");
    *is_telling = frame_origin(start) != ORIGIN_LIBRARY;
    return frame_short_name(start);
}

static void write_overflow(FILE *out, const Terminal *terminal, const Profile *profile,
                           const Thread *thread)
{
    g_autoptr(Trimmer) trimmer = trimmer_create(profile, NULL, DEPTH_MAX);
    g_autofree char *name = text_safe(thread->name ?: "?");
    g_autofree char *recursion = recursion_text(profile, trimmer, thread->overflow);
    g_autofree char *brief = text_fit(recursion, terminal->width - 2);
    fprintf(out, "%sStack overflow%s in %sthread '%s' (tid %d)", terminal->red, terminal->reset,
            thread->is_main ? "main " : "", name, thread->tid);
    if (thread->stack_size)
        fprintf(out, ", whose stack is %s", size_text(thread->stack_size).text);
    fprintf(out, "\n  %s\n", brief);
}

static bool is_fuller(const Thread *thread, const Thread *fullest)
{
    if (!fullest || fullest->unavailable || thread->unavailable)
        return !fullest || !thread->unavailable;
    double a = percent_of(thread->stack_used, thread->stack_size);
    double b = percent_of(fullest->stack_used, fullest->stack_size);
    return a > b || (a == b && thread->stack_used > fullest->stack_used);
}

static void write_fullest(FILE *out, const Thread *thread, uint64_t count)
{
    g_autofree char *name = text_safe(thread->unavailable ?: thread->name ?: "?");
    fprintf(out, "Stacks of %s thread%s: ", count_text(count).text, plural(count));
    if (thread->unavailable) {
        fprintf(out, "use is unavailable: %s\n", name);
        return;
    }
    fprintf(out, "%s'%s'%s used %s%s", count > 1 ? "the fullest, " : "", name, count > 1 ? "," : "",
            thread->used_is_bound ? "at most " : "", size_text(thread->stack_used).text);
    if (thread->stack_size)
        fprintf(out, " of %s (%.1f%%)", size_text(thread->stack_size).text,
                percent_of(thread->stack_used, thread->stack_size));
    fputc('\n', out);
}

void thread_summary_write(FILE *out, const Terminal *terminal, const Profile *profile)
{
    const Thread *fullest = NULL;
    uint64_t count = 0, overflows = 0;
    for (unsigned i = 0; i < profile->processes->len; i++) {
        const GArray *threads = ((const Process *)profile->processes->pdata[i])->threads;
        for (unsigned j = 0; j < threads->len; j++) {
            const Thread *thread = &g_array_index(threads, Thread, j);
            count += thread->count;
            fullest = is_fuller(thread, fullest) ? thread : fullest;
            if (thread->overflow && ++overflows <= OVERFLOWS_MAX)
                write_overflow(out, terminal, profile, thread);
        }
    }
    if (fullest && profile->settings.stacks)
        write_fullest(out, fullest, count);
}
