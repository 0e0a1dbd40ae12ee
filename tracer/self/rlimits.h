/* The resource limits that the supervisor inherits from the user's shell, and living within them.
 * They belong to the process, and so does this module's state. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Before any thread starts: takes all that the hard limits allow, and fails if that is too little.
 */
bool rlimits_adopt(GError **error);

bool rlimits_bound_cpu(void);
bool rlimits_bound_memory(void);
/* How much they left at the start; UINT64_MAX without a limit. */
uint64_t rlimits_memory_bytes(void);
/* The shell's name for the tighter limit on memory, such as "ulimit -v". */
const char *rlimits_memory_name(void);
/* Whether to do without what is large and optional. */
bool rlimits_memory_is_short(void);
/* The name of a limit that leaves only enough to save the profile, or NULL. */
const char *rlimits_reached(void);

/* Memory that is set aside for the last save, and for a second try at it. */
typedef enum { RESERVE_SAVING, RESERVE_SALVAGE, RESERVE_COUNT } Reserve;
void rlimits_release_reserve(Reserve reserve);
