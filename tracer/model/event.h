/* The one way into an address space's mappings. An event is a plain value, and the model cannot
 * tell which source made it. */
#pragma once

#include "tracer/model/address_space.h"

typedef enum {
    EVENT_MAP, /* `mapping`, over `range` */
    EVENT_UNMAP,
    EVENT_PROTECT, /* to `mapping.prot` */
    EVENT_DISCARD, /* the pages go, and the mapping stays */
    EVENT_FREE_LAZILY,
    EVENT_NAME,        /* gives it `mapping.kind` */
    EVENT_BREAK,       /* the break is now `range.end` */
    EVENT_REMAP_BEGIN, /* other threads may be given `range` from now on */
    EVENT_REMAP_END,   /* it is at `range` */
} EventKind;

struct Event {
    EventKind kind;
    Range range;
    uint32_t stack;
    Mapping mapping;
    bool keeps_source; /* of a remap */
    bool is_sample;    /* the commits beside this one may have gone unseen */
};

void event_apply(Task *task, const Event *event);
/* For a source that holds the thread still just before `range` loses its pages: the last chance to
 * see a peak. A range with no end means that it is not known which will go. */
void event_before_release(Task *task, Range range);
