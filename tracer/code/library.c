#include "tracer/code/library.h"

void library_init(Library *library, bool skips_libc_lines)
{
    *library = (Library){.modules = module_set_create(),
                         .vdsos = g_hash_table_new(hash_wide_key, NULL),
                         .readers = workers_create(false),
                         .namer = workers_create(true)};
    library->naming = naming_create(library->modules, skips_libc_lines);
    call_stacks_init(&library->call_stacks, naming_peek_generated, library->naming);
}

static void close_stale(void *naming)
{
    naming_catch_up(naming, false);
}

static void close_idle(void *naming)
{
    naming_catch_up(naming, true);
}

Job *library_start_closing(Library *library, bool close_all)
{
    naming_take_frames(library->naming, &library->call_stacks);
    return job_start(library->namer, close_all ? close_idle : close_stale, library->naming, NULL);
}

void library_catch_up(Library *library)
{
    if (library->catching_up && job_is_done(library->catching_up))
        g_clear_pointer(&library->catching_up, job_drop);
    if (naming_take_frames(library->naming, &library->call_stacks) && !library->catching_up)
        library->catching_up = library_start_closing(library, false);
}
