#include "base/units.h"

#include "base/error.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

typedef struct {
    const char *spellings; /* each between bars, lower case */
    double factor;
} Unit;

/* Reads a plain decimal number and one of `units`, which ends with an empty entry. */
static bool quantity_parse(const char *text, const Unit *units, double *value)
{
    g_autofree char *clean = g_strstrip(g_ascii_strdown(text, -1));
    size_t length = strspn(clean, "0123456789.");
    g_autofree char *digits = g_strndup(clean, length);
    char *end = NULL;
    double number = g_ascii_strtod(digits, &end);
    if (end == digits || *end || strchr(clean, '|'))
        return false;
    g_autofree char *spelling = g_strdup_printf("|%s|", g_strchug(clean + length));
    for (const Unit *unit = units; unit->spellings; unit++) {
        if (strstr(unit->spellings, spelling)) {
            *value = number * unit->factor;
            return *value < 0x1p62;
        }
    }
    return false;
}

bool size_parse(const char *text, uint64_t *bytes, GError **error)
{
    static const Unit units[] = {{"||b|byte|bytes|", 1},    {"|k|kb|ki|kib|", 0x1p10},
                                 {"|m|mb|mi|mib|", 0x1p20}, {"|g|gb|gi|gib|", 0x1p30},
                                 {"|t|tb|ti|tib|", 0x1p40}, {0}};
    double value = 0;
    if (!quantity_parse(text, units, &value))
        return fail(error, "'%s' is not a size; write it like 4096, 512M or 1.5GiB", text);
    *bytes = llround(value);
    return true;
}

bool duration_parse(const char *text, uint64_t *duration_us, GError **error)
{
    static const Unit units[] = {{"|ms|msec|", 1e3},
                                 {"||s|sec|secs|second|seconds|", 1e6},
                                 {"|m|min|mins|minute|minutes|", 60e6},
                                 {"|h|hr|hour|hours|", 3600e6},
                                 {0}};
    double value = 0;
    if (!quantity_parse(text, units, &value))
        return fail(error, "'%s' is not a duration; write it like 500ms, 30s or 5m", text);
    *duration_us = llround(value);
    return true;
}

bool percent_parse(const char *text, double *percent, GError **error)
{
    static const Unit units[] = {{"||%|", 1}, {0}};
    return quantity_parse(text, units, percent) ||
           fail(error, "'%s' is not a percentage; write it like 5%% or 0.5%%", text);
}

ShortText size_text(uint64_t bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    double value = (double)bytes;
    unsigned unit = 0;
    for (; value >= 1023.5; unit++)
        value /= 1024;
    int decimals = unit > 0 && value < 9.95 ? 1 : 0;
    if (unit >= 2 && value < 99.95)
        decimals = unit > 2 && value < 9.995 ? 2 : 1;
    ShortText result;
    g_snprintf(result.text, sizeof result.text, "%.*f %s", decimals, value, units[unit]);
    return result;
}

ShortText duration_text(uint64_t duration_us)
{
    ShortText result;
    uint64_t seconds = duration_us / 1000000;
    double ms = (double)duration_us / 1e3;
    if (ms < 999.5)
        g_snprintf(result.text, sizeof result.text, "%.*f ms", ms > 0 && ms < 9.95, ms);
    else if (seconds < 120)
        g_snprintf(result.text, sizeof result.text, "%.1f s", ms / 1e3);
    else if (seconds < 7200)
        g_snprintf(result.text, sizeof result.text, "%" PRIu64 " min %" PRIu64 " s", seconds / 60,
                   seconds % 60);
    else
        g_snprintf(result.text, sizeof result.text, "%" PRIu64 " h %" PRIu64 " min", seconds / 3600,
                   seconds / 60 % 60);
    return result;
}

ShortText count_text(uint64_t count)
{
    char digits[24];
    int length = g_snprintf(digits, sizeof digits, "%" PRIu64, count);
    ShortText result = {0};
    char *out = result.text;
    for (int i = 0; i < length; i++) {
        if (i > 0 && (length - i) % 3 == 0)
            *out++ = ',';
        *out++ = digits[i];
    }
    return result;
}
