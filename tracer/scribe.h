/* Names and saves profiles on a thread of its own, so that the program never waits for it. */
#pragma once

#include "tracer/naming.h"
#include "tracer/tracer.h"

typedef struct Scribe Scribe;

/* Told whether the save worked. It runs on the scribe's thread. */
typedef void SaveCallback(void *data, bool saved);

Scribe *scribe_create(const TraceHooks *hooks, Naming *naming);
/* One that does its work at once, on the caller's thread. */
Scribe *scribe_create_unthreaded(const TraceHooks *hooks, Naming *naming);
/* Waits for what it was given. */
void scribe_destroy(Scribe *scribe);

/* Starts on the frames that are new since the last call, and on closing stale modules. */
void scribe_prepare(Scribe *scribe, const CallStacks *stacks);
/* Takes over `draft`. `done` may be NULL. */
void scribe_save(Scribe *scribe, Profile *draft, CallStacks *stacks, SaveCallback *done,
                 void *data);
bool scribe_is_saving(const Scribe *scribe);
