/* Whose code a frame is, as far as its name and module tell. */
#pragma once

#include "profile/data/profile.h"

/* Stands for a run of an interpreter's frames. */
#define FRAME_INTERPRETER "[interpreter]"

typedef enum {
    ORIGIN_PROGRAM,
    ORIGIN_SCRIPT,      /* generated code that a perf map names */
    ORIGIN_INTERPRETER, /* an evaluation loop, its call machinery, nameless generated code */
    ORIGIN_LIBRARY,     /* a language's standard library, or a well-known wrapper of malloc */
    ORIGIN_LOADER,
    ORIGIN_PSEUDO,
} Origin;

Origin frame_origin(const Frame *frame);
