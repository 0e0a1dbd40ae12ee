/* Sizes and durations, as people type them and as we print them. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define KIB (UINT64_C(1) << 10)
#define MIB (UINT64_C(1) << 20)
#define GIB (UINT64_C(1) << 30)

/* Returned by value, so that `size_text(n).text` can be an argument of printf. */
typedef struct {
    char text[32];
} ShortText;

/* "4096", "512m", "1.5GiB", "2 GB". Every unit is a power of 1024, as in docker and top. */
bool size_parse(const char *text, uint64_t *bytes, GError **error);
/* "30" (seconds), "500ms", "1.5s", "2m", "1h". */
bool duration_parse(const char *text, uint64_t *duration_us, GError **error);
/* "5" or "5%", not negative. */
bool percent_parse(const char *text, double *percent, GError **error);

/* Three significant digits or so: "0 B", "12 KiB", "4.5 MiB", "656 MiB", "1.25 GiB". */
ShortText size_text(uint64_t bytes);
/* "0.4 ms", "38 ms", "6.1 s", "12 min 5 s". */
ShortText duration_text(uint64_t duration_us);
/* "1,234,567". */
ShortText count_text(uint64_t count);
