/* Other tools' formats. Each function returns false if `out` failed. */
#pragma once

#include "profile/query/selection.h"

#include <stdio.h>

/* One line per stack, as flame graph tools read them: "outermost;...;innermost BYTES". */
bool folded_write(FILE *out, const Selection *selection);
/* For KCachegrind and callgrind_annotate, with an event for each metric. */
bool callgrind_write(FILE *out, const Selection *selection);
/* A gzipped profile.proto, with a sample type for each metric. */
bool pprof_write(FILE *out, const Selection *selection);
/* Every snapshot of the selected history, in the selected metric. For a page metric, stack use
 * moves from the stacks' mappings to mem_stacks_B, so that the total stays the metric's. */
bool massif_write(FILE *out, const Selection *selection);
/* Every metric's total, as github-action-benchmark's customSmallerIsBetter. */
bool benchmark_write_github(FILE *out, const Selection *selection);
/* The same in the Bencher Metric Format. A project takes one version and refuses the other. */
bool benchmark_write_bencher(FILE *out, const Selection *selection);
bool benchmark_write_bencher_v0(FILE *out, const Selection *selection);
