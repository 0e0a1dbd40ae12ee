/* One address space: its mappings, and the means to read and unwind it. */
#pragma once

#include "tracer/code/process_code.h"
#include "tracer/model/tracee.h"

/* The address spaces that descend from one by fork, and so may share anonymous pages. */
typedef struct {
    unsigned members;
} Family;

typedef enum {
    SPACE_LIVE,
    SPACE_EXECING, /* /proc may already describe the next one */
    SPACE_EXITING, /* it has been measured for the last time */
} SpaceState;

struct AddressSpace {
    Model *model;
    Tracee *owner;
    SpaceState state;
    GList link;   /* in Model.spaces */
    GQueue users; /* Tracee */
    GQueue busy;  /* Task: those with a call in flight */
    MemoryMap *map;
    ProcFiles files;
    ProcessCode code;
    Family *family;
    Range brk; /* from the first break to the current one */
    Scan *scan;
    bool scan_is_current;
    bool maps_unreadable, maps_served_files;
    bool has_unseen_calls;          /* its threads can change its mappings without a stop */
    bool is_unmapping;              /* the model has just lost pages that the kernel has not */
    int64_t residual[METRIC_COUNT]; /* the kernel's total less ours, after reconciling */

    struct Residency *residency; /* estimate.c */
    struct Drift *drift;         /* counters.c */
    struct Races *races;         /* in_flight.c */
    struct Agent *agent;         /* agent/ */
    GHashTable *stack_uses;      /* thread_stacks/ */
};

/* With no mappings, or with those of `parent`, which may be NULL. */
AddressSpace *space_create(Model *model, Tracee *owner, int tid, const AddressSpace *parent);
void space_destroy(AddressSpace *space);
void space_share(AddressSpace *space, Tracee *user);
/* Asks the kernel where the break is. */
void space_find_brk(AddressSpace *space);
/* Neither its last scan nor the tree's last census holds any more. */
void space_note_change(AddressSpace *space);

/* Returns how many bytes it could read from the start. */
size_t space_read(Task *task, uint64_t address, void *buffer, size_t size);
/* At most `limit` bytes, for the caller to free; NULL when unreadable. */
char *space_read_string(Task *task, uint64_t address, size_t limit);

/* Whether it may share anonymous pages by fork. */
static inline bool space_is_related(const AddressSpace *space)
{
    return space->family->members > 1;
}

static inline bool space_has_one_thread(const AddressSpace *space)
{
    return space->users.length == 1 && space->owner->tasks.length == 1;
}
