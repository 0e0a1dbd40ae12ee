/* Tells what kind of file system a device holds, from the mount tables. Asking the file system
 * itself could wait for its server. */
#pragma once

#include "tracer/kernel/proc.h"

typedef struct {
    bool shmem;
    bool served;        /* by a process, through FUSE */
    uint8_t huge_shift; /* log2 of its hugetlb page size; else 0 */
} FileSystem;

/* Looks in the table of the process at `dir`, then in ours. False if neither has it. */
bool mounts_find(const ProcDir *dir, uint64_t device, FileSystem *system);
