/* Processes and their threads. */
#pragma once

#include "tracer/model/model.h"

struct Tracee {
    int pid;
    GList link, space_link; /* in Model.tracees and AddressSpace.users */
    GQueue tasks;           /* the live ones */
    Process *record;        /* NULL, like the next two, when it is not accounted */
    Ledger *ledger;
    AddressSpace *space;
    bool has_execed;
    Counters at_fork;
    unsigned paused;
    unsigned bars;  /* agent/ */
    int lender_pid; /* of the process whose memory it uses, if it is not accounted */
};

/* A thread's last call, as long as it may still be changing the mappings. */
typedef struct {
    GList link;         /* in AddressSpace.busy */
    uint64_t sequence;  /* the model's, at its entry */
    Range range;        /* the addresses that it names */
    uint64_t new_bytes; /* what it maps at an address yet unknown */
    bool awaits_result, is_exec;
    Remap remap;
} CallInFlight;

struct Task {
    int tid;
    Tracee *tracee; /* NULL once it is exiting, and while its parent has yet to announce it */
    GList link;
    CallInFlight call;
    bool left_others;    /* it led a process that went on without it */
    bool is_interrupted; /* by us, and yet to stop for it */
    Scopes scopes;
    struct ThreadStack *watch; /* thread_stacks/ */
    uint32_t overflow;         /* likewise */
};

Task *task_find(const Model *model, int tid);
void task_join(Task *task, Tracee *tracee);
ProcDir task_dir(const Model *model, const Task *task);
/* It is accounted unless it is a child under --trace-children=no. `parent` may be NULL. */
Tracee *tracee_create(Model *model, int pid, const Tracee *parent);
Tracee *tracee_find(const Model *model, int pid);

static inline AddressSpace *task_space(const Task *task)
{
    return task->tracee ? task->tracee->space : NULL;
}
