/* Keeps the agent out of the program's way: of its sandbox, its limits and its own mappings. */
#pragma once

#include "tracer/agent/place.h"

/* If not, nothing more is placed in that address space. */
bool withdraw_allows_placing(Agent *agent, Task *task);
/* The thread is about to make this call. */
void withdraw_before_call(Placing *placing, const Call *call);
/* The program is about to unmap `range`, or to map over it. */
void withdraw_if_in_the_way(Agent *agent, const Task *task, Range range);
