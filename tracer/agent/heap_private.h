/* What the heap's files share. */
#pragma once

#include "profile/record/blocks.h"
#include "tracer/agent/heap_preload.h"

typedef struct SpaceHeap {
    AddressSpace *space;
    Blocks *blocks;
    GHashTable *owners; /* by site */
    uint64_t site_seed, code_epoch;
    uint64_t custom_entry; /* 0 until the library has spoken */
} SpaceHeap;

/* The reading end of one ring. */
typedef struct {
    Ring *ring;
    RingBuffer buffer;
    uint64_t tail, head, prefetched;
    SpaceHeap *heap;
    /* A vfork child writes to the ring of its parent's thread, whichever of them attached it. So a
     * reader can outlast its task, and is closed only when both must be gone. */
    Task *task;
    bool thread_has_ended;
    Block resizing;
    GList link; /* in Heap.lanes */
} RingReader;

typedef struct Heap {
    Preload preload;
    GQueue readers;
    RingReader *by_ring[RING_COUNT];
    uint64_t applied; /* events */
    uint64_t seeds;
    uint32_t malloc_kind;
    bool has_figures;
    GPtrArray *absences; /* notes, held back while there are no figures at all */
} Heap;

/* Applies every event that has been published. */
void heap_drain(Model *model);
StepRule heap_rule_at(AddressSpace *space, uint64_t return_address);
/* Where the readable memory that a stack pointer is in ends. */
uint64_t heap_stack_top(AddressSpace *space, uint64_t stack_pointer);
