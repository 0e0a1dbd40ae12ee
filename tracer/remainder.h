/* What an interrupted call has left undone, by the form of its work. */
#pragma once

#include "tracer/session.h"

/* Sets the transfer's goal. False if the call would have returned as it did without a wake-up. */
bool remainder_set_goal(const Session *session, const Task *task, Transfer *transfer);
/* False when the transfer is complete. */
bool remainder_next_part(int tid, const Transfer *transfer, Part *part);
/* The whole call once more. False unless that has the same effect as finishing it. */
bool remainder_start_over(const Session *session, const Task *task, const Transfer *transfer,
                          Part *part);
