#include "cli/gate_endings.h"

#include "base/error.h"
#include "output/common/text.h"

#include <signal.h>
#include <string.h>

typedef struct {
    Expectation expected;
    const Run *model; /* the base run that others must end like; may be NULL */
    bool is_one_file; /* two moments of one run */
    GPtrArray *notes;
} Standard;

/* SIGKILL is how the kernel ends a program that is out of memory. */
static bool is_crash(Ending ending)
{
    static const int signals[] = {SIGSEGV, SIGBUS,  SIGILL,  SIGFPE,  SIGABRT,
                                  SIGSYS,  SIGTRAP, SIGKILL, SIGXCPU, SIGXFSZ};
    for (size_t i = 0; ending.kind == END_SIGNALED && i < G_N_ELEMENTS(signals); i++) {
        if (ending.value == signals[i])
            return true;
    }
    return false;
}

/* What timeout, env and shells exit with when their command did not run to its end. */
static bool relays_failure(int code)
{
    return code >= 124 && code <= 128 + NSIG;
}

static bool refuse(const Run *run, const Process *process, const char *remedy, GError **error)
{
    g_autofree char *ending = ending_text(process ? process->ending : run->profile->ending);
    return fail(error, "%s: %s %s; %s", run->path, process ? process_name(process) : "the program",
                ending, remedy);
}

static bool refuse_unlike(const Run *run, const Process *process, const Run *model, Ending theirs,
                          GError **error)
{
    g_autofree char *ending = ending_text(theirs);
    g_autofree char *remedy =
        g_strdup_printf("in %s it %s, so they did not do the same work", model->path, ending);
    return refuse(run, process, remedy, error);
}

static unsigned count_marks(const Run *run, const char *label)
{
    /* These name other moments, whatever marks there are. */
    if (!label || !g_ascii_strcasecmp(label, "peak") || !g_ascii_strcasecmp(label, "exit"))
        return 0;
    const GArray *snapshots = run->profile->history->snapshots;
    unsigned count = 0;
    for (unsigned i = 0; i < snapshots->len; i++)
        count += g_strcmp0(g_array_index(snapshots, Snapshot, i).label, label) == 0;
    return count;
}

static bool check_main(const Standard *standard, const Run *run, GError **error)
{
    const char *other_code = "if a good run ends so, give that code with --exit-code";
    Ending ending = run->profile->ending;
    if (is_crash(ending))
        return refuse(run, NULL, "a run that crashed says nothing about memory", error);
    if (ending.kind != END_EXITED)
        return refuse(run, NULL, "let it exit, or judge a mark with PROFILE@LABEL", error);
    if (standard->expected.exit_code >= 0)
        return ending.value == standard->expected.exit_code || refuse(run, NULL, other_code, error);
    const Run *model = standard->model;
    if (model && ending.value != model->profile->ending.value)
        return refuse_unlike(run, NULL, model, model->profile->ending, error);
    if (model ? relays_failure(ending.value) : ending.value != 0)
        return refuse(run, NULL, other_code, error);
    if (ending.value != 0)
        g_ptr_array_add(standard->notes, g_strdup_printf("Every run exited %d.", ending.value));
    return true;
}

static unsigned count_crashes(const Standard *standard, const Run *run, const Process **example)
{
    const char *name = standard->expected.process;
    unsigned count = 0;
    for (unsigned i = 0; i < run->profile->processes->len; i++) {
        const Process *process = run->profile->processes->pdata[i];
        if (is_crash(process->ending) && (!name || process_matches(process, name))) {
            count += process->count;
            *example = process;
        }
    }
    return count;
}

/* A test suite may crash children on purpose, but then it does so in every run. */
static bool check_crashes(const Standard *standard, const Run *run, GError **error)
{
    const Process *ours = NULL, *theirs = NULL;
    unsigned count = count_crashes(standard, run, &ours);
    unsigned usual = standard->model ? count_crashes(standard, standard->model, &theirs) : 0;
    const char *remedy = "if that is meant to happen, gate another process with --process";
    if (count > usual)
        return refuse(run, ours, remedy, error);
    return !standard->model || count == usual || refuse(standard->model, theirs, remedy, error);
}

/* A pool stops its workers by a signal, or they exit first. */
static bool is_forked_worker(const Run *run, const Process *process)
{
    for (unsigned i = 0; i < run->profile->processes->len; i++) {
        const Process *parent = run->profile->processes->pdata[i];
        if (parent->pid == process->parent_pid && parent != process)
            return g_str_equal(process_name(parent), process_name(process));
    }
    return false;
}

static Metric size_metric(const Run *run)
{
    return run->profile->unavailable[METRIC_ANON] ? METRIC_COMMITTED : METRIC_ANON;
}

static const Process *largest_process(const Run *run, const char *name)
{
    return run_largest_process(run, size_metric(run), name);
}

/* `theirs` is its counterpart in the base, and may be NULL. */
static bool check_child(const Standard *standard, const Run *run, const Process *ours,
                        const Process *theirs, GError **error)
{
    if (!ours || ours == run->profile->processes->pdata[0])
        return true;
    Ending ending = ours->ending;
    if (is_crash(ending))
        return refuse(run, ours, "a run that crashed says nothing about memory", error);
    if (ending.kind == END_RUNNING || ending.kind == END_DETACHED)
        return refuse(run, ours, "wait for it, or gate another process with --process", error);
    bool failed = ending.kind == END_EXITED && ending.value != 0;
    if (!theirs)
        return !failed || ending.value == standard->expected.exit_code ||
               refuse(run, ours, "gate another process with --process if it is meant to", error);
    bool is_alike = ending.kind == theirs->ending.kind && ending.value == theirs->ending.value;
    return is_alike || (!failed && is_forked_worker(run, ours)) ||
           refuse_unlike(run, ours, standard->model, theirs->ending, error);
}

/* A script may exit 0 whatever became of the program that it ran: the largest process. That is also
 * sought by the name it has in the base, because one that failed early is no longer the largest. */
static bool check_largest(const Standard *standard, const Run *run, GError **error)
{
    const Run *model = standard->model;
    const char *name = standard->expected.process;
    const Process *ours = largest_process(run, name);
    const Process *theirs = model ? largest_process(model, name) : NULL;
    if (!ours || !theirs || name)
        return check_child(standard, run, ours, theirs, error);
    const Process *theirs_here = largest_process(run, process_name(theirs));
    const Process *ours_there = largest_process(model, process_name(ours));
    /* Had it been renamed or taken into another program, that would be new, or about as large. */
    if (!theirs_here && ours_there &&
        ours->peak[size_metric(run)] < theirs->peak[size_metric(run)] / 2 &&
        !run->profile->settings.without_children)
        return fail(error,
                    "%s: %s, the largest process in %s, did not run; if that is meant, gate "
                    "another with --process",
                    run->path, process_name(theirs), model->path);
    return check_child(standard, run, theirs_here, theirs, error) &&
           check_child(standard, run, ours, ours_there ?: theirs, error);
}

/* A mark was reached, so how the run ended later matters little. But a repeated label names its
 * last mark, which comes earlier in a run that was cut short. */
static bool check_marked(const Standard *standard, const Run *run, const char *label,
                         const Run *first, GError **error)
{
    unsigned count = count_marks(run, label), usual = count_marks(first, label);
    if (usual && count != usual)
        return fail(error,
                    "mark '%s' occurs %u times in %s and %u in %s; give each moment its own "
                    "label",
                    label, usual, first->path, count, run->path);
    if (!is_crash(run->profile->ending))
        return true;
    if (!standard->is_one_file)
        return refuse(run, NULL, "a run that crashed says nothing about memory", error);
    g_autofree char *ending = ending_text(run->profile->ending);
    g_ptr_array_add(standard->notes, g_strdup_printf("Later the program %s.", ending));
    return true;
}

/* So that a mistyped label is not blamed on a program that is still running. */
static bool check_label(const RunSet *set, const Run *run, GError **error)
{
    if (!set->label || is_crash(run->profile->ending))
        return true;
    g_autoptr(Selection) selection = run_select(set, run, &(Reading){0}, METRIC_COUNT, error);
    g_prefix_error(error, "%s: ", run->path);
    return selection != NULL;
}

static bool check_set(const Standard *standard, const RunSet *set, const Run *first, GError **error)
{
    for (unsigned i = 0; i < set->runs->len; i++) {
        const Run *run = run_set_at(set, i);
        if (run->profile->from_massif)
            continue;
        if (count_marks(run, set->label)) {
            if (!check_marked(standard, run, set->label, first, error))
                return false;
        } else if (!check_label(set, run, error) || !check_main(standard, run, error) ||
                   !check_crashes(standard, run, error) || !check_largest(standard, run, error)) {
            return false;
        }
    }
    return true;
}

bool gate_check_endings(const RunSet *base, const RunSet *new, Expectation expected,
                        GPtrArray *notes, GError **error)
{
    const Run *first = run_set_at(base ?: new, 0);
    Standard standard = {.expected = expected, .notes = notes};
    if (base && !first->profile->from_massif && first->profile->ending.kind == END_EXITED)
        standard.model = first;
    standard.is_one_file = base && run_sets_are_one(base, new);
    return (!base || check_set(&standard, base, first, error)) &&
           check_set(&standard, new, first, error);
}
