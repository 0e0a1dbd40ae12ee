/* What memory is measured in, from the kernel to the reports. */
#pragma once

#include "base/range_map.h"

typedef enum {
    METRIC_MAPPED,
    METRIC_COMMITTED,
    METRIC_RESIDENT,
    METRIC_ANON,
    METRIC_HEAP,
    METRIC_COUNT
} Metric;

typedef enum {
    PAGES_PRIVATE, /* anonymous, and in this address space only */
    PAGES_COW,     /* anonymous, and perhaps shared with a relative by fork */
    PAGES_OBJECT,  /* of a file or of shared memory */
} PageType;

/* `bytes` is less than the range where the kernel says how much is resident, but not where. */
typedef struct {
    Range range;
    uint64_t bytes;
    PageType type;
} PageRun;
