/* Waits for the traced threads, and says why one has stopped. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef enum {
    STOP_NOTHING,  /* a signal of ours ended the wait */
    STOP_ALL_GONE, /* nothing is traced any more */
    STOP_DEATH,    /* its parent learns of it only after stop_consume */
    STOP_CALL,     /* at the filter, or at a call's entry or exit */
    STOP_CLONE,    /* it has made a thread or a process */
    STOP_EXEC,
    STOP_EXIT,  /* its last stop, with its memory still there; it may be skipped */
    STOP_GROUP, /* job control has stopped it */
    STOP_TRAP,  /* a new thread's first stop, our interrupt, or the end of a group stop */
    STOP_SIGNAL,
} StopKind;

typedef struct {
    StopKind kind;
    int tid;
    int signal; /* STOP_SIGNAL */
    int status; /* STOP_DEATH */
} Stop;

typedef struct {
    GHashTable *tasks; /* keyed by tid; not owned */
    GArray *sweep;     /* tids yet to be asked in turn, so that none starves */
    unsigned since_sweep;
    Stop last;
    bool can_poll;
    unsigned polls_to_skip, skip_after_miss;
} Waiter;

void waiter_init(Waiter *waiter, GHashTable *tasks, bool can_poll);
/* Only peeks: the same stop comes again until the thread is resumed or the stop consumed. */
Stop waiter_next(Waiter *waiter);

void stop_consume(const Stop *stop);
/* Waits for the next stop of a thread that will not be long. */
Stop stop_await(int tid);
/* The stop that this thread is at, or with 0 any thread, without waiting. */
Stop stop_of(int tid);
/* Whether we trace this thread and have not yet consumed its death. */
bool thread_is_traced(int tid);
/* The new thread's id at STOP_CLONE, the former id at STOP_EXEC, the status at STOP_EXIT. */
bool stop_read_message(int tid, unsigned long *message);
/* A word of a stopped thread's memory; 0 when it cannot be read. */
uint64_t stop_peek(int tid, uint64_t address);
