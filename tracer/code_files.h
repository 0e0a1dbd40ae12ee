/* Gives an address space's unwinder the files of its code, and lets go of those no longer mapped.
 *
 * Files are read by file jobs. Meanwhile the threads of that address space, and only those, stay at
 * their next stop, so no call stack passes through code that we do not know yet. */
#pragma once

#include "tracer/maps.h"
#include "tracer/session.h"

/* `mapping` is executable, and `task` has just made it from that descriptor. */
void code_files_add(Task *task, const Mapping *mapping, int fd);
/* Adds the executable files and the vdso in `range` that the unwinder does not know. */
void code_files_find(Image *image, Range range);
/* The same for all of `entries` (MapsEntry). An exec has broken any lease on them. */
void code_files_find_among(Image *image, const GArray *entries, bool at_exec);
/* Closes every file that no process maps, which would keep its mount busy. */
void code_files_close_idle(Image *image);

/* Whether the threads of `image`, which may be NULL, can go on. With `patient`, it waits briefly.
 */
bool code_files_ready(Image *image, bool patient);
void code_files_forget_image(Image *image);
/* After the last profile: whoever waits for the program may unmount its files at once. */
void code_files_close_all(Session *session);
