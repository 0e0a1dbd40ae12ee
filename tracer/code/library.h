/* What all processes share of their code: the modules, the call stacks, and their names. */
#pragma once

#include "tracer/code/naming.h"
#include "tracer/self/workers.h"

typedef struct {
    ModuleSet *modules;
    GHashTable *vdsos;
    CallStacks call_stacks;
    Naming *naming;
    Workers *readers;
    Workers *namer; /* names frames while the program runs, and writes profiles */
    Job *catching_up;
} Library;

void library_init(Library *library, bool skips_libc_lines);
/* Starts on the frames that are new, and on closing stale modules. */
void library_catch_up(Library *library);
/* The same, as a job to wait for. With `close_all`, no file stays open that no process maps. */
Job *library_start_closing(Library *library, bool close_all);
