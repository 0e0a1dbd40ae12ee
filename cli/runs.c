#include "cli/runs.h"

#include "base/error.h"
#include "base/units.h"
#include "output/common/text.h"
#include "output/file/profile_file.h"
#include "tracer/control/tracer.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define FIRST_RUN "run-001.json"

static void remove_earlier_runs(const char *folder)
{
    g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        g_autofree char *path = g_build_filename(folder, name, NULL);
        if (g_regex_match_simple("^run-[0-9]{3,4}\\.json$", name, 0, 0) &&
            strcmp(name, FIRST_RUN) != 0)
            unlink(path);
    }
}

/* Changes when the file is replaced. Its inode alone may be used again. */
static uint64_t stamp_of(const char *path)
{
    struct stat status;
    if (stat(path, &status) < 0)
        return 0;
    return status.st_ino + (uint64_t)status.st_ctim.tv_sec * 1000000000 + status.st_ctim.tv_nsec;
}

/* The wait status, or -1. */
static int run_once(const char *path, RunStarter *start, void *context)
{
    int pid = fork();
    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGTERM);
        GError *error = NULL;
        int status = start(context, path, &error);
        if (error)
            print_message(error->message);
        _exit(status);
    }
    int status = -1;
    if (pid > 0)
        TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
    return status;
}

static void show_progress(const char *path, unsigned number, unsigned count)
{
    g_autoptr(Profile) profile = profile_file_load(path, NULL);
    if (!profile)
        return;
    g_autofree char *ending = ending_text(profile->ending);
    g_autoptr(GString) line = g_string_new(NULL);
    g_string_printf(line, "run %u of %u %s after %s", number, count, ending,
                    duration_text(profile->duration_us).text);
    const Metric shown[] = {METRIC_RESIDENT, METRIC_ANON, METRIC_COMMITTED};
    const char *lead = "; peak";
    for (size_t i = 0; i < G_N_ELEMENTS(shown); i++) {
        const Snapshot *peak = history_peak(profile->history, shown[i]);
        if (!peak || profile->unavailable[shown[i]])
            continue;
        g_string_append_printf(line, "%s %s %s", lead, metric_names[shown[i]],
                               size_text(peak->totals.bytes[shown[i]]).text);
        lead = ",";
    }
    print_message(line->str);
}

int runs_record(const char *folder, unsigned count, bool quiet, RunStarter *start, void *context,
                GError **error)
{
    if (g_mkdir_with_parents(folder, 0777) < 0) {
        fail(error, "cannot make the folder '%s': %s; with --runs, -o names a folder", folder,
             g_strerror(errno));
        return STATUS_FAILED;
    }
    signal(SIGCHLD, SIG_DFL);
    off_t input_start = lseek(STDIN_FILENO, 0, SEEK_CUR);
    int result = 0;
    for (unsigned number = 1; number <= count; number++) {
        g_autofree char *path = g_strdup_printf("%s/run-%03u.json", folder, number);
        uint64_t earlier = stamp_of(path);
        if (input_start >= 0) /* each run reads the same input */
            lseek(STDIN_FILENO, input_start, SEEK_SET);
        int status = run_once(path, start, context);
        if (status < 0) {
            fail(error, "cannot start run %u: %s", number, g_strerror(errno));
            return STATUS_FAILED;
        }
        int code = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
        if (stamp_of(path) == earlier) /* nothing was saved, and the run has said why */
            return code ?: STATUS_FAILED;
        if (number == 1)
            remove_earlier_runs(folder);
        if (!quiet)
            show_progress(path, number, count);
        result = result ?: code;
    }
    g_autofree char *hint = g_strdup_printf("Next: pagetrace compare BASE %s", folder);
    if (!quiet)
        print_message(hint);
    return result;
}
