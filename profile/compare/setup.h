/* Whether runs were recorded alike, so that a difference in their figures is the program's. In all
 * of these, `base` may be NULL. */
#pragma once

#include "profile/compare/runs.h"

/* Fails if a folder mixes programs, or if runs count or attribute the `gated` quantities (a bit
 * each) in different ways. */
bool setup_check(const RunSet *base, const RunSet *new, unsigned gated, GError **error);

/* How the machines differ, as in "CPUs 2 and 4"; NULL if they do not. The caller frees it. */
char *setup_machine_difference(const RunSet *base, const RunSet *new);

/* Settles what `reading` needs for call stacks and heap figures to be alike on both sides. The
 * caller frees reading->alloc_fns. */
void setup_align(const RunSet *base, const RunSet *new, Reading *reading);
