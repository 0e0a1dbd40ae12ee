#include "output/common/table.h"
#include "base/units.h"
#include "output/views/report.h"

#include <string.h>

static char *cell_text(const Column *column, const json_t *row)
{
    const json_t *value = json_object_get(row, column->key);
    if (!value || json_is_null(value))
        return g_strdup(value && column->type != CELL_TEXT ? "-" : "");
    switch (column->type) {
    case CELL_BYTES:
        return g_strdup(size_text(json_integer_value(value)).text);
    case CELL_COUNT:
        return g_strdup(count_text(json_integer_value(value)).text);
    case CELL_DURATION:
        return g_strdup(duration_text(json_integer_value(value)).text);
    case CELL_PERCENT:
        return g_strdup_printf("%.1f%%", json_number_value(value));
    default:
        return json_is_integer(value) ? g_strdup_printf("%lld", json_integer_value(value))
                                      : text_safe(json_string_value(value));
    }
}

/* One that no row has a value for is left empty. */
static void add_column(GPtrArray *cells, const Column *column, const json_t *rows)
{
    g_autoptr(GPtrArray) texts = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(texts, g_strdup(column->title));
    bool has_value = false;
    for (size_t i = 0; i < json_array_size(rows); i++) {
        char *text = cell_text(column, json_array_get(rows, i));
        has_value |= *text && strcmp(text, "-") != 0;
        g_ptr_array_add(texts, text);
    }
    for (unsigned i = 0; i < texts->len; i++)
        g_ptr_array_add(cells->pdata[i], g_strdup(has_value ? texts->pdata[i] : ""));
}

void report_table(Report *report, const char *key, const Column *columns, json_t *rows)
{
    if (report->is_json) {
        report_put(report, key, rows);
        return;
    }
    g_autoptr(GPtrArray) cells = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    while (cells->len <= json_array_size(rows))
        g_ptr_array_add(cells, g_ptr_array_new_with_free_func(g_free));
    uint32_t left = 0;
    for (unsigned i = 0; columns[i].key; i++) {
        add_column(cells, &columns[i], rows);
        left |= (columns[i].type == CELL_TEXT) << i;
    }
    table_write(report->out, &report->terminal, cells, left, NULL);
    json_decref(rows);
}
