/* Memory over time, drawn with block characters. */
#pragma once

#include "output/common/text.h"
#include "profile/query/selection.h"

/* One line, `width` columns wide; the caller frees it. */
char *timeline_spark(const History *history, Metric metric, unsigned width);

/* A graph of the selected metric with its peak and marks, then a line for each other figure. */
void timeline_write(FILE *out, const Terminal *terminal, const Selection *selection);
