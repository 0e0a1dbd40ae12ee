#include "symbols/elf/dwarf_view.h"

#include <libdeflate.h>
#include <zstd.h>

#ifndef ELFCOMPRESS_ZSTD
#define ELFCOMPRESS_ZSTD 2
#endif
#define NOT_COMPRESSED 0

#define SECTIONS_MAX 12
#define NAMES_MAX_BYTES 256

typedef struct {
    const char *name;
    unsigned method; /* ELFCOMPRESS_*, or NOT_COMPRESSED */
    uint64_t inflated_size;
    Bytes stream;
} Contents;

/* The start of an image that is built here. The sections' contents follow. */
typedef struct {
    union {
        Elf32_Ehdr narrow;
        Elf64_Ehdr wide;
    } file;
    union {
        Elf32_Shdr narrow[SECTIONS_MAX];
        Elf64_Shdr wide[SECTIONS_MAX];
    } sections;
    char names[NAMES_MAX_BYTES];
} Headers;

enum { NAMES_SECTION = 1, FIRST_DEBUG_SECTION };

static bool is_compressed(const Section *section)
{
    return section->compressed || g_str_has_prefix(section->name, ".zdebug");
}

static Contents find_contents(const ElfFile *file, const Section *section, const char *name)
{
    Bytes bytes = section->bytes;
    if (!is_compressed(section))
        return (Contents){name, NOT_COMPRESSED, bytes.size, bytes};
    if (!section->compressed) /* .zdebug: "ZLIB", then a big-endian size */
        return (Contents){name, ELFCOMPRESS_ZLIB, GUINT64_FROM_BE(bytes_integer(bytes, 4, 8)),
                          bytes_from(bytes, 12)};
    size_t word = file->is_64_bit ? 8 : 4; /* Elf_Chdr is three words: method, size, alignment */
    return (Contents){name, bytes_integer(bytes, 0, 4), bytes_integer(bytes, word, word),
                      bytes_from(bytes, 3 * word)};
}

static bool inflate_into(void *buffer, Contents in)
{
    if (in.method == NOT_COMPRESSED)
        return in.stream.size == in.inflated_size && memcpy(buffer, in.stream.data, in.stream.size);
    if (in.method == ELFCOMPRESS_ZSTD)
        return ZSTD_decompress(buffer, in.inflated_size, in.stream.data, in.stream.size) ==
               in.inflated_size;
    struct libdeflate_decompressor *decompressor = libdeflate_alloc_decompressor();
    bool done = decompressor && in.method == ELFCOMPRESS_ZLIB &&
                libdeflate_zlib_decompress(decompressor, in.stream.data, in.stream.size, buffer,
                                           in.inflated_size, NULL) == LIBDEFLATE_SUCCESS;
    libdeflate_free_decompressor(decompressor);
    return done;
}

/* An older libdw would read past the end of such a section. */
static bool is_unterminated(const char *name, Bytes bytes)
{
    return g_str_has_suffix(name, "_str") && bytes.size && bytes.data[bytes.size - 1];
}

#define FILE_HEADER(bits, file, count)                                                             \
    (Elf##bits##_Ehdr)                                                                             \
    {                                                                                              \
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS##bits, ELFDATA2LSB, EV_CURRENT},  \
        .e_type = ET_DYN, .e_machine = (file)->machine, .e_version = EV_CURRENT,                   \
        .e_shoff = offsetof(Headers, sections), .e_ehsize = sizeof(Elf##bits##_Ehdr),              \
        .e_shentsize = sizeof(Elf##bits##_Shdr), .e_shnum = (count), .e_shstrndx = NAMES_SECTION,  \
    }

static void write_file_header(Headers *headers, const ElfFile *file, unsigned section_count)
{
    if (file->is_64_bit)
        headers->file.wide = FILE_HEADER(64, file, section_count);
    else
        headers->file.narrow = FILE_HEADER(32, file, section_count);
}

static void write_section_header(Headers *headers, const ElfFile *file, unsigned index,
                                 const char *name, Bytes bytes)
{
    Elf64_Shdr wide = {.sh_name = name - headers->names,
                       .sh_type = index == NAMES_SECTION ? SHT_STRTAB : SHT_PROGBITS,
                       .sh_offset = bytes.data - (const uint8_t *)headers,
                       .sh_size = bytes.size};
    if (file->is_64_bit)
        headers->sections.wide[index] = wide;
    else
        headers->sections.narrow[index] = (Elf32_Shdr){.sh_name = wide.sh_name,
                                                       .sh_type = wide.sh_type,
                                                       .sh_offset = wide.sh_offset,
                                                       .sh_size = wide.sh_size};
}

static void fill_image(DwarfView *view, const ElfFile *file, const Contents *chosen)
{
    Headers *headers = memset(view->image, 0, sizeof *headers);
    char *name = headers->names + 1;
    uint8_t *end = (uint8_t *)(headers + 1);
    unsigned count = FIRST_DEBUG_SECTION;
    for (; chosen->name; chosen++) {
        Bytes bytes = {end, chosen->inflated_size};
        if (!inflate_into(end, *chosen) || is_unterminated(chosen->name, bytes)) {
            view->trouble = "a debug section is damaged, or compressed in an unknown way";
            continue;
        }
        write_section_header(headers, file, count++, name, bytes);
        name = stpcpy(name, chosen->name) + 1;
        end += bytes.size;
    }
    write_section_header(headers, file, NAMES_SECTION, headers->names,
                         (Bytes){(uint8_t *)headers->names, sizeof headers->names});
    write_file_header(headers, file, count);
}

static Elf *build_image(DwarfView *view, const ElfFile *file, const char *const *names)
{
    g_assert(FIRST_DEBUG_SECTION + g_strv_length((char **)names) <= SECTIONS_MAX);
    enum { RATIO_MAX = 1032 }; /* deflate's limit: more means a damaged size */
    Contents chosen[SECTIONS_MAX] = {0}, *next = chosen;
    size_t size = sizeof(Headers);
    for (; *names; names++) {
        const Section *section = elf_file_section(file, *names);
        if (!section)
            continue;
        Contents contents = find_contents(file, section, *names);
        if (!contents.stream.size || contents.inflated_size / RATIO_MAX > contents.stream.size) {
            view->trouble = "a debug section has an impossible size";
            continue;
        }
        *next++ = contents;
        size += contents.inflated_size;
    }
    view->image = g_try_malloc(size);
    if (!view->image) {
        view->trouble = "there is not enough memory for the debug sections";
        return NULL;
    }
    fill_image(view, file, chosen);
    return elf_memory(view->image, size);
}

static bool suits_libdw(const ElfFile *file, bool has_shared)
{
    for (unsigned i = 0; i < file->sections->len; i++) {
        const Section *section = &g_array_index(file->sections, Section, i);
        if (is_compressed(section) || is_unterminated(section->name, section->bytes))
            return false;
    }
    return has_shared || !elf_file_section(file, ".gnu_debugaltlink");
}

void dwarf_view_init(DwarfView *view, const ElfFile *file, const char *const *names, Dwarf *shared)
{
    *view = (DwarfView){0};
    view->elf =
        suits_libdw(file, shared) ? elf_file_new_handle(file) : build_image(view, file, names);
    view->dwarf = view->elf ? dwarf_begin_elf(view->elf, DWARF_C_READ, NULL) : NULL;
    if (!view->dwarf && !view->trouble)
        view->trouble = "libdw refuses the debug sections";
    if (view->dwarf && shared)
        dwarf_setalt(view->dwarf, shared);
}

void dwarf_view_deinit(DwarfView *view)
{
    dwarf_end(view->dwarf);
    elf_end(view->elf);
    g_free(view->image);
}
