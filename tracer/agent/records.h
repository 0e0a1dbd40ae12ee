/* Reads the agent's records and applies them. The program can write anything there, so each is
 * checked, and nothing in it is trusted. */
#pragma once

#include "tracer/agent/instance.h"

void records_init(Agent *agent);
void records_deinit(Agent *agent);

/* Copies what the ring holds, and frees its room. Returns whether a thread was writing to it. */
bool records_fetch(Agent *agent);
/* Adds one record from the thread's own memory. */
void records_fetch_one(Agent *agent, uint64_t address);
/* Applies what was fetched, of all agents, in order of time. Returns false if it stopped at
 * `limit` records. */
bool records_apply(Agents *agents, size_t limit);
/* Gives up on the calls and resizes that its threads are in the middle of. */
void records_abandon_calls(Agent *agent);
