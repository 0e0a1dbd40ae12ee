/* Undoes what an ignored signal does to a traced thread's system call; see restart.h. */
#pragma once

#include "tracer/session.h"

/* At every signal stop, and at our own interrupt, for which `signal` is 0. */
void signal_undo_interruption(Session *session, Task *task, int signal);
/* At every stop in a call. `number` holds at its entry, `result` at its exit. */
void signal_follow_call(Task *task, bool at_exit, uint64_t number, int64_t result);
