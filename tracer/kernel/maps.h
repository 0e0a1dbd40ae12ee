/* The kernel's list of mappings, from maps or smaps. */
#pragma once

#include "base/range_map.h"

typedef struct {
    Range range;
    uint64_t offset, device, inode;
    const char *name; /* "" for none; points into the parsed text */
    uint8_t prot;
    bool shared;
    /* From smaps only. */
    uint64_t resident_bytes, anon_bytes;
} MapsEntry;

/* Cuts `text` up in place, and returns an array of MapsEntry in address order. Lines that make no
 * sense are left out, and so is [vsyscall], which the kernel's totals leave out too. */
GArray *maps_parse(char *text);
/* The path of an entry that has a file, for the caller to free. */
char *maps_entry_path(const MapsEntry *entry);

/* The one mapping at `address`, without its name, from an open maps file (Linux 6.11). Sets errno
 * to ENOTTY on older kernels. */
bool maps_query(int maps_fd, uint64_t address, MapsEntry *entry);
