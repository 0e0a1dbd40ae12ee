/* What lies behind a mapping: its kind and its object. Nothing here waits on a file system. */
#pragma once

#include "tracer/model/address_space.h"

/* Completes `mapping`, whose `shared` and `prot` are set, for an mmap call. `path` is NULL if there
 * is no file, or it is unknown. `link` is its descriptor's entry in /proc, or NULL. */
void backing_of_file(AddressSpace *space, Mapping *mapping, uint64_t flags, const char *path,
                     const struct stat *status, const char *link);
/* A mapping from the kernel's list, owned by `stack`. */
Mapping backing_of_entry(AddressSpace *space, const MapsEntry *entry, uint32_t stack);
/* After an unmount: a new mount can get the device of an old one. */
void backing_forget_devices(Model *model);
