/* What we know of the functions in C libraries, allocators and language runtimes. */
#pragma once

#include "profile/data/profile.h"

typedef enum {
    ROLE_ORDINARY,
    ROLE_ALLOCATES,
    ROLE_MAIN,
    ROLE_CALLS_MAIN, /* start-up code wherever it stands, and so is all that is outside it */
    ROLE_STARTS,     /* start-up code if only start-up code is outside it */
    ROLE_INTERRUPTS, /* calls a signal handler, which has nothing to do with its callers */
} Role;

/* Reads only `function` and `module`. */
Role frame_role(const Frame *frame);

/* Whether a name, or the last part of a module's path, matches one of `globs`. A glob must not
 * start with a wildcard. */
bool name_is_listed(const char *const *globs, const char *name);
bool module_is_listed(const char *const *globs, const char *path);
