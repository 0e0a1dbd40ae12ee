/* The supervisor's state.
 *
 *   Session -+- Task     a thread, by tid
 *            +- Tracee   a process: its tasks, its record and its ledger
 *            +- Image    an address space: a Space, and the means to read and unwind it
 *
 * A vfork child uses its parent's image until it execs. An image's memory is booked to one tracee,
 * its owner. */
#pragma once

#include "profile/recorder.h"
#include "tracer/arch.h"
#include "tracer/file_jobs.h"
#include "tracer/restart.h"
#include "tracer/scribe.h"
#include "tracer/stop.h"

typedef struct Session Session;
typedef struct Tracee Tracee;
typedef struct StackWatch StackWatch;
typedef struct Heap Heap;
typedef struct ImageHeap ImageHeap;
typedef struct Touch Touch;
typedef struct ErrorStream ErrorStream;

/* The body may unlink the current item. */
// NOLINTBEGIN(bugprone-macro-parentheses): it declares its first argument
#define queue_for_each(item, type, queue)                                                          \
    for (GList *item##_link = (queue)->head, *item##_next; item##_link; item##_link = item##_next) \
        for (type *item = (item##_next = item##_link->next, item##_link->data); item; (item) = NULL)
// NOLINTEND(bugprone-macro-parentheses)

/* The address spaces that descend from one by fork, and so may share anonymous pages. */
typedef struct {
    unsigned members;
} Family;

/* Arrays are by measured metric. */
typedef struct {
    Counters counters;
    uint64_t faults;
    uint64_t estimate[METRIC_COUNT];
    uint64_t ignored[METRIC_COUNT];
    uint64_t own[METRIC_COUNT]; /* its part of the tree's estimate, which would go with it */
    Scan *scan;
    bool scan_is_current;
    uint64_t earlier_high_bytes; /* VmHWM from before we attached */
    /* For a relative whose pages cannot be seen: the anonymous bytes that it has to itself, and
     * those that it will have again when its children are gone. */
    uint64_t unshared_bytes, lent_bytes;
    unsigned borrowers;
    int lender_pid;
} Residency;

/* Resident pages that calls have taken away. */
typedef struct {
    uint64_t anon_bytes, object_bytes;
    uint64_t unknown_bytes; /* of ranges that were not looked at */
} Released;

/* The last census, and what has happened since; see drift.h. */
typedef struct {
    uint64_t bytes[METRIC_COUNT], raw[METRIC_COUNT]; /* the census, and the counters then */
    int64_t shmem_error_bytes; /* what the counter of shared memory lacked then */
    uint64_t faults;
    Released released;
} Drift;

typedef struct {
    Session *session;
    Tracee *owner;
    GList link;   /* in Session.images */
    GQueue users; /* Tracee */
    GQueue busy;  /* Task: their last call may still be changing the mappings */
    Space *space;
    ProcFiles files;
    Unwinder *unwinder;
    GQueue file_requests; /* see code_files.c */
    Family *family;
    Residency residency;
    Drift drift;
    GArray *releases;               /* see overlap.h */
    uint64_t mapped_high_bytes;     /* the part of VmPeak that is accounted for */
    int64_t residual[METRIC_COUNT]; /* the kernel's total less ours, after reconciling */
    Range heap;                     /* from the first break to the current one */
    ImageHeap *blocks;              /* with --heap, if it has the library */
    Range unmapped;                 /* by the latest munmap */
    bool refills_holes;             /* the latest mmap got those addresses */
    GHashTable *stack_uses;         /* see stack_watch.c */
    unsigned execs_in_flight;       /* /proc may already describe the next image */
    bool is_unmapping;              /* the model has just lost pages that the kernel has not */
    bool measured_at_exit;
    bool blind; /* its maps cannot be read */
} Image;

struct Tracee {
    int pid;
    GList link, image_link; /* in Session.tracees and Image.users */
    GQueue tasks;           /* the live ones */
    Process *record;        /* NULL, like the next two, when it is not accounted */
    Ledger *ledger;
    Image *image;
    bool has_execed;
    Counters at_fork;
    unsigned paused;
};

/* A system call between its entry and its exit. */
typedef struct {
    CallId id;
    unsigned word_bytes;
    uint64_t arguments[6];
    uint64_t entry_stop; /* by Session.stops */
    Range range;         /* the addresses that it names */
    uint32_t stack;
    Mapping mapping; /* mmap's, but for the address */
    Remap remap;
} Call;

typedef struct {
    int tid;
    Tracee *tracee; /* NULL once it is exiting, and while its parent has yet to announce it */
    GList link, busy_link;
    Call call;
    bool awaits_exit; /* of `call` */
    bool is_held;     /* stopped until its parent announces it */
    bool held_in_group_stop;
    bool at_call_entry, stops_at_next_call;
    bool is_seized; /* by attaching, and yet to stop */
    uint64_t held_since_us;
    GList files_link; /* in Session.awaiting_files */
    int resume_signal;
    uint64_t untraced_flags; /* to put back in the register from which we took CLONE_UNTRACED */
    Restart restart;
    Transfer transfer;
    bool left_others; /* it led a process that went on without it */
    Scopes scopes;
    StackWatch *watch;
    uint32_t overflow;
} Task;

/* Optional work may take a share of the elapsed time. */
typedef struct {
    unsigned per_mille;
    uint64_t spent_us;
} Budget;

typedef enum {
    MODE_FILTERED,   /* the filter stops the calls that matter */
    MODE_EVERY_CALL, /* there is no filter */
    MODE_POLLING,    /* nor any stop at calls: the timer reads the kernel's maps */
} Mode;

typedef struct {
    int64_t shared[METRIC_COUNT]; /* the estimate is this plus every image's `own` */
    uint64_t own[METRIC_COUNT], summed[METRIC_COUNT];
    uint64_t doubt[METRIC_COUNT]; /* how much of the estimate may be counted twice, or be gone */
    const Image *largest[METRIC_COUNT]; /* as far as is known; may be NULL */
    uint64_t drift_bytes;               /* of all the images' counters */
    uint64_t unchecked_drop_bytes;
    uint64_t refreshed_us;  /* when all the images' counters were last read */
    uint64_t census_cpu_us; /* what the last census took */
    unsigned related_images;
    bool is_current; /* nothing has changed since the last census */
} TreeResidency;

struct Session {
    const TraceOptions *options;
    Mode mode;
    bool attached, detaching;
    bool started, ended; /* recording, which ends with the main process */
    int64_t start_us;
    int instructions_fd, mark_fd, launch_fd;
    uint64_t page_bytes, huge_page_bytes;
    uint64_t counter_error_bytes; /* 0 where the kernel's resident totals are exact */

    GHashTable *tasks;
    GQueue tracees, images;
    Tracee *main;
    unsigned held_count, execed_count;
    Task *forecaster; /* its call awaits no exit stop; see forecast.h */
    bool has_maps_query;
    Waiter waiter;
    Procfs procfs;

    Recorder *recorder;
    CallStacks stacks;
    GByteArray *ignored_frames; /* by raw frame, as far as they have been looked at */
    uint32_t judged_stacks;     /* for --ignore-fn */
    ModuleSet *modules;
    FileJobs *file_jobs;
    GQueue awaiting_files; /* Task: stopped until code_files_ready */
    bool maps_served_files;
    GHashTable *file_systems, *vdsos;
    uint64_t shared_objects;
    Naming *naming;
    Scribe *scribe;
    Heap *heap; /* NULL without --heap */
    GHashTable *warnings;
    ErrorStream *error_stream;
    Touch *touch; /* NULL without --touch */

    TreeResidency residency;
    Budget stop_budget;  /* while a thread waits for us */
    Budget timer_budget; /* while the program runs */
    Budget *budget;      /* whichever applies now */
    uint64_t next_tick_us, next_save_us, next_limits_us;
    uint64_t stops;
    bool changed_since_save;
};

bool session_init(Session *session, const TraceOptions *options, int pid, char **command,
                  GError **error);
/* Starts the clocks. */
void session_start(Session *session);
void session_read_clocks(Session *session);
/* Hands the profile so far to the scribe. */
void session_save(Session *session, SaveCallback *done, void *data);
/* Saves the last profile, and waits for that. The session itself lasts as long as our process. */
void session_end(Session *session, Ending ending);

/* Says it once. */
void session_warn(Session *session, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* Takes over `reason`. */
void session_lose_metric(Session *session, Metric metric, char *reason);

static inline uint64_t session_now_us(const Session *session)
{
    return session->recorder->books.time_us;
}

static inline uint32_t session_pseudo_stack(Session *session, const char *name)
{
    return call_stacks_pseudo(&session->stacks, name);
}

/* Numbers a stack, and has the books ignore it if --ignore-fn says so. */
uint32_t session_intern_stack(Session *session, const Backtrace *backtrace);
/* The latter half of that, for stacks that were numbered some other way. */
void session_judge_new_stacks(Session *session);
/* How many frames to record: some more than the depth, for the allocator's own. */
unsigned session_frame_limit(const Session *session);

bool session_can_afford(const Session *session);
/* `since_us` is from g_get_monotonic_time. */
void session_spend(Session *session, int64_t since_us);

static inline Image *task_image(const Task *task)
{
    return task->tracee ? task->tracee->image : NULL;
}

static inline uint64_t session_page_up(const Session *session, uint64_t bytes)
{
    return (bytes + session->page_bytes - 1) & -session->page_bytes;
}
