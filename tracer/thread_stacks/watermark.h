/* The high-water mark of one stack: its top, less the lowest word that was written.
 *
 * Counting resident pages would be wrong under huge pages and mlockall, and for sparse frames. On
 * fresh memory the mark is the lowest word that is not zero. On memory that was used before, it is
 * the lowest that has changed. */
#pragma once

#include "tracer/kernel/proc.h"

typedef struct {
    Range range;
    uint64_t low;       /* the mark so far */
    uint64_t dirty_low; /* from here up, it held old data at the start */
    GArray *dirty;      /* a hash of each chunk of that data; NULL when there was none */
} Watermark;

/* [in_use, range.end) already counts as used. Nothing may be running on the stack yet. */
void watermark_init(Watermark *mark, ProcFiles *files, Range range, uint64_t in_use);
/* For a stack that is already running: all that is not zero counts. */
void watermark_init_running(Watermark *mark, Range range);
void watermark_deinit(Watermark *mark);
/* False when the memory cannot be read. */
bool watermark_measure(Watermark *mark, ProcFiles *files);

static inline uint64_t watermark_used_bytes(const Watermark *mark)
{
    return mark->range.end - mark->low;
}
