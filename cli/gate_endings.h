/* Refuses runs that may have used less memory only because they did less of their work. */
#pragma once

#include "profile/compare/runs.h"

typedef struct {
    int exit_code;       /* negative: that of the base, else 0 */
    const char *process; /* not NULL: other children may end as they like */
} Expectation;

/* `base` may be NULL. Adds what is odd but acceptable to `notes`, as strings that it owns. */
bool gate_check_endings(const RunSet *base, const RunSet *new, Expectation expected,
                        GPtrArray *notes, GError **error);
