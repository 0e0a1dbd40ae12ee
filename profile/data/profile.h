/* A finished profile: what the recorder produces, a file holds and every report reads.
 *
 *   Profile -+- frames, stacks, kinds       tables that all the rest refers to by index
 *            +- history                     of the whole process tree
 *            +- processes -+- threads
 *            |             +- history       of that process alone
 *            +- spans                       phases and scopes
 *
 *   History -+- snapshots -- one tree per metric: shares of (stack, kind, bytes)
 *            +- activity                    calls and bytes per stack, over the whole run
 *
 * Strings belong to the profile (see profile_intern) and are valid UTF-8, but may hold control
 * characters and markup: they come from the traced program, and each output escapes them. */
#pragma once

#include "base/memory.h"

/* Like every table of names here, it is indexed by its enum and ends with NULL. */
extern const char *const metric_names[];

/* One function call. A pseudo-frame has a bracketed `function` and no module. */
typedef struct {
    const char *function; /* demangled; NULL in stripped code, which shows as module+offset */
    const char *file;     /* NULL when unknown */
    const char *module;   /* the ELF file's path; NULL when unknown */
    uint64_t offset;      /* the address as the module's own symbol table counts it */
    uint32_t line;
    bool inlined;     /* into the next frame outward, which has the same offset */
    bool is_absolute; /* `offset` is an address in one run, which is all that Massif records */
} Frame;

/* Pseudo-frames that are a whole stack, for memory that has no call stack. */
#define FRAME_EXEC "[exec]"
#define FRAME_MAIN_STACK "[main stack]"
#define FRAME_BEFORE_ATTACH "[before attach]"
#define FRAME_UNOBSERVED "[unobserved]" /* the kernel counts it, and no call explains it */
#define FRAME_NO_STACK "[no stack]"     /* the call was seen, but its stack could not be read */
#define FRAME_PAUSED "[paused]"
#define FRAME_SMALLER "[smaller stacks]"          /* the tail of a periodic snapshot's tree */
#define FRAME_MASSIF_EXTRA "[allocator overhead]" /* what a Massif file counts beside its tree */
#define FRAME_MASSIF_STACKS "[thread stacks]"
/* Pseudo-frames within a stack. */
#define FRAME_CUT_SHORT "[cut short]"  /* outermost: unwinding failed here */
#define FRAME_JIT "[jit]"              /* generated code that no perf map names */
#define FRAME_UNSAMPLED "[by mapping]" /* outermost, with --touch: no sample covers these pages */

/* A call stack is an index into Profile.stacks. Stack 0 is empty; a caller precedes its callees. */
typedef struct {
    uint32_t caller; /* the stack without its innermost frame */
    uint32_t frame;
} StackNode;

typedef enum {
    KIND_UNKNOWN,
    KIND_BRK,
    KIND_ANONYMOUS,
    KIND_STACK,
    KIND_SHARED,   /* shared anonymous, System V, memfd and tmpfs; named where it has a name */
    KIND_FILE,     /* named by its path: the program, each library, each mapped file */
    KIND_NAMED,    /* PR_SET_VMA_ANON_NAME */
    KIND_RESERVED, /* anonymous and PROT_NONE */
    KIND_FREED,    /* MADV_FREE: freed, but still resident */
    KIND_HUGETLB,
    KIND_KERNEL, /* named: [vdso], [vvar] */
    KIND_BLOCKS, /* the heap metric: malloc's blocks, or a custom allocator's under its name */
    KIND_CLASS_COUNT
} KindClass;
extern const char *const kind_class_names[];

/* An index into Profile.kinds. Kind 0 is {KIND_UNKNOWN, NULL}. */
typedef struct {
    KindClass class;
    const char *name; /* may be NULL */
} Kind;

/* A tree is a GArray of these, in no order, that adds up to its snapshot's total. The same stack
 * and kind may appear more than once. */
typedef struct {
    uint32_t stack, kind;
    uint64_t bytes;
    uint64_t blocks; /* the heap metric only */
} Share;

typedef enum { TIME_MS, TIME_BYTES, TIME_INSTRUCTIONS } TimeUnit;
extern const char *const time_unit_names[];

/* Everything about one moment but who owns the memory. */
typedef struct {
    uint64_t time_us; /* since the start; 0 in a Massif file that counts something else */
    uint64_t time;    /* in Profile.time_unit */
    uint64_t bytes[METRIC_COUNT];
    uint64_t heap_extra_bytes, heap_blocks;
    uint64_t stack_bytes;   /* with --stacks: use by live threads; part of the page metrics */
    uint64_t swap_bytes;    /* not part of resident */
    uint64_t hugetlb_bytes; /* in RAM, yet not part of resident, as in the kernel's figure */
} Totals;

typedef struct {
    Totals totals;
    GArray *trees[METRIC_COUNT]; /* Share; NULL where none was taken. Counted references. */
    const char *label;           /* a mark's; else NULL */
    unsigned peaks;              /* bit N: this is the peak of metric N, and has its tree */
    bool is_exit;                /* the last moment: exit, detach, or a save while running */
} Snapshot;

typedef struct {
    uint64_t acquisitions, acquired_bytes, releases, released_bytes;
} Flow;

static inline void flow_add(Flow *sum, Flow more)
{
    sum->acquisitions += more.acquisitions;
    sum->acquired_bytes += more.acquired_bytes;
    sum->releases += more.releases;
    sum->released_bytes += more.released_bytes;
}

typedef enum { SIZE_SMALL, SIZE_MEDIUM, SIZE_LARGE, SIZE_VERY_LARGE, SIZE_CLASS_COUNT } SizeClass;
/* The largest size in each class but the last: pages have one scale, malloc's blocks another. */
uint64_t size_class_limit(Metric metric, SizeClass class);
SizeClass size_class_of(Metric metric, uint64_t bytes);

/* A release counts against the stack that acquired the memory. */
typedef struct {
    uint32_t stack;
    Flow flow;
    uint64_t acquisitions_by_class[SIZE_CLASS_COUNT];
} StackActivity;

#define SIZE_BUCKET_COUNT 64
typedef struct {
    GArray *stacks;                /* StackActivity; a stack may appear more than once */
    Flow sizes[SIZE_BUCKET_COUNT]; /* bucket N: sizes above 2^(N-1), up to 2^N */
} Activity;

typedef struct {
    GArray *snapshots; /* Snapshot, in time order; the index is its number */
    /* NULL for resident and anon, which change without calls. Memory that was there at exec or
     * attach, or came by fork, was not acquired. */
    Activity *activity[METRIC_COUNT];
} History;

typedef enum { END_RUNNING, END_EXITED, END_SIGNALED, END_DETACHED } EndKind;
typedef struct {
    EndKind kind;
    int value; /* the exit code or the signal */
} Ending;

typedef struct {
    int tid;
    const char *name;
    bool is_main;
    uint32_t count;      /* 1, or how many like threads this stands for, once there are too many */
    uint32_t start;      /* a stack whose outermost frame, once trimmed, is the start function */
    uint32_t created_by; /* a stack; 0 for a main thread */
    uint64_t stack_size, stack_used; /* size 0: unlimited or unknown */
    bool used_is_bound;              /* a reused stack: the thread may have used less */
    const char *unavailable;         /* why stack_used could not be read; else NULL */
    uint64_t altstack_size, altstack_used;
    uint32_t overflow; /* the stack with which it overflowed and died; else 0 */
} Thread;

typedef struct {
    int pid, parent_pid;
    char **command; /* owned; that of its last exec */
    Ending ending;
    uint64_t start_us, end_us;
    uint32_t count; /* 1, or how many runs of this command it stands for, once there are too many */
    uint64_t peak[METRIC_COUNT];
    GArray *threads; /* Thread: all with --stacks, otherwise only one that overflowed */
    /* Kept for the largest processes, and the largest of each command. NULL for the others, and
     * for a profile's only process, whose history is the profile's. */
    History *history;
} Process;

/* All phases, or all scopes, of one name. A scope counts the calls of its own thread. */
typedef struct {
    const char *name;
    bool is_scope;
    uint64_t entries, start_us, duration_us;
    Flow flow[METRIC_COUNT];
    uint64_t peak[METRIC_COUNT]; /* of the whole tree, while it was open */
} Span;

/* What changes a program's figures from one machine to the next. Zero or NULL when unknown. */
typedef struct {
    uint64_t cpus, ram_bytes, page_bytes, stack_limit_bytes;
    const char *thp, *kernel, *architecture;
} Machine;

/* How the run was recorded; reports start from these. */
typedef struct {
    TimeUnit time_unit;
    unsigned depth;
    double threshold_percent;
    char **alloc_fns, **ignore_fns; /* owned; may be NULL */
    bool stacks;
    bool without_children;      /* --trace-children=no */
    bool touch;                 /* resident and anon are charged by first touch */
    uint64_t heap_sample_bytes; /* not 0: the heap metric is an estimate */
} Settings;

/* The one reason for a missing figure that is no news to the user. */
#define HEAP_NOT_ASKED_FOR "the run was recorded without --heap"

typedef struct {
    bool from_massif; /* then only one metric is present, with no kinds, activity or ending */
    char **command;   /* owned */
    const char *description; /* the options as typed; may be NULL */
    Settings settings;
    Machine machine;
    Ending ending; /* of the main process */
    uint64_t duration_us;
    bool concurrent; /* different programs ran at the same time */

    const char *unavailable[METRIC_COUNT]; /* why a metric has no figure; NULL when it has one */
    const char *heap_partial;              /* why some blocks went unseen; else NULL */
    uint64_t ignored_bytes[METRIC_COUNT];  /* the most that --ignore-fn left out at one time */
    uint64_t touch_samples, touch_samples_lost;
    GPtrArray *notes; /* const char *: one line each, shown by the summary and by reports */

    GArray *frames, *stacks, *kinds; /* Frame, StackNode, Kind */
    History *history;
    GPtrArray *processes; /* Process *, the main one first */
    GArray *spans;        /* Span, in order of first entry */
    GStringChunk *strings;
} Profile;

Profile *profile_create(void);
void profile_destroy(Profile *profile);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Profile, profile_destroy)

/* A copy that lives as long as the profile, made valid UTF-8. Equal texts give equal pointers.
 * NULL gives NULL. */
const char *profile_intern(Profile *profile, const char *text);
/* Adds a note, unless it has that one. */
void profile_add_note(Profile *profile, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* Appends an empty process, which the profile owns. */
Process *profile_add_process(Profile *profile);

static inline const Frame *profile_frame(const Profile *profile, uint32_t frame)
{
    return &g_array_index(profile->frames, Frame, frame);
}

static inline StackNode profile_stack(const Profile *profile, uint32_t stack)
{
    return g_array_index(profile->stacks, StackNode, stack);
}

History *history_create(void);
void history_destroy(History *history);
/* NULL when the history has no such snapshot. */
const Snapshot *history_peak(const History *history, Metric metric);
const Snapshot *history_exit(const History *history);

GArray *tree_create(void);
uint64_t tree_bytes(const GArray *tree);
Activity *activity_create(void);
GArray *snapshots_create(void);
void snapshot_deinit(Snapshot *snapshot);

/* The last part of the command's first word. */
const char *process_name(const Process *process);
Process *process_create(void);
void process_destroy(Process *process);
