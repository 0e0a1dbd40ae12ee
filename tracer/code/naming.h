/* Gives frames their names, and a draft profile its frames. A module's files are closed only once
 * its frames have been named. Safe to use from several threads. */
#pragma once

#include "profile/data/profile.h"
#include "tracer/code/call_stacks.h"

typedef struct Naming Naming;

/* `skips_libc_lines` is for stacks that end all over libc, as those of page faults do. */
Naming *naming_create(ModuleSet *modules, bool skips_libc_lines);

typedef enum { NAMING_LINES = 1, NAMING_FUNCTIONS, NAMING_STACKS } NamingDetail;
/* Saves memory: does without that detail and finer ones from now on, and notes it. It does so by
 * itself when memory is short. */
void naming_forgo(Naming *naming, NamingDetail detail);

/* These are for the thread that unwinds. The first two never wait. */

/* Takes the frames that are new since the last call. Returns whether there is catching up to do. */
bool naming_take_frames(Naming *naming, const CallStacks *stacks);
/* A GeneratedNamer. */
const char *naming_peek_generated(void *naming, CodeAddress address);
/* Whether the frame's function, or one inlined into it, matches one of the globs. */
bool naming_matches(Naming *naming, const RawFrame *frame, char *const *globs);

/* Names the frames that were taken, then closes all idle modules or the stale ones. */
void naming_catch_up(Naming *naming, bool close_all);
/* Closes all idle modules, named or not. Nothing can be named afterwards. */
void naming_end(Naming *naming);
/* Fills in the profile's frames and stacks, from a copy of the nodes of the CallStacks whose frames
 * were taken. `smaller` is its FRAME_SMALLER. */
void naming_apply(Naming *naming, Profile *draft, const GArray *nodes, uint32_t smaller);
