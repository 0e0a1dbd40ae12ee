/* The loop: a stop comes, its handler runs, the thread goes on. */
#pragma once

#include "tracer/control/session.h"

#include <sys/ptrace.h>

#define SUPERVISOR_PTRACE_OPTIONS                                                                  \
    (PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK |      \
     PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT)

/* After a step was abandoned: sees that its thread is not left stopped. */
void supervisor_recover(Session *session);
/* Ends the recording, and waits for its profile. Meanwhile every thread but `held_tid` is served,
 * since one may be serving the profile's file system. */
void supervisor_finish(Session *session, int held_tid);
/* Handles one stop or one tick. False when nothing is traced any more. */
bool supervisor_step(Session *session);
