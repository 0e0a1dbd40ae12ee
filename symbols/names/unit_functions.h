/* The functions that a DWARF compilation unit describes. */
#pragma once

#include <elfutils/libdw.h>
#include <stdbool.h>

typedef void VisitFunction(Dwarf_Die *function, void *context);

void unit_visit_functions(Dwarf_Die *unit, VisitFunction *visit, void *context);

/* Linkers leave the functions that they discard in the DWARF, at address 0 or 1. */
static inline bool was_discarded(Dwarf_Addr start)
{
    return start <= 1;
}
