#include "symbols/elf/elf_file.h"

#include <elfutils/libdwelf.h>

#define BUILD_ID_MAX_BYTES 64
#define SECTION_NAME_MAX_BYTES 64

char *build_id_to_hex(Bytes id)
{
    if (id.size < 2 || id.size > BUILD_ID_MAX_BYTES)
        return NULL;
    GString *hex = g_string_new(NULL);
    for (size_t i = 0; i < id.size; i++)
        g_string_append_printf(hex, "%02x", id.data[i]);
    return g_string_free(hex, false);
}

static void read_segments(ElfFile *file, Elf *elf)
{
    GElf_Phdr header;
    for (int i = 0; gelf_getphdr(elf, i, &header); i++) {
        if (header.p_type == PT_GNU_EH_FRAME)
            file->eh_frame_hdr = header.p_vaddr;
        if (header.p_type != PT_LOAD)
            continue;
        Segment segment = {
            .address = header.p_vaddr,
            .file_offset = header.p_offset,
            .bytes = bytes_slice(file_image_bytes(file->image), header.p_offset, header.p_filesz),
            .executable = header.p_flags & PF_X,
        };
        g_array_append_val(file->segments, segment);
    }
}

static void read_sections(ElfFile *file, Elf *elf)
{
    size_t names;
    if (elf_getshdrstrndx(elf, &names))
        return;
    GElf_Shdr header;
    for (size_t i = 0; gelf_getshdr(elf_getscn(elf, i), &header); i++) {
        Section section = {
            .name = g_strndup(elf_strptr(elf, names, header.sh_name) ?: "", SECTION_NAME_MAX_BYTES),
            .address = header.sh_addr,
            .size = header.sh_size,
            .compressed = header.sh_flags & SHF_COMPRESSED,
            .executable = header.sh_flags & SHF_EXECINSTR,
        };
        if (header.sh_type != SHT_NOBITS)
            section.bytes =
                bytes_slice(file_image_bytes(file->image), header.sh_offset, header.sh_size);
        g_array_append_val(file->sections, section);
    }
}

ElfFile *elf_file_create(FileImage *image)
{
    if (!image)
        return NULL;
    g_autoptr(ElfFile) file = g_new0(ElfFile, 1);
    file->image = image;
    file->segments = g_array_new(false, false, sizeof(Segment));
    file->sections = g_array_new(false, false, sizeof(Section));

    g_autoptr(Elf) elf = elf_file_new_handle(file);
    GElf_Ehdr header;
    if (!gelf_getehdr(elf, &header) || header.e_ident[EI_DATA] != ELFDATA2LSB)
        return NULL;
    file->machine = header.e_machine;
    file->is_64_bit = header.e_ident[EI_CLASS] == ELFCLASS64;
    file->entry = header.e_entry;
    read_segments(file, elf);
    read_sections(file, elf);

    const void *id;
    ssize_t id_size = dwelf_elf_gnu_build_id(elf, &id);
    if (id_size > 0)
        file->build_id = build_id_to_hex((Bytes){id, id_size});
    return g_steal_pointer(&file);
}

void elf_file_destroy(ElfFile *file)
{
    for (unsigned i = 0; i < file->sections->len; i++)
        g_free(g_array_index(file->sections, Section, i).name);
    g_array_unref(file->sections);
    g_array_unref(file->segments);
    g_free(file->build_id);
    file_image_destroy(file->image);
    g_free(file);
}

Elf *elf_file_new_handle(const ElfFile *file)
{
    Bytes bytes = file_image_bytes(file->image);
    if (!bytes_start_with(bytes, (Bytes)BYTES_LITERAL(ELFMAG)))
        return NULL;
    return elf_memory((char *)bytes.data, bytes.size);
}

const Section *elf_file_section(const ElfFile *file, const char *name)
{
    for (unsigned i = 0; i < file->sections->len; i++) {
        const Section *section = &g_array_index(file->sections, Section, i);
        bool matches = g_str_has_prefix(section->name, ".zdebug")
                           ? g_str_equal(section->name + 2, name + 1)
                           : g_str_equal(section->name, name);
        if (matches && section->bytes.size)
            return section;
    }
    return NULL;
}

Bytes elf_file_section_bytes(const ElfFile *file, const char *name)
{
    const Section *section = elf_file_section(file, name);
    return section ? section->bytes : (Bytes){0};
}

const Segment *elf_file_segment_at(const ElfFile *file, uint64_t address)
{
    for (unsigned i = 0; i < file->segments->len; i++) {
        const Segment *segment = &g_array_index(file->segments, Segment, i);
        if (address - segment->address < segment->bytes.size)
            return segment;
    }
    return NULL;
}

Bytes elf_file_bytes_at(const ElfFile *file, uint64_t address)
{
    const Segment *segment = elf_file_segment_at(file, address);
    return segment ? bytes_from(segment->bytes, address - segment->address) : (Bytes){0};
}
