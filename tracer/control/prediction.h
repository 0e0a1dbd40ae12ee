/* Spares an acquisition its exit stop, where the result can be foreseen and checked afterwards.
 *
 * brk and mprotect name their addresses, and a lone thread that keeps mapping what it has just
 * unmapped gets the same ones again. One question to the kernel, at the next stop of any thread or
 * the next tick, tells whether the call has had that effect. */
#pragma once

#include "tracer/control/session.h"

/* At a call's entry. True if the thread need not stop again; it must then be unwound at once. */
bool prediction_make(TracedThread *thread);
/* Enters the foreseen call if it has happened. `stopped` is the thread that has stopped, or NULL.
 */
void prediction_check(Session *session, const TracedThread *stopped);
