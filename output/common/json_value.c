#include "output/common/json_value.h"

#include <glib.h>

json_t *json_text(const char *text)
{
    if (!text)
        return json_null();
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    return json_string_nocheck(valid);
}

json_t *json_take_text(char *text)
{
    json_t *value = json_text(text);
    g_free(text);
    return value;
}

json_t *json_words(char *const *words)
{
    json_t *list = json_array();
    for (; words && *words; words++)
        json_array_append_new(list, json_text(*words));
    return list;
}

json_t *json_number(uint64_t value)
{
    return json_integer(MIN(value, INT64_MAX));
}

bool json_write(FILE *out, const json_t *root, size_t flags)
{
    return json_dumpf(root, out, flags | JSON_REAL_PRECISION(10)) == 0 && fputc('\n', out) != EOF;
}
