/* The gate's operands: a profile or a folder of repeated runs, either with @LABEL. */
#pragma once

#include "profile/compare/runs.h"

/* Fills each set from its name. `base` may be NULL. */
bool gate_load(RunSet *base, RunSet *new, GError **error);
