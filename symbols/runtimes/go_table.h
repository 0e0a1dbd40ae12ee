/* The function table (pclntab) that Go 1.18 and later keep even in stripped programs. */
#pragma once

#include "symbols/elf/elf_file.h"
#include "symbols/unwind/arch.h"

typedef struct {
    uint64_t text, function_count; /* no functions: not a Go program */
    unsigned instruction_bytes, flags_field;
    Bytes names, unit_files, file_names, values, functions;
} GoTable;

void go_table_init(GoTable *table, const ElfFile *file);

bool go_table_find_rule(const GoTable *table, const Arch *arch, uint64_t offset, FrameRule *rule);
/* These return NULL outside Go code, else a string in the file. */
const char *go_table_function(const GoTable *table, uint64_t offset);
const char *go_table_source(const GoTable *table, uint64_t offset, uint32_t *line);
