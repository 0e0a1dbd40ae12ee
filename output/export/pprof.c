#include "output/export/formats.h"

#include "base/pair_table.h"
#include "output/common/text.h"
#include "output/export/export_samples.h"

#include <libdeflate.h>
#include <string.h>

/* Field numbers in profile.proto. */
enum {
    PROFILE_SAMPLE_TYPE = 1,
    PROFILE_SAMPLE = 2,
    PROFILE_MAPPING = 3,
    PROFILE_LOCATION = 4,
    PROFILE_FUNCTION = 5,
    PROFILE_STRING = 6,
    PROFILE_COMMENT = 13,
    PROFILE_DEFAULT_SAMPLE_TYPE = 14,
};
enum { TYPE_NAME = 1, TYPE_UNIT = 2 };
enum { SAMPLE_LOCATIONS = 1, SAMPLE_VALUES = 2, SAMPLE_LABEL = 3 };
enum { LABEL_KEY = 1, LABEL_TEXT = 2 };
enum {
    MAPPING_ID = 1,
    MAPPING_LIMIT = 3,
    MAPPING_FILE = 5,
    MAPPING_HAS_FUNCTIONS = 7,
    MAPPING_HAS_INLINING = 10
};
enum { LOCATION_ID = 1, LOCATION_MAPPING = 2, LOCATION_ADDRESS = 3, LOCATION_LINE = 4 };
enum { LINE_FUNCTION = 1, LINE_NUMBER = 2 };
enum { FUNCTION_ID = 1, FUNCTION_NAME = 2, FUNCTION_FILE = 4 };

/* A table's entries are written as they are first needed: fields may come in any order. */
typedef struct {
    const Selection *selection;
    GString *message;
    GHashTable *strings;    /* text -> its index */
    PairTable mappings;     /* (file, 0), as string indexes */
    PairTable functions;    /* (name, file) */
    PairTable chains;       /* (the chain of frames inlined into this one, a frame) */
    uint32_t *lone_chains;  /* by frame: the chain that has only it; spares most look-ups */
    GByteArray *is_written; /* by chain: a location of that id has been written */
    uint32_t program_mapping;
} Writer;

static void put_number(GString *out, unsigned field, uint64_t value)
{
    varint_append(out, field << 3);
    varint_append(out, value);
}

static void put_bytes(GString *out, unsigned field, const char *bytes, size_t length)
{
    varint_append(out, field << 3 | 2);
    varint_append(out, length);
    g_string_append_len(out, bytes, length);
}

/* Leaves `part` empty, for the next one. */
static void put_part(GString *out, unsigned field, GString *part)
{
    put_bytes(out, field, part->str, part->len);
    g_string_truncate(part, 0);
}

static uint32_t string_index(Writer *writer, const char *text)
{
    void *index = NULL;
    if (!g_hash_table_lookup_extended(writer->strings, text ?: "", NULL, &index)) {
        index = GUINT_TO_POINTER(g_hash_table_size(writer->strings));
        g_hash_table_insert(writer->strings, g_strdup(text ?: ""), index);
        g_autofree char *safe = text_safe(text ?: "");
        put_bytes(writer->message, PROFILE_STRING, safe, strlen(safe));
    }
    return GPOINTER_TO_UINT(index);
}

/* Every module spans all addresses from 0, so that profiles merge wherever it was loaded. It says
 * that it has all names, or pprof would look for the file. */
static uint32_t mapping_id(Writer *writer, const char *module)
{
    uint32_t file = string_index(writer, module), next = writer->mappings.pairs->len;
    uint32_t id = pair_table_intern(&writer->mappings, file, 0);
    if (id != next)
        return id;
    g_autoptr(GString) mapping = g_string_new(NULL);
    put_number(mapping, MAPPING_ID, id);
    put_number(mapping, MAPPING_LIMIT, UINT64_C(1) << 62);
    put_number(mapping, MAPPING_FILE, file);
    for (unsigned field = MAPPING_HAS_FUNCTIONS; field <= MAPPING_HAS_INLINING; field++)
        put_number(mapping, field, true);
    put_part(writer->message, PROFILE_MAPPING, mapping);
    return id;
}

static uint32_t function_id(Writer *writer, const Frame *frame)
{
    g_autofree char *label = frame->function ? NULL : frame_name(frame);
    uint32_t name = string_index(writer, frame->function ?: label);
    uint32_t file = string_index(writer, frame->file), next = writer->functions.pairs->len;
    uint32_t id = pair_table_intern(&writer->functions, name, file);
    if (id != next)
        return id;
    g_autoptr(GString) function = g_string_new(NULL);
    put_number(function, FUNCTION_ID, id);
    put_number(function, FUNCTION_NAME, name);
    put_number(function, FUNCTION_FILE, file);
    put_part(writer->message, PROFILE_FUNCTION, function);
    return id;
}

static void write_location(Writer *writer, uint32_t id, const uint32_t *frames, unsigned count)
{
    const Profile *profile = writer->selection->profile;
    const Frame *inner = shown_frame(profile, frames[0]);
    g_autoptr(GString) location = g_string_new(NULL);
    g_autoptr(GString) line = g_string_new(NULL);
    put_number(location, LOCATION_ID, id);
    put_number(location, LOCATION_MAPPING,
               inner->module ? mapping_id(writer, inner->module) : writer->program_mapping);
    put_number(location, LOCATION_ADDRESS, inner->offset);
    for (unsigned i = 0; i < count; i++) {
        const Frame *frame = shown_frame(profile, frames[i]);
        put_number(line, LINE_FUNCTION, function_id(writer, frame));
        put_number(line, LINE_NUMBER, frame->line);
        put_part(location, LOCATION_LINE, line);
    }
    put_part(writer->message, PROFILE_LOCATION, location);
}

/* A location is a frame together with those that were inlined into it. */
static uint32_t location_id(Writer *writer, const uint32_t *frames, unsigned count)
{
    uint32_t *lone = &writer->lone_chains[frames[0]];
    uint32_t id = *lone = *lone ?: pair_table_intern(&writer->chains, 0, frames[0]);
    for (unsigned i = 1; i < count; i++)
        id = pair_table_intern(&writer->chains, id, frames[i]);
    while (writer->is_written->len <= id)
        g_byte_array_append(writer->is_written, (const uint8_t[]){false}, 1);
    if (!writer->is_written->data[id])
        write_location(writer, id, frames, count);
    writer->is_written->data[id] = true;
    return id;
}

static void put_locations(Writer *writer, uint32_t stack, GString *ids)
{
    ShownStack shown;
    trimmer_show(writer->selection->trimmer, stack, &shown);
    for (unsigned start = 0, end = 1; start < shown.count; end++) {
        if (end < shown.count &&
            shown_frame(writer->selection->profile, shown.frames[end - 1])->inlined)
            continue;
        varint_append(ids, location_id(writer, shown.frames + start, end - start));
        start = end;
    }
}

static void write_samples(Writer *writer, const ExportSamples *table)
{
    g_autoptr(GString) sample = g_string_new(NULL);
    g_autoptr(GString) part = g_string_new(NULL);
    for (unsigned i = 0; i < table->samples->len; i++) {
        const ExportSample *row = &g_array_index(table->samples, ExportSample, i);
        put_locations(writer, row->stack, part);
        put_part(sample, SAMPLE_LOCATIONS, part);
        for (unsigned column = 0; column < table->metric_count; column++)
            varint_append(part, row->bytes[column]);
        put_part(sample, SAMPLE_VALUES, part);
        KindClass class = g_array_index(writer->selection->profile->kinds, Kind, row->kind).class;
        if (class != KIND_UNKNOWN) {
            put_number(part, LABEL_KEY, string_index(writer, "kind"));
            put_number(part, LABEL_TEXT, string_index(writer, kind_class_names[class]));
            put_part(sample, SAMPLE_LABEL, part);
        }
        put_part(writer->message, PROFILE_SAMPLE, sample);
    }
}

static void write_header(Writer *writer, const ExportSamples *table)
{
    const Selection *selection = writer->selection;
    string_index(writer, ""); /* must be string 0 */
    char **command = selection->process ? selection->process->command : selection->profile->command;
    writer->program_mapping = mapping_id(writer, command && *command ? *command : "?");
    g_autoptr(GString) type = g_string_new(NULL);
    for (unsigned column = 0; column < table->metric_count; column++) {
        put_number(type, TYPE_NAME, string_index(writer, metric_names[table->metrics[column]]));
        put_number(type, TYPE_UNIT, string_index(writer, "bytes"));
        put_part(writer->message, PROFILE_SAMPLE_TYPE, type);
    }
    put_number(writer->message, PROFILE_DEFAULT_SAMPLE_TYPE,
               string_index(writer, metric_names[selection->metric]));
    for (unsigned i = 0; i < table->remarks->len; i++)
        put_number(writer->message, PROFILE_COMMENT,
                   string_index(writer, table->remarks->pdata[i]));
}

static bool write_gzip(FILE *out, const GString *message)
{
    struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(1);
    size_t size = libdeflate_gzip_compress_bound(compressor, message->len);
    g_autofree void *packed = g_malloc(size);
    size = libdeflate_gzip_compress(compressor, message->str, message->len, packed, size);
    libdeflate_free_compressor(compressor);
    return fwrite(packed, 1, size, out) == size;
}

bool pprof_write(FILE *out, const Selection *selection)
{
    g_auto(ExportSamples) table;
    export_samples_init(&table, selection);
    g_autoptr(GString) message = g_string_new(NULL);
    g_autoptr(GHashTable) strings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autofree uint32_t *lone_chains =
        g_new0(uint32_t, shown_frame_id(selection->profile, ADDED_COUNT));
    g_autoptr(GByteArray) is_written = g_byte_array_new();
    Writer writer = {.selection = selection,
                     .message = message,
                     .strings = strings,
                     .lone_chains = lone_chains,
                     .is_written = is_written};
    pair_table_init(&writer.mappings);
    pair_table_init(&writer.functions);
    pair_table_init(&writer.chains);
    write_header(&writer, &table);
    write_samples(&writer, &table);
    pair_table_deinit(&writer.mappings);
    pair_table_deinit(&writer.functions);
    pair_table_deinit(&writer.chains);
    return write_gzip(out, message);
}
