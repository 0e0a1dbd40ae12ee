/* The system calls that a needless wake-up can fail or cut short, and a thread's state while one is
 * put right.
 *
 * The kernel drops an ignored signal unless the thread is traced; then it wakes the thread, as our
 * own interrupt does. Most calls start again by themselves. Of those in this table, wakeup.c
 * starts again the ones that failed with EINTR, and partial_io.c finishes the ones that did a part.
 */
#pragma once

#include "tracer/kernel/arch.h"
#include "tracer/kernel/proc.h"
#include "tracer/kernel/wait.h"

typedef enum {
    TIMEOUT_NONE,
    TIMEOUT_UNKNOWN,
    TIMEOUT_MS,
    TIMEOUT_TIMESPEC,
    TIMEOUT_OF_SOCKET,
    TIMEOUT_OF_RING,
} TimeoutForm;

/* What a call's result counts, and so how the rest is asked for. */
typedef enum {
    WORK_NONE,    /* it does all or nothing */
    WORK_BUFFER,  /* bytes of (fd, buffer, size) */
    WORK_VECTOR,  /* bytes of (fd, iovecs, count) */
    WORK_MESSAGE, /* bytes of (fd, msghdr) */
    WORK_BATCH,   /* messages of (fd, mmsghdrs, count) */
    WORK_RANDOM,  /* bytes of (buffer, size) */
    WORK_SENDFILE,
    WORK_SPLICE,
    WORK_FILE_RANGE,
    WORK_EVENTS, /* of (context, least, most, events) */
    WORK_RING,   /* submissions, after which it waits for completions */
    WORK_COUNT
} WorkForm;

typedef struct {
    long number;
    TimeoutForm timeout;
    unsigned timeout_argument; /* for TIMEOUT_MS and TIMEOUT_TIMESPEC */
    int timed_out;             /* its result when the time is up */
    WorkForm work;
    bool sends;
    long plain_number;        /* the call that does the same for one buffer */
    unsigned flags_argument;  /* MSG_* or RWF_*; 0 for none */
    unsigned output_argument; /* of a copy */
} Interruptible;

/* NULL for a call that needs no help. */
const Interruptible *interruptible_find(uint64_t number);

typedef struct {
    uint64_t time_us; /* monotonic */
    int result;       /* the call's, from then on */
} Deadline;

/* A wait that we made start again. */
typedef struct {
    bool active;
    uint64_t number;
    Deadline deadline;
} Restart;

/* A call that does some of what an interrupted one left undone. */
typedef struct {
    long number;
    uint64_t arguments[6];
    uint64_t amount;         /* its result if nothing interrupts it */
    uint64_t length_address; /* of the msg_len that its result adds to, if not to the total */
    bool starts_over;        /* its result replaces the total */
    bool only_waits;         /* its result counts for nothing */
} Part;

/* A call that we are finishing. */
typedef struct {
    const Interruptible *call; /* NULL once the thread has gone on to another */
    Cpu original;
    uint64_t done, goal; /* the total so far, and where the call would have ended */
    bool fills_messages; /* of a batch */
    Deadline deadline;   /* for more to be done */
    Part part;
    bool in_part, may_retry;
    unsigned starts_over;
} PartialIo;

/* A thread, as this folder knows it. */
typedef struct {
    const Procfs *procfs;
    int pid, tid; /* `pid` is 0 when unknown */
    bool may_outlive_us, is_polled;
    Restart restart;
    PartialIo io;
} Wakeup;

static inline ProcDir wakeup_dir(const Wakeup *thread)
{
    return procfs_dir(thread->procfs, thread->pid ?: thread->tid, thread->tid);
}
