/* The few places in the program's own code that hold the most, each told in one line. */
#pragma once

#include "profile/query/selection.h"

typedef struct {
    uint64_t bytes;
    char *text; /* safe: "load (db.cc:12) via push_back < start < main" */
} Place;

/* At most `count` Places of about `width` columns, largest first, then one for all the others. */
GArray *places_find(const Selection *selection, unsigned count, unsigned width);
