#include "output/file/profile_read.h"

#include "base/error.h"
#include "base/units.h"
#include "output/file/column.h"
#include "output/file/profile_file.h"
#include "output/file/profile_schema.h"
#include "profile/query/trim.h"

#include <string.h>

/* A few bytes in the file can stand for a large row or a long word, so what they become has a
 * limit of its own. */
#define DECODED_BYTES_MAX (2 * GIB)
#define TOTAL_BYTES_MAX (UINT64_C(1) << 60)

typedef struct {
    Profile *profile;
    GPtrArray *strings, *trees; /* by place, from 0 */
    GHashTable *tree_sums;
    uint64_t decoded_bytes;
    const char *damaged; /* the innermost field that could not be read */
} Decoder;

static bool decode_record(Decoder *decoder, const Field *fields, json_t *record, void *owner);

static bool spend(Decoder *decoder, uint64_t bytes)
{
    decoder->decoded_bytes += bytes;
    return decoder->decoded_bytes <= DECODED_BYTES_MAX;
}

static bool blame(Decoder *decoder, const char *name)
{
    decoder->damaged = decoder->damaged ?: name;
    return false;
}

static bool store_number(Decoder *decoder, const Field *field, void *owner, uint64_t value)
{
    const Profile *profile = decoder->profile;
    if ((field->type == FIELD_STACK && value >= profile->stacks->len) ||
        (field->type == FIELD_FRAME && value >= profile->frames->len) ||
        (field->type == FIELD_KIND && value >= profile->kinds->len))
        return false;
    field_set(field, owner, value);
    return field_get(field, owner) == value;
}

static bool decode_cell(Decoder *decoder, const Field *field, char *row, size_t index,
                        uint64_t value)
{
    if (field->type == FIELD_CALLER)
        return value >= 1 && value <= index && store_number(decoder, field, row, index - value);
    if (field->type != FIELD_TEXT && field->type != FIELD_TREE)
        return store_number(decoder, field, row, value);
    const GPtrArray *items = field->type == FIELD_TEXT ? decoder->strings : decoder->trees;
    if (value > items->len)
        return false;
    void *item = value ? items->pdata[value - 1] : NULL;
    *(void **)(row + field->offset) = item && items == decoder->trees ? g_array_ref(item) : item;
    return true;
}

static const char *first_column(const Field *fields, json_t *table)
{
    return json_string_value(json_object_get(table, fields->name)) ?: "";
}

static bool decode_table(Decoder *decoder, const Field *fields, json_t *table, char *rows,
                         size_t row_size, size_t first, size_t count)
{
    g_autofree uint64_t *values = g_new(uint64_t, count);
    for (const Field *field = fields; field->name; field++) {
        json_t *column = json_object_get(table, field->name);
        if (!column && field->type == FIELD_FRAME && count && !decoder->profile->frames->len)
            return blame(decoder, field->name);
        if (!column)
            continue;
        if (!json_is_string(column) || !column_unpack(json_string_value(column), values, count))
            return blame(decoder, field->name);
        for (size_t i = first; i < first + count; i++) {
            if (!decode_cell(decoder, field, rows + i * row_size, i, values[i - first]))
                return blame(decoder, field->name);
        }
    }
    return json_is_object(table);
}

static bool decode_array(Decoder *decoder, const Field *fields, json_t *table, GArray *rows)
{
    size_t first = rows->len, row_size = g_array_get_element_size(rows);
    size_t count = column_count(first_column(fields, table));
    if (!spend(decoder, count * row_size))
        return false;
    g_array_set_size(rows, first + count);
    return decode_table(decoder, fields, table, rows->data, row_size, first, count);
}

static bool decode_list(Decoder *decoder, const Field *fields, json_t *list, GArray *rows)
{
    size_t row_size = g_array_get_element_size(rows);
    for (size_t i = 0; i < json_array_size(list); i++) {
        char *row = g_array_set_size(rows, rows->len + 1)->data;
        row += (rows->len - 1) * row_size;
        if (!spend(decoder, row_size) ||
            !decode_record(decoder, fields, json_array_get(list, i), row))
            return false;
    }
    return json_is_array(list);
}

static bool decode_texts(Decoder *decoder, json_t *list, GPtrArray *texts)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *text = json_string_value(json_array_get(list, i));
        if (!text)
            return false;
        g_ptr_array_add(texts, (char *)profile_intern(decoder->profile, text));
    }
    return json_is_array(list);
}

static bool unpack_texts(Decoder *decoder, const char *column, GPtrArray *texts)
{
    size_t count = column ? column_count(column) : 0;
    g_autofree uint64_t *places = g_new(uint64_t, count);
    if (!column || !column_unpack(column, places, count))
        return false;
    for (size_t i = 0; i < count; i++) {
        if (places[i] < 1 || places[i] > decoder->strings->len)
            return false;
        char *text = decoder->strings->pdata[places[i] - 1];
        if (!spend(decoder, strlen(text) + 4 * sizeof text))
            return false;
        g_ptr_array_add(texts, text);
    }
    return true;
}

static bool decode_words(Decoder *decoder, const Field *field, json_t *value, char ***words)
{
    g_autoptr(GPtrArray) texts = g_ptr_array_new();
    if (field->type == FIELD_WORDS ? !decode_texts(decoder, value, texts)
                                   : !unpack_texts(decoder, json_string_value(value), texts))
        return false;
    g_ptr_array_add(texts, NULL);
    *words = g_strdupv((char **)texts->pdata);
    return true;
}

static bool decode_choice(const Field *field, const char *text, void *owner)
{
    for (unsigned i = 0; field->choices[i]; i++) {
        if (g_strcmp0(field->choices[i], text) == 0) {
            field_set(field, owner, i);
            return true;
        }
    }
    return false;
}

static bool snapshot_is_sound(Decoder *decoder, const Snapshot *snapshot)
{
    for (Metric metric = 0; metric < METRIC_COUNT; metric++) {
        const GArray *tree = snapshot->trees[metric];
        uint64_t total = snapshot->totals.bytes[metric];
        if (total > TOTAL_BYTES_MAX ||
            (tree && (uintptr_t)g_hash_table_lookup(decoder->tree_sums, tree) != total))
            return blame(decoder, "a tree's sum");
        if (!tree && snapshot->peaks & 1U << metric)
            return blame(decoder, "peaks");
    }
    return true;
}

static bool decode_history(Decoder *decoder, const Field *field, json_t *value, History **history)
{
    *history = *history ?: history_create();
    if (!decode_record(decoder, field->fields, value, *history))
        return false;
    for (unsigned i = 0; i < (*history)->snapshots->len; i++) {
        if (!snapshot_is_sound(decoder, &g_array_index((*history)->snapshots, Snapshot, i)))
            return false;
    }
    return true;
}

static bool decode_processes(Decoder *decoder, const Field *field, json_t *list)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        if (!spend(decoder, 2 * sizeof(Process)) ||
            !decode_record(decoder, field->fields, json_array_get(list, i),
                           profile_add_process(decoder->profile)))
            return false;
    }
    return json_is_array(list);
}

static bool decode_field(Decoder *decoder, const Field *field, json_t *value, void *owner)
{
    void *at = (char *)owner + field->offset;
    json_int_t integer = json_integer_value(value);
    switch (field->type) {
    case FIELD_FLAG:
        field_set(field, owner, json_is_true(value));
        return json_is_boolean(value);
    case FIELD_TEXT:
        *(const char **)at = profile_intern(decoder->profile, json_string_value(value));
        return json_is_string(value);
    case FIELD_INT:
        *(int *)at = (int)integer;
        return json_is_integer(value) && *(int *)at == integer;
    case FIELD_PERCENT:
        *(double *)at = json_number_value(value);
        return json_is_number(value) && *(double *)at >= 0 && *(double *)at <= 100;
    case FIELD_CHOICE:
        return decode_choice(field, json_string_value(value), owner);
    case FIELD_WORDS:
    case FIELD_PACKED_WORDS:
        return decode_words(decoder, field, value, at);
    case FIELD_NOTES:
        return decode_texts(decoder, value, *(GPtrArray **)at);
    case FIELD_RECORD:
        return decode_record(decoder, field->fields, value, at);
    case FIELD_LIST:
        return decode_list(decoder, field->fields, value, *(GArray **)at);
    case FIELD_TABLE:
        return decode_array(decoder, field->fields, value, *(GArray **)at);
    case FIELD_SIZES:
        return decode_table(decoder, field->fields, value, at, sizeof(Flow), 0, SIZE_BUCKET_COUNT);
    case FIELD_ACTIVITY:
        *(Activity **)at = activity_create();
        return spend(decoder, sizeof(Activity)) &&
               decode_record(decoder, field->fields, value, *(Activity **)at);
    case FIELD_HISTORY:
        return decode_history(decoder, field, value, at);
    case FIELD_PROCESSES:
        return decode_processes(decoder, field, value);
    default:
        return json_is_integer(value) && integer >= 0 &&
               store_number(decoder, field, owner, integer);
    }
}

/* Keys that we do not know are skipped: a later release may add some to the same version. */
static bool decode_record(Decoder *decoder, const Field *fields, json_t *record, void *owner)
{
    for (const Field *field = fields; field->name; field++) {
        json_t *value = json_object_get(record, field->name);
        if (value && !decode_field(decoder, field, value, owner))
            return blame(decoder, field->name);
    }
    return json_is_object(record);
}

static bool decode_trees(Decoder *decoder, json_t *list)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        GArray *tree = tree_create();
        g_ptr_array_add(decoder->trees, tree);
        if (!decode_array(decoder, share_fields, json_array_get(list, i), tree))
            return false;
        uintptr_t sum = 0;
        for (unsigned j = 0; j < tree->len; j++) {
            if (__builtin_add_overflow(sum, g_array_index(tree, Share, j).bytes, &sum))
                return false;
        }
        g_hash_table_insert(decoder->tree_sums, tree, (void *)sum);
    }
    return json_is_array(list);
}

static bool decode_profile(Decoder *decoder, json_t *root)
{
    Profile *profile = decoder->profile;
    if (!decode_texts(decoder, json_object_get(root, "strings"), decoder->strings))
        return blame(decoder, "strings");
    if (!decode_record(decoder, profile_table_fields, root, profile))
        return false;
    if (!decode_trees(decoder, json_object_get(root, "trees")))
        return blame(decoder, "trees");
    if (!decode_record(decoder, profile_fields, root, profile))
        return false;
    if (profile->settings.depth < 1 || profile->settings.depth > DEPTH_MAX)
        return blame(decoder, "depth");
    return json_object_get(root, "history") || blame(decoder, "history");
}

static bool check_version(json_t *root, GError **error)
{
    json_int_t version = json_integer_value(json_object_get(root, "version"));
    if (g_strcmp0(json_string_value(json_object_get(root, "format")), "pagetrace") != 0)
        return fail(error, "this JSON is not a profile; give the file that a recording wrote");
    if (version > PROFILE_VERSION)
        return fail(error,
                    "the profile has version %lld, and this pagetrace reads up to %d; "
                    "upgrade pagetrace",
                    version, PROFILE_VERSION);
    return version >= 1 || fail(error, "the profile is damaged (no version); record it again");
}

Profile *profile_read(json_t *root, GError **error)
{
    if (!check_version(root, error))
        return NULL;
    g_autoptr(Profile) profile = profile_create();
    g_autoptr(GPtrArray) strings = g_ptr_array_new();
    g_autoptr(GPtrArray) trees = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    g_autoptr(GHashTable) tree_sums = g_hash_table_new(NULL, NULL);
    Decoder decoder = {
        .profile = profile, .strings = strings, .trees = trees, .tree_sums = tree_sums};
    if (decode_profile(&decoder, root))
        return g_steal_pointer(&profile);
    if (decoder.decoded_bytes > DECODED_BYTES_MAX)
        fail(error, "the profile holds more than the limit of %s; record with a smaller --depth",
             size_text(DECODED_BYTES_MAX).text);
    else
        fail(error, "the profile is damaged (%s is wrong); record it again", decoder.damaged);
    return NULL;
}
