/* The report as one web page that needs nothing but a browser. */
#pragma once

#include "profile/query/selection.h"

#include <stdio.h>

/* The page holds the whole profile, with its stacks trimmed, and opens at the selection.
 * Returns false if `out` failed. */
bool html_write(FILE *out, const Selection *selection);
