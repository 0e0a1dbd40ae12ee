/* Page faults, from the kernel's software perf events.
 *
 * Threads and children inherit the events, and all write to two rings on each CPU, so locked memory
 * does not depend on how many there are. A thread of ours empties the rings while the supervisor is
 * busy, and raises SIGIO when much is waiting. */
#pragma once

#include "base/bytes.h"
#include "base/registers.h"

#include <glib.h>

/* How much of its stack comes with every fault. */
#define GLIMPSE_BYTES 256

typedef struct {
    int tid;
    uint64_t address;
    uint64_t page_bytes; /* of the page that is there now; 0 if unknown */
    Registers registers; /* only those that unwinding needs */
    uint64_t stack_pointer;
    Bytes stack;
    bool is_deep; /* an extra sample of some faults, with much more of the stack */
} Fault;

typedef struct FaultSamples FaultSamples;

/* The error names the setting that refuses them. */
FaultSamples *fault_samples_create(GError **error);
void fault_samples_destroy(FaultSamples *events);

/* Samples a thread, and all that it starts from now on. Returns 0 or an errno value. */
int fault_samples_follow(FaultSamples *events, int tid);
/* Always returns false. */
bool fault_samples_explain(int code, GError **error);

/* Visits the faults since the last call, in order of time. */
void fault_samples_drain(FaultSamples *events, void (*visit)(void *context, const Fault *fault),
                         void *context);
/* Ends sampling, after which one more drain makes the count of losses exact. */
void fault_samples_stop(FaultSamples *events);
/* The faults for which a ring had no room. */
uint64_t fault_samples_lost(const FaultSamples *events);
