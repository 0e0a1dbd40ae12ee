/* Finds the files that hold what was stripped from a program. Looks on disk only, and accepts a
 * file only if its build id or checksum matches. Each returns NULL if there is none. */
#pragma once

#include "symbols/elf/elf_file.h"

/* By build id, then by .gnu_debuglink; under `root` (which may be NULL), then under our own root.
 * Sets *found_path, to be freed, on success. */
ElfFile *debug_file_find(const ElfFile *file, const char *path, const char *root,
                         FileBudget *budget, char **found_path);
/* The file into which dwz moved what several debug files had in common. */
ElfFile *debug_file_find_shared(const ElfFile *file, const char *path, const char *root,
                                FileBudget *budget);
/* MiniDebugInfo: a compressed symbol table inside the file itself. */
ElfFile *debug_file_unpack_embedded(const ElfFile *file);
