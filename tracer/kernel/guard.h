/* Finds the pages that MADV_GUARD_INSTALL has made fault. They lie inside a writable mapping, and
 * its maps entry does not show them. Since 2.42, glibc guards a thread's stack in this way. */
#pragma once

#include "tracer/kernel/proc.h"

bool guard_is_at(ProcFiles *files, uint64_t address);
/* `range` without the guard pages that it starts with. */
Range guard_skip(ProcFiles *files, Range range);
/* The part of `range` around `address` that has no guard page. Stacks that only such guards divide
 * are one mapping to the kernel. */
Range guard_free_around(ProcFiles *files, Range range, uint64_t address);
