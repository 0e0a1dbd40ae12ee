/* Decides what to patch: system call sites that have proved hot, and allocation functions. */
#pragma once

#include "tracer/agent/place.h"

void hooks_init(Agent *agent, const Agent *parent);
void hooks_deinit(Agent *agent);

/* A thread has stopped for call `number`, whose instruction ends at `site`. `weight` is how many
 * calls the stop stands for. */
void hooks_count_stop(Agent *agent, uint64_t site, unsigned number, unsigned weight);
bool hooks_are_due(const Agent *agent);
void hooks_place(Placing *placing);
/* The code in `range` is going. */
void hooks_forget_code(Agent *agent, Range range);
