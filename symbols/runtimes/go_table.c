#include "symbols/runtimes/go_table.h"

#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1

/* Byte offsets in a function's record. */
enum { FIELD_ENTRY = 0, FIELD_NAME = 4, FIELD_SP = 16, FIELD_FILE = 20, FIELD_LINE = 24 };
enum { FIELD_UNIT = 32, FIELD_FLAGS_1_18 = 37, FIELD_FLAGS_1_20 = 41 };
enum { FLAG_TOP_FRAME = 1, FLAG_WRITES_SP = 2 };

static uint64_t header_word(Bytes header, unsigned index)
{
    size_t word_bytes = header.data[7];
    return bytes_integer(header, 8 + index * word_bytes, word_bytes);
}

/* lld leaves a pointer that needs relocation as 0, and has its value only in the relocation. */
static uint64_t pointer_at(const ElfFile *file, uint64_t address)
{
    size_t word = file->is_64_bit ? 8 : 4; /* Elf_Rela is three words: place, type, addend */
    uint64_t value = bytes_integer(elf_file_bytes_at(file, address), 0, word);
    Bytes relocations = elf_file_section_bytes(file, ".rela.dyn");
    for (size_t at = 0; !value && at < relocations.size; at += 3 * word)
        if (bytes_integer(relocations, at, word) == address)
            return bytes_integer(relocations, at + 2 * word, word);
    return value;
}

/* Go 1.26 moved the start of its code from the table's header to the module's data. */
static uint64_t find_text(const ElfFile *file, uint64_t header_address)
{
    enum { HEADER_TEXT_WORD = 2, MODULE_TEXT_WORD = 22 };
    size_t word = file->is_64_bit ? 8 : 4;
    const Section *module = elf_file_section(file, ".go.module");
    const Section *text = elf_file_section(file, ".text");
    uint64_t start = pointer_at(file, module ? module->address + MODULE_TEXT_WORD * word
                                             : header_address + 8 + HEADER_TEXT_WORD * word);
    return start || !text ? start : text->address;
}

static bool parse_header(GoTable *table, const ElfFile *file, const Section *section, size_t offset)
{
    Bytes bytes = section ? bytes_from(section->bytes, offset) : (Bytes){0};
    uint64_t magic = bytes_integer(bytes, 0, 6); /* and two bytes of padding */
    if ((magic != MAGIC_1_18 && magic != MAGIC_1_20) ||
        bytes_integer(bytes, 7, 1) != (file->is_64_bit ? 8 : 4))
        return false;
    *table = (GoTable){
        .instruction_bytes = bytes.data[6],
        .flags_field = magic == MAGIC_1_18 ? FIELD_FLAGS_1_18 : FIELD_FLAGS_1_20,
        .text = find_text(file, section->address + offset),
        .names = bytes_from(bytes, header_word(bytes, 3)),
        .unit_files = bytes_from(bytes, header_word(bytes, 4)),
        .file_names = bytes_from(bytes, header_word(bytes, 5)),
        .values = bytes_from(bytes, header_word(bytes, 6)),
        .functions = bytes_from(bytes, header_word(bytes, 7)),
    };
    table->function_count = MIN(header_word(bytes, 0), table->functions.size / 8);
    return table->function_count;
}

void go_table_init(GoTable *table, const ElfFile *file)
{
    *table = (GoTable){0};
    if (parse_header(table, file, elf_file_section(file, ".gopclntab"), 0) ||
        parse_header(table, file, elf_file_section(file, ".data.rel.ro.gopclntab"), 0) ||
        !elf_file_section(file, ".go.buildinfo"))
        return;
    /* A C linker merges the table of a position-independent program into this section. */
    const Section *merged = elf_file_section(file, ".data.rel.ro");
    for (size_t offset = 0; merged && offset < merged->bytes.size; offset += 8)
        if (parse_header(table, file, merged, offset))
            return;
}

/* `functions` starts with sorted pairs of (entry, record's offset), and then the end of the code.
 */
static Bytes find_record(const GoTable *table, uint64_t offset)
{
    uint64_t wanted = offset - table->text, low = 0, high = table->function_count;
    if (wanted < bytes_integer(table->functions, 0, 4) ||
        wanted >= bytes_integer(table->functions, 8 * high, 4) || !high)
        return (Bytes){0};
    while (high - low > 1) {
        uint64_t middle = low + (high - low) / 2;
        if (bytes_integer(table->functions, 8 * middle, 4) <= wanted)
            low = middle;
        else
            high = middle;
    }
    return bytes_from(table->functions, bytes_integer(table->functions, 8 * low + 4, 4));
}

static uint32_t take_varint(Bytes *bytes)
{
    uint32_t value = 0;
    for (unsigned shift = 0; shift < 32 && bytes->size; shift += 7) {
        uint32_t byte = bytes->data[0];
        *bytes = bytes_from(*bytes, 1);
        value |= (byte & 0x7f) << shift;
        if (byte < 0x80)
            break;
    }
    return value;
}

/* A field points to pairs of (zigzag change in value, instructions it holds for). -1: none. */
static int32_t value_at(const GoTable *table, Bytes record, unsigned field, uint64_t offset)
{
    uint32_t start = bytes_integer(record, field, 4), value = -1;
    uint64_t entry = table->text + bytes_integer(record, FIELD_ENTRY, 4), end = entry;
    for (Bytes pairs = bytes_from(table->values, start); start && pairs.size;) {
        uint32_t change = take_varint(&pairs);
        if (!change && end != entry)
            break;
        value += -(change & 1) ^ change >> 1;
        end += (uint64_t)take_varint(&pairs) * table->instruction_bytes;
        if (offset < end)
            return value;
    }
    return -1;
}

static const char *name_of(const GoTable *table, Bytes record)
{
    return record.size ? bytes_string(table->names, bytes_integer(record, FIELD_NAME, 4)) : NULL;
}

static void describe_frame(const Arch *arch, int32_t frame_bytes, FrameRule *rule)
{
    int32_t word = arch->word_bytes;
    bool pushes_return = arch->link_register < 0;
    rule->kind = RULE_TABLE;
    rule->cfa = recovery_sum(arch->sp, arch->sp, frame_bytes + (pushes_return ? word : 0));
    int32_t return_slot = pushes_return ? -word : -frame_bytes;
    rule->pc = return_slot ? recovery_load(REGISTER_PC, REGISTER_CFA, return_slot)
                           : recovery_sum(REGISTER_PC, arch->link_register, 0);
    if (frame_bytes && word == 8) /* 32-bit Go keeps no frame pointer */
        rule->saved[rule->count++] = recovery_load(arch->fp, REGISTER_CFA, return_slot - word);
}

bool go_table_find_rule(const GoTable *table, const Arch *arch, uint64_t offset, FrameRule *rule)
{
    Bytes record = find_record(table, offset);
    int32_t frame_bytes = value_at(table, record, FIELD_SP, offset);
    if (frame_bytes < 0 || frame_bytes > INT32_MAX / 2)
        return false;
    unsigned flags = bytes_integer(record, table->flags_field, 1);
    *rule = (FrameRule){0};
    /* The goroutine that called mcall is parked, or is running on another thread by now. */
    if (flags & FLAG_TOP_FRAME || !g_strcmp0(name_of(table, record), "runtime.mcall"))
        rule->kind = RULE_OUTERMOST;
    else if (flags & FLAG_WRITES_SP)
        rule->kind = RULE_STACK_SWITCH;
    else
        describe_frame(arch, frame_bytes, rule);
    return true;
}

const char *go_table_function(const GoTable *table, uint64_t offset)
{
    return name_of(table, find_record(table, offset));
}

const char *go_table_source(const GoTable *table, uint64_t offset, uint32_t *line)
{
    Bytes record = find_record(table, offset);
    int32_t file = value_at(table, record, FIELD_FILE, offset);
    if (file < 0)
        return NULL;
    *line = MAX(value_at(table, record, FIELD_LINE, offset), 0);
    uint64_t index = bytes_integer(record, FIELD_UNIT, 4) + file;
    return bytes_string(table->file_names, bytes_integer(table->unit_files, 4 * index, 4));
}
