/* --touch: labels pages with the stack that faulted them in. Without it, all of these do nothing.
 */
#pragma once

#include "tracer/model/address_space.h"

/* Fails where perf events are refused. */
bool touch_begin(Model *model, GError **error);
/* Samples the main process's threads, and whatever they start. Fails if it can sample none. */
bool touch_follow_main(Model *model, GError **error);
/* For a thread that may have been made before its parent was followed. */
void touch_follow(Model *model, const Task *task);

extern const Feature touch_feature;
