/* Finds the peaks of `mapped` that lie between the calls of racing threads.
 *
 * The model enters a release early and an acquisition late, so the kernel can hold both mappings at
 * a moment when the model holds neither. Releases are kept for as long as an acquisition may have
 * overlapped them, and VmPeak then tells how much of them was still there. */
#pragma once

#include "tracer/session.h"

void overlap_begin(Image *image);
void overlap_end(Image *image);

/* The task's call is about to take `range` out of the model. */
void overlap_note_release(Task *task, Range range);
/* The task's last call is known to have had its effect. */
void overlap_note_done(Task *task);
/* The task's acquisition has just been entered. */
void overlap_check_peak(Task *task);
