/* Finds the functions that the library wraps. dlsym would allocate, leave errors for the program's
 * dlerror, overlook libraries opened with RTLD_LOCAL, and be missing from an older libc. */
#pragma once

#include <stdint.h>

typedef struct {
    void *function; /* NULL when there is none */
    uintptr_t module;
} Definition;

/* The first definition in a module that was loaded after this library. */
Definition lookup_next(const char *name);
const char *lookup_own_path(void);
