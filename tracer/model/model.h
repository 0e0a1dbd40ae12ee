/* What is known of the traced processes, whichever source told us.
 *
 *   Model -+- Task          a thread, by tid
 *          +- Tracee        a process: its tasks, its record and its ledger
 *          +- AddressSpace  a MemoryMap, and the means to read and unwind it
 *
 * A vfork child uses its parent's address space until it execs. An address space's memory is booked
 * to one tracee, its owner. A pointer to an incomplete struct is private to the module named. */
#pragma once

#include "base/queue.h"
#include "profile/record/census.h"
#include "profile/record/recorder.h"
#include "tracer/code/library.h"
#include "tracer/model/options.h"

typedef struct Model Model;
typedef struct Task Task;
typedef struct Tracee Tracee;
typedef struct AddressSpace AddressSpace;
typedef struct Event Event;

/* How an optional feature hears of what happens. Any of these may be NULL. */
typedef struct {
    void (*drain)(Model *model);         /* to apply what it has queued */
    void (*freeze)(AddressSpace *space); /* to clear has_unseen_calls, until the next stop */
    void (*load)(AddressSpace *space);
    void (*event)(AddressSpace *space, const Event *event); /* before it is applied */
    void (*exec)(Task *task);
    void (*fork)(Task *parent, Task *child);
    void (*hand_over)(AddressSpace *space); /* it has a new owner */
    void (*before_release)(Task *task, Range range);
    void (*releasing)(AddressSpace *space, Range range); /* after any census of those pages */
    void (*before_census)(AddressSpace *space);
    void (*label_pages)(AddressSpace *space, GArray *runs, Fallbacks *fallbacks);
    void (*unwound)(Task *task, const Backtrace *backtrace);
    void (*seen)(Task *task, uint64_t stack_pointer, uint32_t whole_stack);
    void (*before_exit)(Task *task);                                  /* of its process */
    void (*task_end)(Task *task, const Ending *ending, bool stopped); /* NULL `ending`: it execs */
    void (*space_end)(AddressSpace *space);
    void (*end)(Model *model);
} Feature;

#define model_notify(model, hook, ...)                                                             \
    for (const Feature *const *at_ = (model)->features; *at_; at_++)                               \
    (*at_)->hook ? (*at_)->hook(__VA_ARGS__) : (void)0

/* Optional work may take a share of the elapsed time. */
typedef struct {
    unsigned per_mille;
    uint64_t spent_us;
} Budget;

struct Model {
    const TraceOptions *options;
    bool attached;
    bool polling; /* no call is seen */
    uint64_t page_bytes;
    Procfs procfs;
    Recorder *recorder;
    Library library;

    GHashTable *tasks; /* its creator frees them */
    GQueue tracees, spaces;
    Tracee *main; /* recording ends with it */
    unsigned execed_count;
    uint64_t sequence; /* counts what the sources report */
    bool census_is_current, changed_since_save;

    Budget stop_budget;  /* while a thread waits for us */
    Budget timer_budget; /* while the program runs */
    Budget *budget;      /* whichever applies now */

    const Feature *features[4];
    uint64_t counter_error_bytes; /* counters.c */
    struct TreeEstimate *tree;    /* estimate.c */
    struct Backings *backings;    /* backing.c */
    struct Verdicts *verdicts;    /* unwind.c */
    struct Agents *agents;        /* agent/ */
    struct Touch *touch;          /* touch/ */
};

/* Takes over `facts`. */
void model_init(Model *model, const TraceOptions *options, Profile *facts, GHashTable *tasks);
void model_add_feature(Model *model, const Feature *feature);
/* Takes over `reason`. */
void model_lose_metric(Model *model, Metric metric, char *reason);
bool model_can_afford(const Model *model);
/* `since_us` is from g_get_monotonic_time. */
void model_spend(Model *model, int64_t since_us);

static inline uint64_t model_now_us(const Model *model)
{
    return model->recorder->accounting.time_us;
}

static inline uint32_t model_pseudo_stack(Model *model, const char *name)
{
    return call_stacks_pseudo(&model->library.call_stacks, name);
}

static inline uint64_t model_page_up(const Model *model, uint64_t bytes)
{
    return (bytes + model->page_bytes - 1) & -model->page_bytes;
}
