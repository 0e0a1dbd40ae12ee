/* Turns the system calls at which threads stop into events.
 *
 * A release is entered at its entry, so that no other thread can be given an address that the model
 * still holds. An acquisition is entered at its exit. */
#pragma once

#include "tracer/control/session.h"

typedef enum { NEED_NOTHING, NEED_RESULT, NEED_RESULT_AND_STACK } CallNeeds;

CallNeeds call_enter(TracedThread *thread);
/* For NEED_RESULT_AND_STACK, with the registers of the entry. The call may be running. */
void call_meanwhile(TracedThread *thread, const Cpu *cpu);
void call_exit(TracedThread *thread, uint64_t result, bool failed);
