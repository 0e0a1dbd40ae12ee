/* Finishes a call that a needless wake-up has cut short.
 *
 * Untraced, the thread would not have woken, and a program may well rely on such a call being
 * whole. So the thread makes further calls for the rest, and then gets its registers back, with the
 * total as the result. Where it may outlive us, our death half-way would corrupt that result; there
 * a call is only made again whole, if it can be. */
#pragma once

#include "tracer/wakeups/restart.h"

/* At a stop just after the Interruptible call in `cpu` has returned `done`. */
void partial_io_go_on(Wakeup *thread, const Cpu *cpu, uint64_t done);
/* Lets the call return what it has done so far, if a part is about to start. */
void partial_io_give_back(Wakeup *thread);
/* At every stop in a call. `result` holds at its exit. */
void partial_io_follow_call(Wakeup *thread, bool at_exit, int64_t result);
