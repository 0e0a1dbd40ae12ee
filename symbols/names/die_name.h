/* A function's qualified name, from its entry in the debug information. */
#pragma once

#include <elfutils/libdw.h>

/* Damaged entries can nest without end. */
#define DIE_DEPTH_MAX 128

/* The full name of a function or of an inlined call, to be freed; or NULL. */
char *die_function_name(Dwarf_Die *die);
