/* Undoes what an ignored signal does to a traced thread's system call; see restart.h. */
#pragma once

#include "tracer/wakeups/restart.h"

/* At every signal stop, and at our own interrupt, for which `signal` is 0. */
void wakeup_undo(Wakeup *thread, int signal);
/* At every stop in a call. `number` holds at its entry, `result` at its exit. */
void wakeup_follow_call(Wakeup *thread, bool at_exit, uint64_t number, int64_t result);
