/* Marks, phases, scopes and pauses. */
#pragma once

#include "tracer/model/address_space.h"

#define LABEL_BYTES_MAX 200

/* A labelled snapshot of the tree and of each process. False when there are too many. */
bool marks_take(Model *model, const char *label);
/* A request of pagetrace.h. */
void marks_carry_out(Task *task, unsigned request, const char *text);
