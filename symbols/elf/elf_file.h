/* The segments and sections of a little-endian ELF file. It never changes once created, so threads
 * share it; a libelf handle is not thread-safe, so each reader makes its own. */
#pragma once

#include "symbols/elf/file_image.h"

#include <gelf.h>

typedef struct {
    uint64_t address, file_offset;
    Bytes bytes;
    bool executable;
} Segment;

typedef struct {
    char *name;
    uint64_t address, size;
    Bytes bytes; /* as stored; empty when the contents are in another file */
    bool compressed, executable;
} Section;

typedef struct {
    FileImage *image;
    unsigned machine; /* EM_* */
    bool is_64_bit;
    uint64_t entry;
    uint64_t eh_frame_hdr; /* its address, or 0 */
    GArray *segments;      /* Segment: the loaded ones */
    GArray *sections;      /* Section, by index */
    char *build_id;        /* in hex, or NULL */
} ElfFile;

/* Takes the image, which may be NULL. Returns NULL if it is not ELF. */
ElfFile *elf_file_create(FileImage *image);
void elf_file_destroy(ElfFile *file);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ElfFile, elf_file_destroy)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Elf, elf_end)

/* May be NULL. */
Elf *elf_file_new_handle(const ElfFile *file);
/* NULL unless it has contents in this file. `.debug_x` also finds `.zdebug_x`. */
const Section *elf_file_section(const ElfFile *file, const char *name);
Bytes elf_file_section_bytes(const ElfFile *file, const char *name);
/* What is loaded from `address` to the end of its segment. */
Bytes elf_file_bytes_at(const ElfFile *file, uint64_t address);
const Segment *elf_file_segment_at(const ElfFile *file, uint64_t address);

/* NULL unless the length is one that a build id can have. */
char *build_id_to_hex(Bytes id);
