/* --heap: the supervisor's side of the preloaded library. Each call does nothing without it. */
#pragma once

#include "tracer/model/address_space.h"

bool heap_start(Model *model, GError **error);

/* Gives a new mapping the library's kind, if it is the library's. */
void heap_label_mapping(AddressSpace *space, Mapping *mapping);
/* Answers a request made by the library, or by pagetrace.h for it. Returns whether it was one. */
bool heap_serve(Task *task, uint64_t request, const uint64_t *arguments);

extern const Feature heap_feature;
