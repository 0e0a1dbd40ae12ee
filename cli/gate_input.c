#include "cli/gate_input.h"

#include "base/error.h"
#include "output/file/profile_file.h"

#include <string.h>

/* Each thread holds a whole file in memory. */
enum { THREADS_MAX = 4 };

/* Both a path and a label may hold '@', so the longest path that exists wins. */
static char *split_label(RunSet *set)
{
    char *path = g_strdup(set->name);
    for (char *at = NULL; !g_file_test(path, G_FILE_TEST_EXISTS); *at = '\0') {
        at = strrchr(path, '@');
        if (!at || at == path)
            return strcpy(path, set->name); // NOLINT(*.strcpy): path began as a copy of it
    }
    if (set->name[strlen(path)])
        set->label = g_strdup(set->name + strlen(path) + 1);
    return path;
}

static int run_order(const void *a, const void *b)
{
    return strcmp(((const Run *)a)->path, ((const Run *)b)->path);
}

/* Every visible file must be a run: one that was skipped might be the one that went wrong. */
static bool list_folder(RunSet *set, const char *path, GError **error)
{
    g_autoptr(GDir) folder = g_dir_open(path, 0, error);
    if (!folder)
        return false;
    for (const char *name; (name = g_dir_read_name(folder));) {
        g_autofree char *file = g_build_filename(path, name, NULL);
        bool is_special =
            g_file_test(file, G_FILE_TEST_EXISTS) && !g_file_test(file, G_FILE_TEST_IS_REGULAR);
        if (name[0] != '.' && !is_special)
            g_array_append_vals(set->runs, &(Run){.path = g_steal_pointer(&file)}, 1);
    }
    g_array_sort(set->runs, run_order);
    return set->runs->len > 0 ||
           fail(error, "%s: the folder has no profiles; fill it with 'pagetrace --runs N -o %s'",
                path, path);
}

static bool list_runs(RunSet *set, GError **error)
{
    g_autofree char *path = split_label(set);
    if (g_file_test(path, G_FILE_TEST_IS_DIR))
        return list_folder(set, path, error);
    g_array_append_vals(set->runs, &(Run){.path = g_steal_pointer(&path)}, 1);
    return true;
}

typedef struct {
    Run *run;
    GError *error;
} Job;

static void load_run(void *data, void *unused G_GNUC_UNUSED)
{
    Job *job = data;
    job->run->profile = profile_file_load(job->run->path, &job->error);
}

static void job_deinit(Job *job)
{
    g_clear_error(&job->error);
}

static bool add_jobs(GArray *jobs, RunSet *set, GError **error)
{
    if (!list_runs(set, error))
        return false;
    for (unsigned i = 0; i < set->runs->len; i++)
        g_array_append_vals(jobs, &(Job){.run = run_set_at(set, i)}, 1);
    return true;
}

bool gate_load(RunSet *base, RunSet *new, GError **error)
{
    g_autoptr(GArray) jobs = g_array_new(false, true, sizeof(Job));
    g_array_set_clear_func(jobs, (GDestroyNotify)job_deinit);
    if ((base && !add_jobs(jobs, base, error)) || !add_jobs(jobs, new, error))
        return false;
    GThreadPool *pool =
        g_thread_pool_new(load_run, NULL, MIN(g_get_num_processors(), THREADS_MAX), true, error);
    if (!pool)
        return false;
    for (unsigned i = 0; i < jobs->len; i++)
        g_thread_pool_push(pool, &g_array_index(jobs, Job, i), NULL);
    g_thread_pool_free(pool, false, true);
    for (unsigned i = 0; i < jobs->len; i++) {
        const Job *job = &g_array_index(jobs, Job, i);
        if (job->error)
            return fail(error, "%s", job->error->message);
    }
    return true;
}
