/* What a thread needs to finish a call that a wake-up of ours interrupted. */
#pragma once

#include "tracer/arch.h"

/* A wait that we made start again; see signals.c. */
typedef struct {
    bool active;
    uint64_t number, deadline_us;
} Restart;

/* A write that we are finishing; see transfer.h. */
typedef struct {
    Cpu original;
    uint64_t done, part_bytes; /* the second is 0 when there is none */
} Transfer;
