#include "output/export/formats.h"

#include "base/hash.h"
#include "output/common/stack_rows.h"
#include "output/common/text.h"

#include <inttypes.h>
#include <string.h>

static unsigned hash_row(const void *key)
{
    const StackRow *row = key;
    uint64_t hash = 0;
    for (uint32_t i = 0; i < row->count; i++)
        hash = hash_mix(hash, row->frames[i] + 1);
    return hash >> 32;
}

static gboolean rows_equal(const void *left, const void *right)
{
    const StackRow *a = left, *b = right;
    return a->count == b->count && memcmp(a->frames, b->frames, a->count * sizeof *a->frames) == 0;
}

/* Moves the bytes of equal stacks to the first of them. */
static void merge_rows(GArray *rows)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(hash_row, rows_equal);
    for (unsigned i = 0; i < rows->len; i++) {
        StackRow *row = &g_array_index(rows, StackRow, i);
        StackRow *first = g_hash_table_lookup(seen, row);
        if (first) {
            first->bytes += row->bytes;
            row->bytes = 0;
        } else {
            g_hash_table_add(seen, row);
        }
    }
}

bool folded_write(FILE *out, const Selection *selection)
{
    g_auto(StackRows) rows;
    stack_rows_init(&rows, selection, SAME_FUNCTION);
    stack_rows_load(&rows, selection->tree);
    merge_rows(rows.rows);
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_set_size(names, rows.frame_count);
    g_autoptr(GString) line = g_string_new(NULL);
    for (unsigned i = 0; i < rows.rows->len && !ferror(out); i++) {
        const StackRow *row = &g_array_index(rows.rows, StackRow, i);
        if (!row->bytes)
            continue;
        g_string_truncate(line, 0);
        for (uint32_t level = row->count; level-- > 0;) {
            void **name = &names->pdata[row->frames[level]];
            if (!*name)
                *name = g_strdelimit(frame_name(shown_frame(rows.profile, row->frames[level])), ";",
                                     ',');
            g_string_append_c(g_string_append(line, *name), level ? ';' : ' ');
        }
        fwrite(line->str, 1, line->len, out);
        fprintf(out, "%" PRIu64 "\n", row->bytes);
    }
    return !ferror(out);
}
