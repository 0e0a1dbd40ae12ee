/* Profiles written by hand. */
#pragma once

#include "profile/data/profile.h"
#include "tests/support/run.h"

/* A run of "app" that exited 0, with the same tree for every page metric at its peak and at exit.
 * Each line of `stacks` is "outermost;...;innermost SIZE". A frame is a function, "+function" if
 * it was inlined, or "/module" if it has no name. */
Profile *sketch(const char *stacks);
/* Adds a mark before the exit. */
void sketch_mark(Profile *profile, const char *label, const char *stacks);
/* Adds a child that exited 0. The profile's own figures stay as they are. */
Process *sketch_child(Profile *profile, const char *name, const char *stacks);
/* Makes the heap metric available, with the figures of the others. */
void sketch_heap(Profile *profile);

/* Saves it in the scratch folder, frees it and returns `name`. */
const char *saved(const char *name, Profile *profile);
/* A folder with a run for each size, which are separated by spaces. */
const char *saved_runs(const char *folder, const char *sizes);

/* Asserts the exit code, and returns stdout. */
const char *verdict_of(Result result, int code);
/* Asserts exit code 2, and one line on stderr that contains `reason`. */
void assert_undecided(Result result, const char *reason);
