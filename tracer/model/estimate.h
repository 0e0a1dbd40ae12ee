/* The resident figures between two censuses, of each process and of the tree, from the kernel's
 * counters. The tree's is its last census plus what each process has gained since; what may be
 * shared is kept count of as doubt. */
#pragma once

#include "tracer/model/address_space.h"

/* Arrays are by measured metric. */
typedef struct Residency {
    Counters counters;
    uint64_t faults;
    uint64_t estimate[METRIC_COUNT];
    uint64_t ignored[METRIC_COUNT];
    uint64_t own[METRIC_COUNT];  /* its part of the tree's estimate, which would go with it */
    uint64_t earlier_high_bytes; /* VmHWM from before we attached */
    /* For a relative whose pages cannot be seen: the anonymous bytes that it has to itself, and
     * those that it will have again when its children are gone. */
    uint64_t unshared_bytes, lent_bytes;
    int64_t early_bytes; /* by which the faults last ran ahead of the counters */
    unsigned borrowers;
    int lender_pid;
} Residency;

typedef struct TreeEstimate {
    int64_t shared[METRIC_COUNT]; /* the estimate is this plus every address space's `own` */
    uint64_t own[METRIC_COUNT], summed[METRIC_COUNT];
    uint64_t doubt[METRIC_COUNT]; /* how much of the estimate may be counted twice, or be gone */
    const AddressSpace *largest[METRIC_COUNT]; /* as far as is known; may be NULL */
    uint64_t drift_bytes;                      /* of all the address spaces' counters */
    uint64_t unchecked_drop_bytes;
    uint64_t refreshed_us;  /* when all the address spaces' counters were last read */
    uint64_t census_cpu_us; /* what the last census took */
    unsigned related_spaces;
} TreeEstimate;

void estimate_begin(AddressSpace *space);
/* `space` joins the family of `parent`, whose counters have just been entered. */
void estimate_fork(AddressSpace *space, AddressSpace *parent);
void estimate_end(AddressSpace *space);

void estimate_enter_counters(AddressSpace *space, Counters counters);
/* `range` is about to lose its pages of files and shared memory. */
void estimate_object_loss(AddressSpace *space, Range range);
/* These set Residency.estimate and Residency.own, and keep the tree's sums in step. */
void estimate_set(AddressSpace *space, Metric metric, uint64_t bytes);
void estimate_set_own(AddressSpace *space, Metric metric, uint64_t bytes);
/* Gives the tree's ledger the estimate that follows from all the above. */
void estimate_tree(Model *model);
