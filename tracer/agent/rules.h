/* Teaches the agent's walker from the stacks that the supervisor unwinds. */
#pragma once

#include "tracer/agent/instance.h"

/* `task` may be NULL. The config is left to be written. */
void rules_teach(Agent *agent, Task *task, const Backtrace *backtrace);
/* Forgets the stacks that meet `range`, or are those of `task`. */
void rules_forget_stacks(Agent *agent, Range range, const Task *task);
/* Code has gone, and other code may take its addresses. */
void rules_forget_all(Agent *agent);
