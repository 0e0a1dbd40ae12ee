/* Ends a recording while the program goes on. */
#pragma once

#include "tracer/control/session.h"

/* Whether the supervisor is about to reach a limit; if so it says that. Cheap at every stop. */
bool early_end_is_forced(Session *session);
/* Saves the last profile. */
void early_end_save(Session *session);
/* Saves what it can after running out of memory, which may have left any work half done. */
void early_end_salvage(Session *session);
/* Only without a filter. Afterwards the tracing thread can end, which detaches every tracee. */
void early_end_prepare_to_detach(Session *session);
