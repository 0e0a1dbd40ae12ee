/* The agent: code of ours inside the program, which records hot mapping calls and malloc's blocks
 * without a stop. inside/protocol.h has its layout. Each of these does nothing under --agent=no. */
#pragma once

#include "tracer/model/calls.h"

void agent_start(Model *model);

/* Before anything at a stop is applied: applies what the agents have recorded so far. */
void agent_drain(Model *model);
/* Applies a few of the records that have been fetched. Returns whether more remain. */
bool agent_catch_up(Model *model);
/* The answer to the agent's own call, or 0. What it brings is applied later. */
uint64_t agent_answer(Model *model, Task *task, const Call *call);
/* With ENTRY_REWOUND the thread will make the call anew, and is to be resumed. With ENTRY_LOST it
 * has come to another stop. `site` is the address after its system call instruction. */
typedef enum { ENTRY_GOES_ON, ENTRY_REWOUND, ENTRY_LOST } EntryOutcome;
EntryOutcome agent_before_call(Task *task, const Call *call, uint64_t site, bool may_patch);

/* Whether the agent knows a stack of this thread. */
bool agent_knows(const Task *task);
/* Whether a thread should stop at its call's exit, for agent_work. */
bool agent_has_work(const Task *task);
/* At a call's exit. Returns whether the thread is still ours to resume. */
bool agent_work(Task *task);
/* Before a thread is resumed: lets its agent go on, with what we now know. */
void agent_update(const Task *task);
/* The same for all, after a tick or a stop. */
void agent_update_all(Model *model);
/* Puts the program's code back. */
void agent_before_detach(Model *model);
