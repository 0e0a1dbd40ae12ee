/* What lies behind a mapping: its kind and its object. Nothing here waits on a file system. */
#pragma once

#include "tracer/maps.h"
#include "tracer/session.h"

/* Completes `mapping`, whose `shared` and `prot` are set, for an mmap call that `task` is making.
 */
void backing_of_call(Task *task, Mapping *mapping, uint64_t flags, int fd);
/* A mapping from the kernel's list, owned by `stack`. */
Mapping backing_of_entry(Image *image, const MapsEntry *entry, uint32_t stack);
/* The folder whose descriptors are the task's. */
ProcDir backing_task_dir(const Task *task);
