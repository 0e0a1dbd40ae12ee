/* The supervisor's state: the model, and what it takes to hold the threads and feed it. */
#pragma once

#include "tracer/control/error_stream.h"
#include "tracer/model/calls.h"
#include "tracer/wakeups/restart.h"

typedef struct Session Session;

/* Why a thread is kept at its stop. */
typedef enum { HOLD_NONE, HOLD_FOR_PARENT, HOLD_FOR_FILES } Hold;

typedef struct {
    Task task; /* first, since Model.tasks holds these */
    Session *session;
    Call call;
    bool at_call_entry, stops_at_next_call;
    bool can_make_calls; /* of ours, at this stop */
    bool is_seized;      /* by attaching, and yet to stop */
    Hold hold;
    Stop held_at;
    uint64_t held_since_us;
    GList held_link;
    uint64_t untraced_flags; /* to put back in the register from which we took CLONE_UNTRACED */
    Wakeup wakeup;
} TracedThread;

typedef enum {
    MODE_FILTERED,   /* the filter stops the calls that matter */
    MODE_EVERY_CALL, /* there is no filter */
    MODE_POLLING,    /* nor any stop at calls: the timer reads the kernel's maps */
    MODE_DETACHING,  /* nor anything begun that needs another stop */
} Mode;

/* Recording begins at the first exec, and ends with the main process. Daemons are traced after. */
typedef enum { BEFORE_RECORDING, RECORDING, AFTER_RECORDING } Phase;

struct Session {
    Model model;
    Mode mode;
    Phase phase;
    int64_t start_us;
    int instructions_fd, mark_fd, launch_fd;
    Waiter waiter;
    GQueue held;
    uint64_t stops;
    GHashTable *warnings;
    ErrorStream *error_stream;
    Job *saving; /* the latest save */
    uint64_t next_tick_us, next_save_us, next_limits_us;
};

/* Takes over `facts`. */
void session_init(Session *session, const TraceOptions *options, Profile *facts);
void session_set_mode(Session *session, Mode mode);
void session_read_clocks(Session *session);
/* Says it once. */
void session_warn(Session *session, const char *format, ...) G_GNUC_PRINTF(2, 3);

TracedThread *thread_create(Session *session, int tid);
/* Consumes the stop. */
void thread_hold(TracedThread *thread, Hold hold, const Stop *stop);
void thread_end_hold(TracedThread *thread);

static inline TracedThread *thread_find(const Session *session, int tid)
{
    return (TracedThread *)task_find(&session->model, tid);
}
