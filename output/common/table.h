/* Tables for a terminal. */
#pragma once

#include "output/common/text.h"

/* Writes `rows`, each a GPtrArray of safe texts, as columns; the first has the titles. Bit N of
 * `left` aligns column N to the left. A row whose last cell is `alarm`, which may be NULL, is red.
 */
void table_write(FILE *out, const Terminal *terminal, const GPtrArray *rows, uint32_t left,
                 const char *alarm);
