/* Catches the peaks of `resident` and `anon`, of each process and of the tree.
 *
 * Resident memory falls only at calls that we stop at, or by reclaim. So before each of those the
 * kernel's counters give an estimate, and a census is taken only if a peak would be lost. */
#pragma once

#include "tracer/model/address_space.h"

/* `parent` is the address space that this one was forked from, and has just been refreshed; or
 * NULL. */
void residency_begin(AddressSpace *space, AddressSpace *parent);

/* Takes a new estimate, and returns the counters behind it. */
Counters residency_refresh(AddressSpace *space);
void residency_refresh_all(Model *model);
/* Whether there are few enough address spaces, or there is time enough, to read them all. */
bool residency_can_visit_all(const Model *model);
/* `range` is about to lose its pages. This also checks the counted metrics, which may fall too. */
void residency_before_release(AddressSpace *space, Range range);
/* The caller is about to truncate a file, which may be any process's shared memory. */
void residency_before_truncation(AddressSpace *caller);
/* Gives a new peak of a counted metric the resident figures of its moment. */
void residency_after_acquisition(AddressSpace *space);
/* The whole address space is about to go. `keep_own`: its process's own peak matters. */
void residency_before_loss(AddressSpace *space, bool keep_own);
/* What the timer does. */
void residency_poll(Model *model);
/* A census of every process and of the tree, now. */
void residency_take_census(Model *model);
/* A census of one process, now. */
void residency_take_own_census(AddressSpace *space);
