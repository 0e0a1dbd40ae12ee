/* The functions in a module's symbol tables, by address. */
#pragma once

#include "symbols/elf/module_set.h"

typedef struct SymbolIndex SymbolIndex;

SymbolIndex *symbol_index_create(const Module *module);
void symbol_index_destroy(SymbolIndex *index);
/* The best known name of the symbol that covers `offset`, as it is in the file; or NULL. */
const char *symbol_index_find(const SymbolIndex *index, uint64_t offset);
/* The names of all the symbols of the function that covers `offset`. */
GPtrArray *symbol_index_aliases(const SymbolIndex *index, uint64_t offset);
