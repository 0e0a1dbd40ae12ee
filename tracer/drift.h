/* Keeps the resident totals right on kernels whose own are approximate.
 *
 * Before Linux 6.16 each CPU, or each thread, holds back a batch of pages from every resident
 * counter: 32 MiB in all at 64 CPUs. There a process's figure is its last census, plus a page for
 * each fault since, less the pages that it was seen to release. */
#pragma once

#include "tracer/session.h"

/* Finds out from the run's first image whether the counters are approximate. */
void drift_probe(Image *image);
void drift_fork(const Image *parent, Image *child);
/* How far off one of the kernel's resident counters can be. */
uint64_t drift_kernel_error(const Session *session);

/* Replaces the kernel's resident figures with better ones, where that is needed. */
void drift_correct(Image *image, Counters *counters);
/* Starts again from a census. Returns false if the kernel's figures are used as they are. */
bool drift_reset(Image *image, const Census *census);

/* How much of a range is resident; nothing when the kernel's figures are used as they are. */
Released drift_measure(Image *image, Range range);
/* Whether losing that much could end a peak that the figures do not show. */
bool drift_may_hide_peak(const Image *image, Released leaving);
void drift_note_release(Image *image, Released leaving);
