/* Sets a recording up, saves it and ends it. */
#pragma once

#include "tracer/control/session.h"

/* Told whether the save worked, on another thread. */
typedef void SaveCallback(void *data, bool saved);

/* `pid` becomes the main process. */
bool recording_prepare(Session *session, const TraceOptions *options, int pid, char **command,
                       GError **error);
/* Starts the clocks. */
void recording_start(Session *session);
/* Starts Session.saving on the profile so far. `done` may be NULL. */
void recording_save(Session *session, SaveCallback *done, void *data);
/* Saves on this thread, with names from `naming`. */
void recording_save_now(Session *session, Naming *naming);
/* Starts the last save. The session itself lasts as long as our process. */
void recording_end(Session *session);
