/* Lines for code that a linker kept once for several functions (--icf). The line table has rows
 * for each of them at the same addresses, and does not say whose a row is. */
#pragma once

#include <elfutils/libdw.h>

/* The row for `offset` that lies in the source of `function`; NULL unless it was folded
 * with another of the unit. */
Dwarf_Line *folded_code_row(Dwarf_Die *unit, Dwarf_Die *function, uint64_t offset);
