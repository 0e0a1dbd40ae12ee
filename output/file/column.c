#include "output/file/column.h"

#include <glib.h>

static uint64_t common_divisor(uint64_t a, uint64_t b)
{
    while (b) {
        uint64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

/* printf and strtoull would take most of the time that a large profile needs. */
static void append_number(GString *text, uint64_t value)
{
    char digits[24];
    char *start = digits + sizeof digits;
    *--start = ' ';
    do
        *--start = (char)('0' + value % 10);
    while (value /= 10);
    g_string_append_len(text, start, digits + sizeof digits - start);
}

static bool take_number(const char **text, uint64_t *value)
{
    const char *at = *text;
    uint64_t number = 0;
    for (; *at >= '0' && *at <= '9'; at++) {
        if (__builtin_mul_overflow(number, 10, &number) ||
            __builtin_add_overflow(number, *at - '0', &number))
            return false;
    }
    if (at == *text || (*at && *at != ' '))
        return false;
    *text = *at ? at + 1 : at;
    *value = number;
    return true;
}

char *column_pack(const uint64_t *values, size_t count)
{
    uint64_t unit = 0;
    bool rises = count > 1;
    for (size_t i = 0; i < count; i++) {
        unit = unit == 1 ? 1 : common_divisor(values[i], unit);
        rises = rises && (i == 0 || values[i] >= values[i - 1]);
    }
    GString *text = g_string_new(NULL);
    if (unit >= 10 && count > 1)
        append_number(g_string_append_c(text, '*'), unit);
    else
        unit = 1;
    if (rises)
        g_string_append(text, "+ ");
    for (size_t i = 0; i < count; i++)
        append_number(text, (values[i] - (rises && i ? values[i - 1] : 0)) / unit);
    return g_string_free(g_string_truncate(text, count ? text->len - 1 : 0), false);
}

size_t column_count(const char *text)
{
    size_t count = 0;
    for (char before = ' '; *text; before = *text++)
        count += before == ' ' && *text >= '0' && *text <= '9';
    return count;
}

bool column_unpack(const char *text, uint64_t *values, size_t count)
{
    uint64_t unit = 1;
    if (*text == '*' && (text++, !take_number(&text, &unit)))
        return false;
    bool rises = text[0] == '+' && text[1] == ' ';
    text += rises ? 2 : 0;
    for (size_t i = 0; i < count; i++) {
        if (!take_number(&text, &values[i]) ||
            __builtin_mul_overflow(values[i], unit, &values[i]) ||
            __builtin_add_overflow(values[i], rises && i ? values[i - 1] : 0, &values[i]))
            return false;
    }
    return !*text;
}
