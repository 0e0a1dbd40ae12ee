/* When an interrupted call should time out.
 *
 * Each start gives a call its whole timeout again. So that a stream of signals cannot keep it
 * waiting for ever, it ends at the first one that comes a whole timeout after the first. */
#pragma once

#include "tracer/wakeups/restart.h"

/* For an Interruptible call that starts now. If its timeout cannot be read, it is to fail with
 * EINTR after some seconds. */
Deadline deadline_of_call(const Wakeup *thread, const Cpu *cpu);
bool deadline_has_passed(Deadline deadline);
