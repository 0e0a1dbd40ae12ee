#include "tests/support/run.h"

#include <ftw.h>
#include <stdio.h>
#include <sys/wait.h>

static char *scratch;
static GPtrArray *kept; /* keeps what tests were given reachable, for LeakSanitizer */

static void *keep(void *pointer)
{
    if (!kept)
        kept = g_ptr_array_new();
    g_ptr_array_add(kept, pointer);
    return pointer;
}

static int remove_entry(const char *path, const struct stat *status G_GNUC_UNUSED,
                        int type G_GNUC_UNUSED, struct FTW *walk G_GNUC_UNUSED)
{
    remove(path);
    return 0;
}

static void remove_scratch(void)
{
    nftw(scratch, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

const char *scratch_dir(void)
{
    if (!scratch) {
        scratch = g_dir_make_tmp("pagetrace-test-XXXXXX", NULL);
        cr_assert_not_null(scratch);
        atexit(remove_scratch);
    }
    return scratch;
}

const char *text_of(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return keep(text);
}

const char *scratch_path(const char *name)
{
    return text_of("%s/%s", scratch_dir(), name);
}

const char *scratch_write(const char *name, const char *contents)
{
    cr_assert(g_file_set_contents(scratch_path(name), contents, -1, NULL));
    return scratch_path(name);
}

const char *scratch_read(const char *name)
{
    char *contents = NULL;
    cr_assert(g_file_get_contents(scratch_path(name), &contents, NULL, NULL), "no file %s", name);
    return keep(contents);
}

const char *fixture(const char *name)
{
    return text_of("%s/fixtures/%s", TESTS_BUILD_DIR, name);
}

void skip_if_sanitized(void)
{
#ifdef __SANITIZE_ADDRESS__
    cr_skip_test("ASan cannot start under a limit on memory");
#endif
}

Result run_argv(const char *const *argv)
{
    Result result = {0};
    GError *error = NULL;
    int status = 0;
    bool started = g_spawn_sync(scratch_dir(), (char **)argv, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL,
                                &result.out, &result.err, &status, &error);
    cr_assert(started, "%s", error ? error->message : "");
    result.code = WIFEXITED(status) ? WEXITSTATUS(status) : -1;
    result.signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    keep(result.out);
    keep(result.err);
    return result;
}

const char *output_of(Result result)
{
    cr_assert_eq(result.code, 0, "exit code %d, signal %d:\n%s", result.code, result.signal,
                 result.err);
    return result.out;
}

json_t *json_of(const char *text)
{
    json_error_t error;
    json_t *root = json_loads(text, 0, &error);
    cr_assert_not_null(root, "%s in:\n%.2000s", error.text, text);
    return keep(root);
}

json_t *json_at(json_t *root, const char *path)
{
    g_auto(GStrv) steps = g_strsplit(path, ".", -1);
    for (char **step = steps; *step; step++) {
        root = json_is_array(root) ? json_array_get(root, strtoul(*step, NULL, 10))
                                   : json_object_get(root, *step);
        cr_assert_not_null(root, "no '%s' on the way to %s", *step, path);
    }
    return root;
}

int64_t json_int_at(json_t *root, const char *path)
{
    json_t *value = json_at(root, path);
    cr_assert(json_is_integer(value), "%s is not an integer", path);
    return json_integer_value(value);
}

uint64_t folded_bytes(const char *folded, const char *text)
{
    uint64_t bytes = 0;
    g_auto(GStrv) lines = g_strsplit(folded, "\n", -1);
    for (char **line = lines; *line; line++) {
        if (**line && strstr(*line, text))
            bytes += strtoull(strrchr(*line, ' '), NULL, 10);
    }
    return bytes;
}
