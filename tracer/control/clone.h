/* New threads and processes. */
#pragma once

#include "tracer/control/session.h"

/* At the entry of clone or clone3. A child that escaped us would keep the filter with no tracer,
 * and every mmap of its would fail; so CLONE_UNTRACED is taken out. */
void clone_keep_traced(TracedThread *thread);
/* Puts back the register that this changed, in the parent or the child. */
void clone_restore_flags(TracedThread *thread);

/* At STOP_CLONE: enters the child. Returns it, or NULL if it is already gone. */
TracedThread *clone_announce(TracedThread *parent);
/* Enters a task from what /proc says, when its parent was killed before it could announce it. */
void clone_adopt(TracedThread *thread);
