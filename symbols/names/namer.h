/* Names for code addresses. A namer is used by one thread at a time, which may run beside the
 * thread that opens modules and unwinds. */
#pragma once

#include "symbols/elf/module_set.h"
#include "symbols/names/source_index.h"

typedef struct Namer Namer;

Namer *namer_create(void);
/* Comes before the modules' set is destroyed. */
void namer_destroy(Namer *namer);

/* From symbol tables or the perf map alone, which is far cheaper than debug information. */
const char *namer_function(Namer *namer, CodeAddress address);
/* Fills at least one frame, innermost first: each but the last is inlined into the next. */
unsigned namer_source(Namer *namer, CodeAddress address, SourceFrame frames[INLINE_DEPTH_MAX]);
/* Why debug information that the module has could not be read, as far as namer_source has needed
 * it: a constant clause, such as "a debug section has an impossible size". Else NULL. */
const char *namer_trouble(Namer *namer, Module *module);
/* Frees all that is kept for the module, its strings included. Comes before its files are closed.
 */
void namer_forget(Namer *namer, Module *module);
/* Takes in what was added to perf maps since they were last read. */
void namer_refresh(Namer *namer);
