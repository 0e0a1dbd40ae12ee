#include "profile/record/recorder.h"

#include <inttypes.h>
#include <string.h>

enum { KINDS_MAX = 50000 };

Recorder *recorder_create(Profile *facts, Accounting accounting)
{
    Recorder *recorder = g_new0(Recorder, 1);
    recorder->accounting = accounting;
    recorder->accounting.time_unit = facts->settings.time_unit;
    if (facts->settings.ignore_fns)
        recorder->accounting.ignored_stacks = g_hash_table_new(NULL, NULL);
    recorder->whole = ledger_create(&recorder->accounting, NULL);
    spans_init(&recorder->spans, recorder->whole);
    process_log_init(&recorder->log);
    recorder->facts = facts;
    recorder->kind_ids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    const KindClass fixed[] = {[KIND_ID_BRK] = KIND_BRK,
                               [KIND_ID_ANONYMOUS] = KIND_ANONYMOUS,
                               [KIND_ID_STACK] = KIND_STACK,
                               [KIND_ID_RESERVED] = KIND_RESERVED,
                               [KIND_ID_FREED] = KIND_FREED};
    for (size_t id = KIND_ID_UNKNOWN + 1; id < G_N_ELEMENTS(fixed); id++)
        recorder_kind(recorder, fixed[id], NULL);
    return recorder;
}

void recorder_destroy(Recorder *recorder)
{
    spans_deinit(&recorder->spans);
    process_log_deinit(&recorder->log);
    ledger_destroy(recorder->whole);
    profile_destroy(recorder->facts);
    g_hash_table_unref(recorder->kind_ids);
    g_clear_pointer(&recorder->accounting.ignored_stacks, g_hash_table_unref);
    g_free(recorder);
}

uint32_t recorder_kind(Recorder *recorder, KindClass class, const char *name)
{
    GArray *kinds = recorder->facts->kinds;
    g_autofree char *key = g_strconcat(kind_class_names[class], " ", name, NULL);
    uint32_t id = GPOINTER_TO_UINT(g_hash_table_lookup(recorder->kind_ids, key));
    if (id)
        return id;
    if (name && kinds->len >= KINDS_MAX)
        return recorder_kind(recorder, class, NULL);
    Kind kind = {class, profile_intern(recorder->facts, name)};
    g_array_append_val(kinds, kind);
    g_hash_table_insert(recorder->kind_ids, g_steal_pointer(&key),
                        GUINT_TO_POINTER(kinds->len - 1));
    return kinds->len - 1;
}

const char *recorder_admit_mark(Recorder *recorder, const char *label)
{
    if (recorder->whole->marks->len < MARKS_MAX)
        return profile_intern(recorder->facts, label);
    recorder->refused_marks++;
    return NULL;
}

static void read_peaks(Process *process, const Ledger *ledger)
{
    for (Metric metric = 0; metric < METRIC_COUNT; metric++)
        process->peak[metric] = ledger->peaks[metric].totals.bytes[metric];
}

void recorder_close_process(Recorder *recorder, Process *process, Ledger *ledger)
{
    process->history = ledger_history(ledger);
    process->end_us = recorder->accounting.time_us;
    read_peaks(process, ledger);
}

static void adopt_labels(Profile *profile, History *history)
{
    for (unsigned i = 0; i < history->snapshots->len; i++) {
        Snapshot *snapshot = &g_array_index(history->snapshots, Snapshot, i);
        snapshot->label = profile_intern(profile, snapshot->label);
    }
}

static History *copy_history(const History *history)
{
    History *copy = history_create();
    for (unsigned i = 0; i < history->snapshots->len; i++)
        snapshots_append_copy(copy->snapshots, &g_array_index(history->snapshots, Snapshot, i));
    for (Metric metric = 0; metric < METRIC_COUNT; metric++) {
        if (!history->activity[metric])
            continue;
        copy->activity[metric] = g_memdup2(history->activity[metric], sizeof(Activity));
        g_array_ref(copy->activity[metric]->stacks);
    }
    return copy;
}

static void copy_threads(Profile *profile, Process *process, const GArray *threads)
{
    for (unsigned i = 0; i < threads->len; i++) {
        Thread thread = g_array_index(threads, Thread, i);
        thread.name = profile_intern(profile, thread.name);
        thread.unavailable = profile_intern(profile, thread.unavailable);
        g_array_append_val(process->threads, thread);
    }
}

/* Takes over `history`, which may be NULL. */
static Process *copy_process(Profile *profile, const Process *process, History *history)
{
    Process *copy = profile_add_process(profile);
    GArray *threads = copy->threads;
    *copy = *process;
    copy->command = g_strdupv(process->command);
    copy->threads = threads;
    copy->history = history;
    copy_threads(profile, copy, process->threads);
    if (history)
        adopt_labels(profile, history);
    return copy;
}

static Profile *copy_facts(const Profile *facts)
{
    Profile *profile = profile_create();
    profile->command = g_strdupv(facts->command);
    profile->description = profile_intern(profile, facts->description);
    profile->settings = facts->settings;
    profile->settings.alloc_fns = g_strdupv(facts->settings.alloc_fns);
    profile->settings.ignore_fns = g_strdupv(facts->settings.ignore_fns);
    profile->machine = facts->machine;
    profile->machine.thp = profile_intern(profile, facts->machine.thp);
    profile->machine.kernel = profile_intern(profile, facts->machine.kernel);
    profile->machine.architecture = profile_intern(profile, facts->machine.architecture);
    profile->heap_partial = profile_intern(profile, facts->heap_partial);
    profile->ending = facts->ending;
    profile->concurrent = facts->concurrent;
    profile->touch_samples = facts->touch_samples;
    profile->touch_samples_lost = facts->touch_samples_lost;
    for (Metric metric = 0; metric < METRIC_COUNT; metric++)
        profile->unavailable[metric] = profile_intern(profile, facts->unavailable[metric]);
    for (unsigned i = 0; i < facts->notes->len; i++)
        profile_add_note(profile, "%s", (const char *)facts->notes->pdata[i]);
    for (unsigned i = 1; i < facts->kinds->len; i++) {
        Kind kind = g_array_index(facts->kinds, Kind, i);
        kind.name = profile_intern(profile, kind.name);
        g_array_append_val(profile->kinds, kind);
    }
    return profile;
}

static int compare_starts(const void *a, const void *b)
{
    const Process *left = *(Process *const *)a, *right = *(Process *const *)b;
    return COMPARE(left->start_us, right->start_us) ?: left->pid - right->pid;
}

static int compare_threads(const void *a, const void *b)
{
    const Thread *left = a, *right = b;
    return left->is_main != right->is_main ? right->is_main - left->is_main
                                           : left->tid - right->tid;
}

static void add_processes(Recorder *recorder, Profile *profile, const LiveProcess *live,
                          unsigned live_count)
{
    const GPtrArray *ended = recorder->log.ended;
    for (unsigned i = 0; i < ended->len; i++) {
        const Process *process = ended->pdata[i];
        copy_process(profile, process, process->history ? copy_history(process->history) : NULL);
    }
    for (unsigned i = 0; i < live_count; i++) {
        bool alone = ended->len + live_count == 1;
        Process *process =
            copy_process(profile, live[i].process, alone ? NULL : ledger_history(live[i].ledger));
        copy_threads(profile, process, live[i].threads);
        read_peaks(process, live[i].ledger);
        process->end_us = profile->duration_us;
    }
    g_ptr_array_sort(profile->processes, compare_starts);
    for (unsigned i = 0; i < profile->processes->len; i++)
        g_array_sort(((Process *)profile->processes->pdata[i])->threads, compare_threads);
}

Profile *recorder_draft(Recorder *recorder, const LiveProcess *live, unsigned live_count)
{
    Profile *profile = copy_facts(recorder->facts);
    profile->duration_us = recorder->accounting.time_us;
    history_destroy(profile->history);
    profile->history = ledger_history(recorder->whole);
    adopt_labels(profile, profile->history);
    memcpy(profile->ignored_bytes, recorder->whole->ignored_peak, sizeof profile->ignored_bytes);
    add_processes(recorder, profile, live, live_count);
    spans_export(&recorder->spans, profile);
    if (recorder->refused_marks)
        profile_add_note(profile, "%" PRIu64 " marks were not recorded: the limit is %d.",
                         recorder->refused_marks, MARKS_MAX);
    return profile;
}
