/* What the command line asks of a recording. */
#pragma once

#include "profile/data/profile.h"
#include "tracer/kernel/pages.h"

typedef struct {
    /* Called from time to time and at the end, on any thread; only the last profile has an
     * ending. Returns whether it was saved. */
    bool (*save)(void *context, const Profile *profile);
    /* One line on a way in which tracing changes the program. */
    void (*warn)(void *context, const char *text);
    void *context;
} TraceHooks;

typedef enum { AGENT_YES, AGENT_NO, AGENT_EAGER } AgentUse;

typedef struct {
    Settings settings;
    AgentUse agent;
    const char *description;
    unsigned max_snapshots, detailed_freq;
    double peak_inaccuracy_percent;
    uint64_t save_every_us; /* 0: only at the end */
    uint64_t duration_us;   /* when attached; 0: until interrupted */
    unsigned heap_admin_bytes;
    PagesMethod pages_method;
    bool exact_commits, trace_children, heap;
    bool keep_stopping;  /* when attached, whatever it costs */
    const int *kept_fds; /* those that `save` needs besides stderr; ends with -1 */
    TraceHooks hooks;
} TraceOptions;
