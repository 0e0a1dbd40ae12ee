/* What an interrupted call has left undone, by the form of its work. */
#pragma once

#include "tracer/wakeups/restart.h"

/* Sets the call's goal. False if the call would have returned as it did without a wake-up. */
bool remainder_set_goal(const Wakeup *thread, PartialIo *io);
/* False when the call is complete. */
bool remainder_next_part(int tid, const PartialIo *io, Part *part);
/* The whole call once more. False unless that has the same effect as finishing it. */
bool remainder_start_over(const Wakeup *thread, const PartialIo *io, Part *part);
