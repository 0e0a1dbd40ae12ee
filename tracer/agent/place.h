/* Maps the agent and its stubs into a process, patches its code, and takes all that out again. */
#pragma once

#include "tracer/agent/stub.h"
#include "tracer/kernel/remote.h"

/* A thread that is stopped, and that makes system calls for us if any are needed. */
typedef struct {
    Agent *agent;
    Task *task;
    bool at_entry, is_remote;
    Remote remote;
} Placing;

/* Returns whether the thread is still ours to resume. */
bool placing_end(Placing *placing);

/* Finds room for a stub within reach of `near`, placing the agent if need be. */
bool place_begin_stub(Placing *placing, uint64_t near, Stub *stub);
/* Writes the stub, if it is complete, and frees it. Its patch is made by place_patches. */
bool place_end_stub(Agent *agent, Stub *stub, bool is_complete);
/* Makes the patches from index `first` on, with the other threads out of the way. One that a thread
 * is inside is dropped, and then this returns false. */
bool place_patches(Agent *agent, const Task *stopped, unsigned first);
/* Puts the program's own code back. */
void place_remove_patches(Agent *agent, const Task *stopped);
/* Only when no thread can be inside it. */
void place_unmap(Placing *placing);
/* The agent's calls through that gate fail from now on, without reaching the kernel. */
void place_close_gate(Agent *agent, int32_t gate);

/* How much address space it takes. */
uint64_t place_size_bytes(const Model *model);
/* Whether the process has every island, stub and patch that is listed. */
bool place_is_whole(Agent *agent);
