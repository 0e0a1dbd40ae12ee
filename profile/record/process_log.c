#include "profile/record/process_log.h"

#include <string.h>

enum {
    PROCESSES_MAX = 20000,
    THREADS_MAX = 10000,
    HISTORIES_MAX = 128,
    HISTORIES_PER_METRIC = 8,
    HISTORIES_BY_NAME = 64,
    SHORT_COMMAND_BYTES = 256,
};

void process_log_init(ProcessLog *log)
{
    *log = (ProcessLog){.ended = g_ptr_array_new_with_free_func((GDestroyNotify)process_destroy),
                        .detailed = g_ptr_array_new(),
                        .overflow = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
}

void process_log_deinit(ProcessLog *log)
{
    g_ptr_array_unref(log->ended);
    g_ptr_array_unref(log->detailed);
    g_hash_table_unref(log->overflow);
}

static int compare_peaks(const void *a, const void *b, void *data)
{
    Metric metric = GPOINTER_TO_UINT(data);
    uint64_t left = (*(Process *const *)a)->peak[metric];
    uint64_t right = (*(Process *const *)b)->peak[metric];
    return COMPARE(right, left);
}

static void shorten_command(Process *process)
{
    size_t bytes = 0;
    for (char **word = process->command; word && *word; word++) {
        bytes += strlen(*word) + 1;
        if (bytes <= SHORT_COMMAND_BYTES || word == process->command)
            continue;
        for (char **rest = word; *rest; rest++)
            g_clear_pointer(rest, g_free);
        *word = g_strdup("...");
        return;
    }
}

static void keep_largest(GPtrArray *detailed, GHashTable *kept, Metric metric)
{
    g_ptr_array_sort_with_data(detailed, compare_peaks, GUINT_TO_POINTER(metric));
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
    unsigned names_max = metric == METRIC_RESIDENT ? HISTORIES_BY_NAME : 0;
    for (unsigned i = 0; i < detailed->len; i++) {
        Process *process = detailed->pdata[i];
        bool first_of_name = g_hash_table_size(names) < names_max &&
                             g_hash_table_add(names, (char *)process_name(process));
        if (first_of_name || (i < HISTORIES_PER_METRIC && process->peak[metric]))
            g_hash_table_add(kept, process);
    }
}

static void drop_small_histories(ProcessLog *log)
{
    g_autoptr(GHashTable) kept = g_hash_table_new(NULL, NULL);
    for (Metric metric = 0; metric < METRIC_COUNT; metric++)
        keep_largest(log->detailed, kept, metric);
    for (unsigned i = log->detailed->len; i-- > 0;) {
        Process *process = log->detailed->pdata[i];
        if (g_hash_table_contains(kept, process))
            continue;
        g_clear_pointer(&process->history, history_destroy);
        shorten_command(process);
        g_ptr_array_remove_index_fast(log->detailed, i);
    }
}

/* The shared record takes the peaks of all, and the history of the largest. */
static void merge_process(ProcessLog *log, Process *shared, Process *process)
{
    if (process->peak[METRIC_RESIDENT] > shared->peak[METRIC_RESIDENT]) {
        if (shared->history)
            history_destroy(shared->history);
        else
            g_ptr_array_add(log->detailed, shared);
        shared->history = g_steal_pointer(&process->history);
    }
    for (Metric metric = 0; metric < METRIC_COUNT; metric++)
        shared->peak[metric] = MAX(shared->peak[metric], process->peak[metric]);
    shared->count++;
    shared->end_us = process->end_us;
    if (process->ending.kind == END_SIGNALED)
        shared->ending = process->ending;
    for (unsigned i = 0; i < process->threads->len; i++)
        process_log_add_thread(log, shared, &g_array_index(process->threads, Thread, i));
    process_destroy(process);
}

void process_log_add(ProcessLog *log, Process *process)
{
    if (log->detailed->len >= HISTORIES_MAX)
        drop_small_histories(log);
    if (log->ended->len >= PROCESSES_MAX) {
        const char *name = log->ended->len < 2 * PROCESSES_MAX ? process_name(process) : "";
        Process *shared = g_hash_table_lookup(log->overflow, name);
        if (shared) {
            merge_process(log, shared, process);
            return;
        }
        g_hash_table_insert(log->overflow, g_strdup(name), process);
    }
    g_ptr_array_add(log->ended, process);
    g_ptr_array_add(log->detailed, process);
}

static Thread *find_like_thread(GArray *threads, const Thread *thread)
{
    for (unsigned i = threads->len; i-- > 0;) {
        Thread *other = &g_array_index(threads, Thread, i);
        if (other->created_by == thread->created_by && other->start == thread->start &&
            other->stack_size == thread->stack_size && !other->overflow)
            return other;
    }
    return NULL;
}

void process_log_add_thread(ProcessLog *log, Process *process, const Thread *thread)
{
    bool full = log->thread_count >= THREADS_MAX && !thread->overflow;
    Thread *like = full ? find_like_thread(process->threads, thread) : NULL;
    if (!like) {
        g_array_append_vals(process->threads, thread, 1);
        log->thread_count++;
        return;
    }
    like->count += thread->count;
    like->altstack_used = MAX(like->altstack_used, thread->altstack_used);
    if (thread->stack_used > like->stack_used) {
        like->stack_used = thread->stack_used;
        like->used_is_bound = thread->used_is_bound;
    }
}
