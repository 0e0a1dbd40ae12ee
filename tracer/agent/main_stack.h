/* The main stack grows with no call, and the model learns of that before a release that stops. For
 * the agent's releases, which are long over, VmPeak tells whether the growth had come by then. */
#pragma once

#include "tracer/agent/instance.h"

/* Before records of calls are applied. */
void main_stack_look(Agent *agent);
/* Before each call: enters the growth if this moment, with it, was the kernel's peak. */
void main_stack_check_peak(Agent *agent);
