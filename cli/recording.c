#include "cli/recording.h"

#include "base/error.h"
#include "output/common/text.h"
#include "output/export/formats.h"
#include "output/file/atomic_file.h"
#include "output/file/profile_file.h"
#include "output/summary/summary.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

void recording_deinit(Recording *recording)
{
    g_free(recording->profile_path);
    g_free(recording->massif_path);
}

/* `*at` is just past a '%', and is moved past what is expanded. */
static bool expand_one(GString *path, const char **at, int pid, GError **error)
{
    const char *end = strchr(*at, '}');
    if (**at == 'q' && (*at)[1] == '{' && end) {
        g_autofree char *name = g_strndup(*at + 2, end - *at - 2);
        if (!g_getenv(name))
            return fail(error, "the environment variable %s is not set", name);
        g_string_append(path, g_getenv(name));
        *at = end;
    } else if (**at == 'p') {
        g_string_append_printf(path, "%d", pid);
    } else if (**at == '%') {
        g_string_append_c(path, '%');
    } else {
        return fail(error,
                    "only %%p, %%q{VAR} and %%%% are expanded; write %%%% for a percent sign");
    }
    ++*at;
    return true;
}

char *path_expand(const char *pattern, int pid, GError **error)
{
    g_autoptr(GString) path = g_string_new(NULL);
    for (const char *at = pattern; *at;) {
        if (*at++ != '%') {
            g_string_append_c(path, at[-1]);
        } else if (!expand_one(path, &at, pid, error)) {
            g_prefix_error(error, "in '%s': ", pattern);
            return NULL;
        }
    }
    return g_strdup(strcmp(path->str, "-") == 0 ? "/dev/stdout" : path->str);
}

static bool write_profile(FILE *out, const void *profile)
{
    return profile_file_write(out, profile);
}

static bool write_massif(FILE *out, const void *selection)
{
    return massif_write(out, selection);
}

static bool save_massif(const Recording *recording, const Profile *profile, GError **error)
{
    Query query = QUERY_DEFAULTS;
    query.metric = recording->massif_metric;
    g_autoptr(Selection) selection = selection_create(profile, &query, error);
    if (!selection)
        g_prefix_error(error, "%s was not written: ", recording->massif_path);
    return selection && atomic_file_write(recording->massif_path, write_massif, selection, error);
}

static bool save(void *context, const Profile *profile)
{
    Recording *recording = context;
    bool last = profile->ending.kind != END_RUNNING;
    if (last)
        recording->has_ended = true;
    else if (recording->has_ended || atomic_file_is_stream(recording->profile_path))
        return false;
    g_autoptr(GError) error = NULL;
    g_autoptr(GError) massif_error = NULL;
    recording->failed = !atomic_file_write(recording->profile_path, write_profile, profile, &error);
    if (!last)
        return !recording->failed;
    if (!recording->quiet)
        summary_write(stderr, profile, error ? NULL : recording->profile_path);
    if (error)
        print_message(error->message);
    if (recording->massif_path && !save_massif(recording, profile, &massif_error)) {
        print_message(massif_error->message);
        recording->failed = true;
    }
    return !recording->failed;
}

static void warn(void *context G_GNUC_UNUSED, const char *text)
{
    print_message(text);
}

/* The inherited descriptor that the path stands for, or -1. */
static int descriptor_of(const char *path)
{
    static const char *const folders[] = {"/dev/fd/", "/proc/self/fd/"};
    for (size_t i = 0; i < G_N_ELEMENTS(folders); i++) {
        if (g_str_has_prefix(path, folders[i]))
            return (int)strtol(path + strlen(folders[i]), NULL, 10);
    }
    if (strcmp(path, "/dev/stderr") == 0)
        return STDERR_FILENO;
    return strcmp(path, "/dev/stdout") == 0 ? STDOUT_FILENO : -1;
}

static bool is_same_file(const char *a, const char *b)
{
    g_autofree char *left = realpath(a, NULL) ?: g_canonicalize_filename(a, NULL);
    g_autofree char *right = realpath(b, NULL) ?: g_canonicalize_filename(b, NULL);
    return strcmp(left, right) == 0 && !atomic_file_is_stream(a);
}

static bool check_size_limit(const char *path, GError **error)
{
    enum { SMALLEST_PROFILE_BYTES = 4096 };
    struct rlimit limit;
    return getrlimit(RLIMIT_FSIZE, &limit) < 0 || limit.rlim_max >= SMALLEST_PROFILE_BYTES ||
           atomic_file_is_stream(path) ||
           fail(error, "'ulimit -f' leaves no room for '%s'; raise it, or write to a pipe", path);
}

bool recording_connect(Recording *recording, const char *program, TraceOptions *options,
                       GError **error)
{
    const char *paths[] = {recording->profile_path, recording->massif_path};
    int *kept = recording->kept_fds;
    for (size_t i = 0; i < G_N_ELEMENTS(paths) && paths[i]; i++) {
        if (!check_size_limit(paths[i], error) || !atomic_file_check(paths[i], error))
            return false;
        if (program && strchr(program, '/') && is_same_file(paths[i], program))
            return fail(error, "'%s' is the program itself; choose another output file", paths[i]);
        *kept = descriptor_of(paths[i]);
        kept += *kept >= 0;
    }
    *kept = -1;
    if (paths[1] && is_same_file(paths[0], paths[1]))
        return fail(error, "-o and --massif-out-file both name '%s'; give each its own", paths[1]);
    json_set_alloc_funcs(g_malloc, g_free); /* so that a lack of memory drops no value in silence */
    options->kept_fds = recording->kept_fds;
    options->hooks = (TraceHooks){save, warn, recording};
    return true;
}
