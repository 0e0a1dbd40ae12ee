/* Address spaces: their coming and going, and reading from them. */
#pragma once

#include "tracer/session.h"

/* Gives `owner` the address space that thread `tid` has now, charging all in it to a pseudo-frame
 * (and the main stack to its own, after an exec). */
void image_load(Session *session, Tracee *owner, int tid, const char *pseudo_frame);
void image_fork(Image *parent, Tracee *child);
void image_share(Image *image, Tracee *user);
/* The image goes with its last user. */
void image_leave(Tracee *user);

/* Learns the break from the kernel and the model. */
void image_find_heap(Image *image);

/* Invalid when no thread can tell: the process is gone or in the middle of an exec. */
Counters image_read_counters(Image *image);
size_t image_read(Task *task, uint64_t address, void *buffer, size_t size);
/* At most `limit` bytes, for the caller to free; NULL when unreadable. */
char *image_read_string(Task *task, uint64_t address, size_t limit);
/* The call stack of a thread whose user-space stack stands still. */
uint32_t image_unwind(Task *task, const Cpu *cpu, bool in_call);

/* A task is busy from a call's entry until we know that the call has had its effect. */
void image_set_busy(Task *task, bool busy);
