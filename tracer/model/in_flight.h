/* Calls that have begun and may not have had their effect, and the peaks that lie between them.
 *
 * The model enters a release early and an acquisition late, so the kernel can hold both mappings at
 * a moment when the model holds neither. Releases are kept for as long as an acquisition may have
 * overlapped them, and VmPeak then tells how much of them was still there. */
#pragma once

#include "tracer/model/address_space.h"

void in_flight_begin(AddressSpace *space);
void in_flight_end(AddressSpace *space);

void task_set_busy(Task *task, bool busy);
/* Its call is over, or will never be heard of again. */
void task_end_call(Task *task);
/* The task's call is about to take `range` out of the model. */
void in_flight_note_release(Task *task, Range range);
/* The task's acquisition has just been entered. */
void in_flight_check_peak(Task *task);
