/* Files, lines and inlined calls from a module's DWARF. A unit is parsed when an address first
 * falls in it. */
#pragma once

#include "symbols/elf/module.h"

/* Strings live until their module is forgotten or the namer is destroyed. */
typedef struct {
    const char *function; /* demangled; NULL when no symbol covers the address */
    const char *file;     /* NULL when unknown */
    uint32_t line;
} SourceFrame;

#define INLINE_DEPTH_MAX 32

typedef struct SourceIndex SourceIndex;

/* Its results are kept in `strings`. */
SourceIndex *source_index_create(const Module *module, GStringChunk *strings);
void source_index_destroy(SourceIndex *index);
/* As namer_trouble. */
const char *source_index_trouble(const SourceIndex *index);
/* As namer_source, but returns 0 for an address that no unit covers. The outermost frame is named
 * `function`, unless that is NULL or the lines are those of one of its `other_names`. */
unsigned source_index_find(SourceIndex *index, uint64_t offset, const char *function,
                           const GPtrArray *other_names, SourceFrame frames[INLINE_DEPTH_MAX]);
