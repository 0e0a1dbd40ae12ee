/* Survives running out of memory, which would otherwise end the supervisor and the program with it.
 *
 * The libraries that we use cannot report that: they abort, exit or crash. Once armed, each of
 * those abandons the work in hand instead, with whatever it has allocated or locked. */
#pragma once

#include <stdbool.h>

/* For the tracing thread. Failures elsewhere abandon its work, unless they have their own. */
void rescue_arm(void);
/* False if the work was abandoned. */
bool rescue_run(void (*work)(void *data), void *data);
/* Likewise, for work that may meet an abandoned lock; it is given up after some seconds. */
bool rescue_run_briefly(void (*work)(void *data), void *data);
/* Likewise, for work that takes no lock, so that its caller can simply go on. */
bool rescue_run_isolated(void (*work)(void *data), void *data);
/* Whether another thread is lost. The tracing thread should then end its work. */
bool rescue_lost_a_thread(void);
