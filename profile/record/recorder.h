/* Everything that is known about a run while it goes on. Stacks are just numbers here. */
#pragma once

#include "profile/record/memory_map.h"
#include "profile/record/process_log.h"
#include "profile/record/spans.h"

#define MARKS_MAX 256

typedef struct {
    Accounting accounting;
    Ledger *whole;
    Spans spans;
    ProcessLog log;
    /* The caller fills in what describes the run: command, settings, machine, ending, notes and
     * the like. It also holds the kinds, and every string. */
    Profile *facts;
    GHashTable *kind_ids;
    uint64_t refused_marks;
} Recorder;

/* Takes over `facts`. Of `accounting`, only the options need to be set. */
Recorder *recorder_create(Profile *facts, Accounting accounting);
void recorder_destroy(Recorder *recorder);

uint32_t recorder_kind(Recorder *recorder, KindClass class, const char *name);
/* The label under which to keep a mark, or NULL when there are too many. */
const char *recorder_admit_mark(Recorder *recorder, const char *label);
/* Completes the record of a process that is ending, ready for the process log. */
void recorder_close_process(Recorder *recorder, Process *process, Ledger *ledger);

/* A process that is still being recorded. */
typedef struct {
    const Process *process;
    Ledger *ledger;
    GArray *threads; /* Thread: the live ones */
} LiveProcess;

/* The profile so far. It shares nothing that will change, so another thread may take it. Its
 * stacks are still the caller's numbers: see profile_restack. */
Profile *recorder_draft(Recorder *recorder, const LiveProcess *live, unsigned live_count);
