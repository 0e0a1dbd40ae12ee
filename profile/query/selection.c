#include "profile/query/selection.h"

#include "base/error.h"

#include <string.h>

enum { LISTED_MAX = 12 }; /* alternatives named in an error */

/* Errors are printed as they are, and these words come from the traced program. */
static void list_add(GPtrArray *list, const char *word)
{
    if (list->len > LISTED_MAX)
        return;
    char *safe = g_utf8_substring(word, 0, MIN(g_utf8_strlen(word, -1), 60));
    for (char *at = safe; *at; at = g_utf8_next_char(at)) {
        if (g_unichar_iscntrl(g_utf8_get_char(at)))
            memset(at, '?', g_utf8_next_char(at) - at);
    }
    if (g_ptr_array_find_with_equal_func(list, safe, g_str_equal, NULL))
        g_free(safe);
    else
        g_ptr_array_add(list, safe);
}

static char *list_text(const GPtrArray *list)
{
    GString *text = g_string_new(list->len ? NULL : "none");
    for (unsigned i = 0; i < list->len; i++)
        g_string_append_printf(text, "%s%s", i ? ", " : "",
                               i < LISTED_MAX ? (char *)list->pdata[i] : "...");
    return g_string_free(text, false);
}

static bool select_metric(Selection *selection, Metric wanted, GError **error)
{
    static const Metric preferred[] = {METRIC_RESIDENT, METRIC_MAPPED, METRIC_HEAP,
                                       METRIC_COMMITTED, METRIC_ANON};
    const Profile *profile = selection->profile;
    g_autoptr(GPtrArray) present = g_ptr_array_new_with_free_func(g_free);
    for (size_t i = 0; i < G_N_ELEMENTS(preferred); i++) {
        selection->metric = preferred[i];
        if (profile->unavailable[selection->metric])
            continue;
        if (wanted == METRIC_COUNT || wanted == selection->metric)
            return true;
        list_add(present, metric_names[selection->metric]);
    }
    if (wanted == METRIC_COUNT)
        wanted = preferred[0];
    g_autofree char *names = list_text(present);
    g_autofree char *reason = g_strescape(profile->unavailable[wanted], "\"");
    return fail(error, "%s is unavailable (%s); the profile has: %s", metric_names[wanted], reason,
                present->len ? names : "no figures");
}

bool process_matches(const Process *process, const char *wanted)
{
    guint64 pid = 0;
    if (g_ascii_isdigit(*wanted) &&
        g_ascii_string_to_unsigned(wanted, 10, 1, INT32_MAX, &pid, NULL) &&
        process->pid == (int)pid)
        return true;
    return strcmp(process_name(process), wanted) == 0 ||
           (process->command && g_strcmp0(process->command[0], wanted) == 0);
}

static bool is_better_choice(const Process *process, const Process *best, Metric metric)
{
    if (!best || !best->history != !process->history)
        return !best || process->history;
    return process->peak[metric] > best->peak[metric];
}

static bool select_process(Selection *selection, const Query *query, GError **error)
{
    const char *wanted = query->process;
    const GPtrArray *processes = selection->profile->processes;
    g_autoptr(GPtrArray) present = g_ptr_array_new_with_free_func(g_free);
    for (unsigned i = 0; i < processes->len; i++) {
        const Process *process = processes->pdata[i];
        list_add(present, process_name(process));
        if (process_matches(process, wanted) &&
            is_better_choice(process, selection->process, selection->metric))
            selection->process = process;
    }
    g_autofree char *names = list_text(present);
    if (!selection->process)
        return fail(error, "no process '%s' in the profile; it has: %s", wanted, names);
    if (selection->process->history)
        selection->history = selection->process->history;
    else if (processes->len > 1 && !query->needs_no_history)
        return fail(error,
                    "process %d was too small for its call stacks to be kept; give its name to "
                    "get the largest of its kind, or see --view processes",
                    selection->process->pid);
    return true;
}

static bool select_numbered(Selection *selection, unsigned number, GError **error)
{
    const GArray *snapshots = selection->history->snapshots;
    if (number >= snapshots->len)
        return fail(error, "there is no snapshot %u; the profile has %u, numbered from 0", number,
                    snapshots->len);
    selection->snapshot = &g_array_index(snapshots, Snapshot, number);
    return true;
}

/* Of several marks with one label, the last. */
static bool select_snapshot(Selection *selection, const char *at, GError **error)
{
    const History *history = selection->history;
    if (!at || g_ascii_strcasecmp(at, "peak") == 0) {
        selection->at_peak = true;
        selection->snapshot = history_peak(history, selection->metric);
        return selection->snapshot || fail(error, "the profile has no call stacks at a %s peak",
                                           metric_names[selection->metric]);
    }
    if (g_ascii_strcasecmp(at, "exit") == 0) {
        selection->snapshot = history_exit(history);
        return selection->snapshot || fail(error, "the profile has no snapshot at exit");
    }
    g_autoptr(GPtrArray) present = g_ptr_array_new_with_free_func(g_free);
    for (unsigned i = 0; i < history->snapshots->len; i++) {
        const Snapshot *snapshot = &g_array_index(history->snapshots, Snapshot, i);
        if (snapshot->label)
            list_add(present, snapshot->label);
        if (g_strcmp0(snapshot->label, at) == 0)
            selection->snapshot = snapshot;
    }
    if (selection->snapshot)
        return true;
    guint64 number = 0;
    if (g_ascii_string_to_unsigned(at, 10, 0, UINT32_MAX, &number, NULL))
        return select_numbered(selection, number, error);
    g_autofree char *labels = list_text(present);
    return fail(error, "'%s' is not peak, exit, a snapshot's number or a label (labels: %s)", at,
                labels);
}

static bool select_tree(Selection *selection, GError **error)
{
    g_assert(selection->snapshot);
    selection->tree = selection->snapshot->trees[selection->metric];
    if (selection->tree)
        return true;
    const GArray *snapshots = selection->history->snapshots;
    g_autoptr(GPtrArray) present = g_ptr_array_new_with_free_func(g_free);
    for (unsigned i = 0; i < snapshots->len; i++) {
        char number[16];
        g_snprintf(number, sizeof number, "%u", i);
        if (g_array_index(snapshots, Snapshot, i).trees[selection->metric])
            list_add(present, number);
    }
    g_autofree char *numbers = list_text(present);
    return fail(error, "snapshot %td has no call stacks for %s; those that do: %s",
                selection->snapshot - &g_array_index(snapshots, Snapshot, 0),
                metric_names[selection->metric], numbers);
}

Selection *selection_create(const Profile *profile, const Query *query, GError **error)
{
    Selection selection = {.profile = profile, .history = profile->history};
    if (!select_metric(&selection, query->metric, error) ||
        (query->process && !select_process(&selection, query, error)) ||
        !select_snapshot(&selection, query->at, error) || !select_tree(&selection, error))
        return NULL;
    selection.threshold_percent = query->threshold_percent < 0 ? profile->settings.threshold_percent
                                                               : query->threshold_percent;
    if (!query->needs_no_trimmer)
        selection.trimmer = trimmer_create(profile, query->alloc_fns, query->depth);
    return g_memdup2(&selection, sizeof selection);
}

void selection_destroy(Selection *selection)
{
    g_clear_pointer(&selection->trimmer, trimmer_destroy);
    g_free(selection);
}

const Snapshot *selection_snapshot(const Selection *selection, Metric metric)
{
    const Snapshot *snapshot =
        selection->at_peak ? history_peak(selection->history, metric) : selection->snapshot;
    bool has_tree = snapshot && snapshot->trees[metric];
    return has_tree && !selection->profile->unavailable[metric] ? snapshot : NULL;
}
