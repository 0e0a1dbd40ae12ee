/* The kernel's totals for an address space, kept right on kernels whose own are approximate.
 *
 * Before Linux 6.16 each CPU, or each thread, holds back a batch of pages from every resident
 * counter: 32 MiB in all at 64 CPUs. There a process's figure is its last census, plus a page for
 * each fault since, less the pages that it was seen to release. */
#pragma once

#include "tracer/model/estimate.h"

/* Resident pages that calls have taken away. */
typedef struct {
    uint64_t anon_bytes, object_bytes;
    uint64_t unknown_bytes; /* of ranges that were not looked at */
} Released;

void counters_begin(AddressSpace *space);
/* Not valid during an exec, nor once it is exiting. */
Counters counters_read(AddressSpace *space);

void drift_fork(const AddressSpace *parent, AddressSpace *child);
/* How far off one of the kernel's resident counters can be. */
uint64_t drift_kernel_error(const Model *model);

/* Starts again from a census. Returns false if the kernel's figures are used as they are. */
bool drift_reset(AddressSpace *space, const Census *census);

/* How much of a range is resident; nothing when the kernel's figures are used as they are. */
Released drift_measure(AddressSpace *space, Range range);
/* Whether losing that much could end a peak that the figures do not show. */
bool drift_may_hide_peak(const AddressSpace *space, Released leaving);
void drift_note_release(AddressSpace *space, Released leaving);
