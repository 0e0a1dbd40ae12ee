/* Keeps the model of `mapped` and `committed` equal to the kernel's figures.
 *
 * No stop announces stack growth, a commit that the filter lets pass, or the failure of a release.
 * The kernel's totals show that something is missing, and its maps show what. */
#pragma once

#include "tracer/model/address_space.h"

/* Fills an empty space from the kernel's maps. */
void reconcile_load(AddressSpace *space, const char *pseudo_frame);
/* Mends a difference from `counters`. Unless `thorough`, only one that could change a peak. */
void reconcile_if_off(AddressSpace *space, Counters counters, bool thorough);
/* Reads the maps whatever the totals say; `stack` owns what is new. */
void reconcile(AddressSpace *space, uint32_t stack);
/* After a commit of `range`: the unseen commits next to it were most likely made by `stack` too. */
void reconcile_commits_beside(AddressSpace *space, Range range, uint32_t stack);
/* The kernel's mapping that starts at `address`; empty if there is none. */
Mapping reconcile_find(AddressSpace *space, uint64_t address);
