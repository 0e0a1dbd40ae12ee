/* How much resident memory the agent may release unseen; inside/release.c has the argument. */
#pragma once

#include "tracer/agent/instance.h"

/* It rises only at a stop that the agent's own look has led to, since the agent counts from there.
 */
void allowance_update(Agent *agent);
