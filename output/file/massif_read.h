/* Reads the files that Massif and heaptrack write. */
#pragma once

#include "profile/data/profile.h"

#define MASSIF_NESTING_MAX 2000

/* The profile has one metric: mapped for --pages-as-heap=yes, otherwise heap. As in ms_print, its
 * figure is heap + extra + stacks, so here it includes Totals.heap_extra_bytes and stack_bytes.
 * The peak is the largest snapshot, whichever one the file marks.
 *
 * Errors read well after a file's name and a colon. Foreign text is "not a profile". */
Profile *massif_read(const char *text, size_t length, GError **error);
