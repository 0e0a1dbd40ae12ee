#include "base/error.h"
#include "base/units.h"
#include "output/common/text.h"
#include "output/file/massif_read.h"
#include "output/file/profile_file.h"
#include "output/file/profile_read.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#define FILE_BYTES_MAX GIB

G_DEFINE_AUTOPTR_CLEANUP_FUNC(FILE, fclose)

static Profile *parse_json(const char *text, size_t length, GError **error)
{
    json_error_t problem;
    /* Spares a large file of some other kind the parser. */
    if (length > 4 * KIB && !strstr(text, "\"pagetrace\""))
        return profile_read(NULL, error);
    json_auto_t *root = json_loadb(text, length, 0, &problem);
    if (root)
        return profile_read(root, error);
    if (json_error_code(&problem) == json_error_stack_overflow)
        fail(error, "this JSON is nested past the limit of 2048 levels, so it is not a profile");
    else if ((size_t)problem.position >= length)
        fail(error, "the profile is cut short; copy it again, or record it again");
    else
        fail(error, "the profile is damaged (not JSON at byte %d); record it again",
             problem.position);
    return NULL;
}

Profile *profile_file_parse(const char *text, size_t length, GError **error)
{
    const char *start = g_str_has_prefix(text, "\xef\xbb\xbf") ? text + 3 : text;
    start += strspn(start, " \t\r\n");
    if (start == text + length) {
        fail(error, "the file is empty; record the profile again");
        return NULL;
    }
    if (*start == '{' || *start == '[')
        return parse_json(start, text + length - start, error);
    return massif_read(text, length, error);
}

static bool read_all(FILE *in, GString *text, GError **error)
{
    struct stat status;
    if (!in || fstat(fileno(in), &status) != 0)
        return fail(error, "%s", g_strerror(errno));
    if (S_ISDIR(status.st_mode))
        return fail(error, "this is a folder; name a profile in it");
    char chunk[64 * KIB];
    while (MAX((uint64_t)status.st_size, text->len) <= FILE_BYTES_MAX) {
        size_t length = fread(chunk, 1, sizeof chunk, in);
        if (length == 0)
            return !ferror(in) || fail(error, "%s", g_strerror(errno));
        if (memchr(chunk, 0, length))
            return fail(error, "this is binary data, not a profile or a Massif file; "
                               "give the file that a recording wrote, uncompressed");
        g_string_append_len(text, chunk, length);
    }
    return fail(error, "the file is larger than the limit of %s; record with a smaller --depth",
                size_text(FILE_BYTES_MAX).text);
}

Profile *profile_file_load(const char *path, GError **error)
{
    g_autoptr(GString) text = g_string_new(NULL);
    bool is_stdin = strcmp(path, "-") == 0;
    g_autoptr(FILE) file = is_stdin ? NULL : fopen(path, "re");
    Profile *profile = read_all(is_stdin ? stdin : file, text, error)
                           ? profile_file_parse(text->str, text->len, error)
                           : NULL;
    g_autofree char *name = text_safe(is_stdin ? "standard input" : path);
    if (!profile)
        g_prefix_error(error, "%s: ", name);
    return profile;
}
