#include "output/common/json_value.h"
#include "output/file/column.h"
#include "output/file/profile_file.h"
#include "output/file/profile_schema.h"

typedef struct {
    json_t *strings, *trees;
    GHashTable *string_places, *tree_places; /* from 1 */
} Encoder;

static json_t *encode_record(Encoder *encoder, const Field *fields, const void *owner);
static json_t *encode_array(Encoder *encoder, const Field *fields, GArray *rows, unsigned first);

static uint64_t string_place(Encoder *encoder, const char *text)
{
    uintptr_t place = text ? (uintptr_t)g_hash_table_lookup(encoder->string_places, text) : 0;
    if (text && !place) {
        json_array_append_new(encoder->strings, json_text(text));
        place = json_array_size(encoder->strings);
        g_hash_table_insert(encoder->string_places, (char *)text, (void *)place);
    }
    return place;
}

static uint64_t tree_place(Encoder *encoder, GArray *tree)
{
    uintptr_t place = tree ? (uintptr_t)g_hash_table_lookup(encoder->tree_places, tree) : 0;
    if (tree && !place) {
        json_array_append_new(encoder->trees, encode_array(encoder, share_fields, tree, 0));
        place = json_array_size(encoder->trees);
        g_hash_table_insert(encoder->tree_places, tree, (void *)place);
    }
    return place;
}

static json_t *encode_column(const uint64_t *values, size_t count)
{
    g_autofree char *text = column_pack(values, count);
    return json_string_nocheck(text);
}

static uint64_t encode_cell(Encoder *encoder, const Field *field, const char *row, size_t index)
{
    if (field->type == FIELD_TEXT)
        return string_place(encoder, *(const char *const *)(row + field->offset));
    if (field->type == FIELD_TREE)
        return tree_place(encoder, *(GArray *const *)(row + field->offset));
    return field->type == FIELD_CALLER ? index - field_get(field, row) : field_get(field, row);
}

/* The first column gives the number of rows; any other is left out if it is all zeros. */
static json_t *encode_table(Encoder *encoder, const Field *fields, const char *rows,
                            size_t row_size, size_t first, size_t end)
{
    json_t *table = json_object();
    g_autofree uint64_t *values = g_new(uint64_t, end - first);
    for (const Field *field = fields; field->name && first < end; field++) {
        bool is_needed = field == fields;
        for (size_t i = first; i < end; i++) {
            values[i - first] = encode_cell(encoder, field, rows + i * row_size, i);
            is_needed |= values[i - first] != 0;
        }
        if (is_needed)
            json_object_set_new(table, field->name, encode_column(values, end - first));
    }
    return table;
}

static json_t *encode_array(Encoder *encoder, const Field *fields, GArray *rows, unsigned first)
{
    return encode_table(encoder, fields, rows->data, g_array_get_element_size(rows), first,
                        rows->len);
}

static json_t *encode_list(Encoder *encoder, const Field *field, GArray *rows)
{
    json_t *list = json_array();
    size_t row_size = g_array_get_element_size(rows);
    for (size_t i = field->first_row; i < rows->len; i++)
        json_array_append_new(list,
                              encode_record(encoder, field->fields, rows->data + i * row_size));
    return list;
}

static json_t *encode_pointers(Encoder *encoder, const Field *field, const GPtrArray *items)
{
    json_t *list = json_array();
    for (unsigned i = 0; i < items->len; i++)
        json_array_append_new(list, field->type == FIELD_NOTES
                                        ? json_text(items->pdata[i])
                                        : encode_record(encoder, field->fields, items->pdata[i]));
    return list;
}

static json_t *encode_packed_words(Encoder *encoder, char **words)
{
    unsigned count = g_strv_length(words);
    g_autofree uint64_t *places = g_new(uint64_t, count);
    for (unsigned i = 0; i < count; i++)
        places[i] = string_place(encoder, words[i]);
    return encode_column(places, count);
}

static json_t *encode_pointee(Encoder *encoder, const Field *field, void *value)
{
    if (!value)
        return NULL;
    switch (field->type) {
    case FIELD_TEXT:
        return json_text(value);
    case FIELD_WORDS:
        return json_words(value);
    case FIELD_PACKED_WORDS:
        return encode_packed_words(encoder, value);
    case FIELD_LIST:
        return ((GArray *)value)->len ? encode_list(encoder, field, value) : NULL;
    case FIELD_TABLE:
        return encode_array(encoder, field->fields, value, field->first_row);
    case FIELD_NOTES:
    case FIELD_PROCESSES:
        return encode_pointers(encoder, field, value);
    default:
        return encode_record(encoder, field->fields, value);
    }
}

/* NULL for a zero, a NULL or an empty list: they are left out. */
static json_t *encode_field(Encoder *encoder, const Field *field, const void *owner)
{
    const void *at = (const char *)owner + field->offset;
    switch (field->type) {
    case FIELD_NUMBER:
    case FIELD_STACK:
        return field_get(field, owner) ? json_number(field_get(field, owner)) : NULL;
    case FIELD_FLAG:
        return field_get(field, owner) ? json_true() : NULL;
    case FIELD_INT:
        return json_integer(*(const int *)at);
    case FIELD_PERCENT:
        return json_real(*(const double *)at);
    case FIELD_CHOICE:
        return json_string(field->choices[field_get(field, owner)]);
    case FIELD_RECORD:
        return encode_record(encoder, field->fields, at);
    case FIELD_SIZES:
        return encode_table(encoder, field->fields, at, sizeof(Flow), 0, SIZE_BUCKET_COUNT);
    default:
        return encode_pointee(encoder, field, *(void *const *)at);
    }
}

static json_t *encode_record(Encoder *encoder, const Field *fields, const void *owner)
{
    json_t *record = json_object();
    for (const Field *field = fields; field->name; field++) {
        json_t *value = encode_field(encoder, field, owner);
        if (value)
            json_object_set_new(record, field->name, value);
    }
    return record;
}

bool profile_file_write(FILE *out, const Profile *profile)
{
    g_autoptr(GHashTable) string_places = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) tree_places = g_hash_table_new(NULL, NULL);
    Encoder encoder = {json_array(), json_array(), string_places, tree_places};
    json_auto_t *root = json_pack("{ss si}", "format", "pagetrace", "version", PROFILE_VERSION);
    json_object_update_new(root, encode_record(&encoder, profile_fields, profile));
    json_object_update_new(root, encode_record(&encoder, profile_table_fields, profile));
    json_object_set_new(root, "trees", encoder.trees);
    json_object_set_new(root, "strings", encoder.strings);
    return json_write(out, root, JSON_COMPACT);
}
