/* The names that a JIT compiler writes to /tmp/perf-PID.map, as lines of "START SIZE name". */
#pragma once

#include <stdint.h>

typedef struct PerfMap PerfMap;

/* Reads what is there. The path is borrowed. */
PerfMap *perf_map_create(const char *path, unsigned owner_uid);
void perf_map_destroy(PerfMap *map);
/* Reads the whole lines that were added. */
void perf_map_refresh(PerfMap *map);
/* The name lasts until the next refresh. Where lines overlap, the last one wins. */
const char *perf_map_find(const PerfMap *map, uint64_t address);
