/* Which stack first touched each page: the upkeep of MemoryMap.touched.
 *
 * A label says nothing of residency. It may cover pages that are not there, and those cost nothing:
 * the bytes come from a scan. */
#pragma once

#include "profile/record/memory_map.h"

/* Past this many in one space, neighbours are merged so that each stack keeps its share. */
#define LABELS_MAX 65536

/* `stack` faulted on each page of `range`. `may_copy`: a relative by fork is alive. If none is, a
 * fault on a page from before a fork only makes it writable again, and it keeps its label. */
void labels_add(MemoryMap *map, Range range, uint32_t stack, bool may_copy);
/* Labels just `range`, whatever it had. */
void labels_put(MemoryMap *map, Range range, uint32_t stack);
/* To be called just before the space is forked. */
void labels_note_fork(MemoryMap *map);
/* Replaces each label's stack with what `rename` gives for it. */
void labels_rename(MemoryMap *map, uint32_t (*rename)(void *context, uint32_t stack),
                   void *context);
