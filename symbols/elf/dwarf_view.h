/* A libdw handle on a file's debug sections.
 *
 * Given a whole file, libdw inflates every debug section with zlib, used or not, and looks for the
 * file that dwz shares by itself. Where it would do either, it gets an ELF image built here, of
 * the chosen sections alone, inflated by a library that is much faster. */
#pragma once

#include "symbols/elf/elf_file.h"

#include <elfutils/libdw.h>

typedef struct {
    Dwarf *dwarf;        /* NULL if nothing could be read */
    const char *trouble; /* a constant that says why all or part could not be; else NULL */
    Elf *elf;
    void *image; /* NULL when libdw reads the file itself */
} DwarfView;

/* `names` ends with NULL. `shared` is the file that dwz split off, or NULL; it must outlive this.
 */
void dwarf_view_init(DwarfView *view, const ElfFile *file, const char *const *names, Dwarf *shared);
/* Also takes a zeroed view. */
void dwarf_view_deinit(DwarfView *view);
