/* Runs programs as a user would. Criterion gives each test its own process, so what these return
 * lives until the test ends and is never freed by the caller. */
#pragma once

#include "base/units.h"

#include <criterion/criterion.h>
#include <glib.h>
#include <jansson.h>

typedef struct {
    int code;   /* -1 when a signal ended it */
    int signal; /* 0 when it exited */
    char *out, *err;
} Result;

/* An empty folder, removed when the test ends. Programs run in it. */
const char *scratch_dir(void);
const char *scratch_path(const char *name);
const char *scratch_write(const char *name, const char *contents);
const char *scratch_read(const char *name);

/* A program built from tests/fixtures. */
const char *fixture(const char *name);
const char *text_of(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* For a test that limits the memory of pagetrace, as with `ulimit -v`: ASan needs terabytes. */
void skip_if_sanitized(void);

Result run_argv(const char *const *argv);
#define run(...) run_argv((const char *const[]){__VA_ARGS__, NULL})
#define pagetrace(...) run(PAGETRACE_PATH, __VA_ARGS__)

/* Asserts exit code 0, showing stderr if not, and returns stdout. */
const char *output_of(Result result);
json_t *json_of(const char *text);
/* Follows keys and array indexes, as in "processes.0.peak.anon", and asserts that they exist. */
json_t *json_at(json_t *root, const char *path);
int64_t json_int_at(json_t *root, const char *path);

/* The bytes on those lines of a folded report that contain `text`; "" gives the total. */
uint64_t folded_bytes(const char *folded, const char *text);

#define assert_contains(text, part)                                                                \
    do {                                                                                           \
        const char *text_ = (text), *part_ = (part);                                               \
        cr_assert(strstr(text_, part_), "no '%s' in:\n%s", part_, text_);                          \
    } while (0)

#define assert_lacks(text, part)                                                                   \
    do {                                                                                           \
        const char *text_ = (text), *part_ = (part);                                               \
        cr_assert(!strstr(text_, part_), "'%s' in:\n%s", part_, text_);                            \
    } while (0)

#define assert_near(actual, expected, slack)                                                       \
    do {                                                                                           \
        long long actual_ = (actual), expected_ = (expected), slack_ = (slack);                    \
        cr_assert(llabs(actual_ - expected_) <= slack_, "%s is %lld, not %lld within %lld",        \
                  #actual, actual_, expected_, slack_);                                            \
    } while (0)

#define assert_equal(actual, expected) assert_near(actual, expected, 0)
