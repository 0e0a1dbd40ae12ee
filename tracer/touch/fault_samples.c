#include "tracer/touch/fault_samples.h"

#include "base/error.h"
#include "base/units.h"
#include "tracer/kernel/arch.h"
#include "tracer/kernel/proc.h"
#include "tracer/self/setup.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define RING_BYTES_MAX (4 * MIB)
#define DEEP_RING_BYTES_MAX MIB
#define RING_BYTES_MIN (32 * KIB)
#define ALL_RINGS_BYTES_MAX (64 * MIB)
#define WAKE_BYTES_MAX (256 * KIB)
#define BACKLOG_SIGNAL_BYTES MIB
#define BACKLOG_BYTES_MAX (64 * MIB)

/* The kernel keeps to this rate by changing the period at each sample, so the period cannot fall in
 * step with a loop of the program's. */
enum { DEEP_SAMPLES_PER_SECOND = 20000, DEEP_BYTES = 8192 };

/* Deep samples have rings of their own: they are large, and losing some does little harm. */
typedef enum { RING_GLIMPSES, RING_DEEP, RINGS_PER_CPU } RingKind;

/* These two count a fault once it is handled. PAGE_FAULTS comes before, when the page has no size
 * yet and a stack that is growing cannot be read. */
static const struct {
    uint64_t config;
    RingKind ring;
} sources[] = {
    {PERF_COUNT_SW_PAGE_FAULTS_MIN, RING_GLIMPSES},
    {PERF_COUNT_SW_PAGE_FAULTS_MAJ, RING_GLIMPSES},
    {PERF_COUNT_SW_PAGE_FAULTS_MIN, RING_DEEP},
};

/* After it come the registers unless `abi` is 0; the room for the stack; unless that is 0, the
 * stack and how much of it is filled; and the page size. */
typedef struct {
    struct perf_event_header header;
    uint32_t pid, tid;
    uint64_t time, address, abi;
    uint64_t rest[];
} Sample;

typedef struct {
    struct perf_event_header header;
    uint64_t id, count;
} Loss;

typedef struct {
    int fd, cpu;
    RingKind kind;
    struct perf_event_mmap_page *control;
    size_t mapped_bytes;
} Ring;

typedef struct {
    int fd;
    RingKind ring;
} Event;

struct FaultSamples {
    GArray *rings;  /* Ring */
    GArray *opened; /* Event */
    unsigned opened_max;
    uint64_t deep_rate;
    bool user_only; /* faults that the kernel takes on the program's behalf are not ours to see */
    uint64_t glimpses, lost;
    bool stopped;

    GThread *copier;
    int quit_fd;
    GMutex lock;                        /* for the rings' tails and `backlog` */
    GByteArray *backlog[RINGS_PER_CPU]; /* whole records */
    GByteArray *batch[RINGS_PER_CPU];   /* the backlog that is being visited */
    GPtrArray *order;                   /* Sample, within `batch` */
};

static int open_event(struct perf_event_attr *attributes, int tid, int cpu)
{
    attributes->type = PERF_TYPE_SOFTWARE;
    attributes->size = sizeof *attributes;
    attributes->exclude_hv = true;
    return (int)syscall(SYS_perf_event_open, attributes, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

static long read_setting(const char *name, long otherwise)
{
    g_autofree char *text = proc_dir_read(&(ProcDir){"/proc/sys/kernel"}, name, NULL);
    return text ? strtol(text, NULL, 10) : otherwise;
}

bool fault_samples_explain(int code, GError **error)
{
    const char *lead = "--touch needs perf events";
    long paranoid = read_setting("perf_event_paranoid", 0);
    g_autofree char *status = proc_dir_read(&(ProcDir){"/proc/self"}, "status", NULL);
    if (code == EMFILE || code == ENFILE)
        return fail(error, "%s, and more descriptors for them; raise 'ulimit -n'", lead);
    if (code == EINVAL)
        return fail(error, "%s as they are since Linux 5.11; record without it here", lead);
    /* Above 2, Debian's and Ubuntu's kernels want CAP_SYS_ADMIN, and CAP_PERFMON does not do. */
    if (code == EACCES && paranoid > 2)
        return fail(
            error,
            "%s, which kernel.perf_event_paranoid=%ld refuses; run as root (in a container, "
            "with --cap-add=SYS_ADMIN), or lower it on the host with "
            "'sysctl kernel.perf_event_paranoid=2'",
            lead, paranoid);
    if (proc_number(status, "Seccomp", 10))
        return fail(error,
                    "%s, but a seccomp profile refuses perf_event_open; in a container, %s, since "
                    "kernel.perf_event_paranoid is %ld",
                    lead,
                    paranoid > 2 ? "run as root with --cap-add=SYS_ADMIN" : "add --cap-add=PERFMON",
                    paranoid);
    return fail(error,
                "%s, but perf_event_open failed (%s); the kernel needs CONFIG_PERF_EVENTS, and "
                "kernel.perf_event_paranoid at 2 or less",
                lead, g_strerror(code));
}

static void close_ring(void *data)
{
    Ring *ring = data;
    if (ring->control != MAP_FAILED)
        munmap(ring->control, ring->mapped_bytes);
    close(ring->fd);
}

static void close_event(void *event)
{
    close(((Event *)event)->fd);
}

typedef enum { RINGS_OPEN, RINGS_TOO_LARGE, RINGS_REFUSED } RingsResult;

/* A ring belongs to an idle event on ourselves, so it outlives any of the program's threads. */
static RingsResult open_rings(FaultSamples *events, int cpus, size_t glimpse_bytes)
{
    size_t deep_bytes = MIN(glimpse_bytes / 2, DEEP_RING_BYTES_MAX);
    g_array_set_size(events->rings, 0);
    for (int i = 0; i < cpus * RINGS_PER_CPU; i++) {
        Ring ring = {.cpu = i / RINGS_PER_CPU, .kind = i % RINGS_PER_CPU};
        size_t bytes =
            MAX(ring.kind == RING_DEEP ? deep_bytes : glimpse_bytes, (size_t)getpagesize());
        struct perf_event_attr idle = {.config = PERF_COUNT_SW_DUMMY,
                                       .exclude_kernel = true,
                                       .watermark = true,
                                       .wakeup_watermark = MIN(bytes / 4, WAKE_BYTES_MAX)};
        ring.fd = open_event(&idle, getpid(), ring.cpu);
        if (ring.fd < 0)
            return RINGS_REFUSED;
        ring.mapped_bytes = bytes + getpagesize();
        ring.control =
            mmap(NULL, ring.mapped_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, ring.fd, 0);
        g_array_append_val(events->rings, ring);
        if (ring.control == MAP_FAILED)
            return RINGS_TOO_LARGE;
    }
    return RINGS_OPEN;
}

static bool open_largest_rings(FaultSamples *events, GError **error)
{
    int cpus = (int)sysconf(_SC_NPROCESSORS_CONF);
    size_t bytes = RING_BYTES_MAX;
    while (bytes * cpus > ALL_RINGS_BYTES_MAX)
        bytes /= 2;
    for (; bytes >= RING_BYTES_MIN; bytes /= 2) {
        RingsResult result = open_rings(events, cpus, bytes);
        if (result != RINGS_TOO_LARGE)
            return result == RINGS_OPEN || fault_samples_explain(errno, error);
    }
    return fail(error, "--touch has no locked memory left for its buffers; raise 'ulimit -l' or "
                       "kernel.perf_event_mlock_kb, or end other profilers");
}

/* Needs the lock. */
static void empty_rings(FaultSamples *events)
{
    for (unsigned i = 0; i < events->rings->len; i++) {
        const Ring *ring = &g_array_index(events->rings, Ring, i);
        struct perf_event_mmap_page *control = ring->control;
        GByteArray *backlog = events->backlog[ring->kind];
        uint64_t head = __atomic_load_n(&control->data_head, __ATOMIC_ACQUIRE);
        uint64_t bytes = head - control->data_tail;
        if (!bytes || backlog->len > BACKLOG_BYTES_MAX)
            continue;
        const uint8_t *data = (const uint8_t *)control + control->data_offset;
        uint64_t start = control->data_tail % control->data_size;
        uint64_t before_wrap = MIN(bytes, control->data_size - start);
        g_byte_array_append(backlog, data + start, before_wrap);
        g_byte_array_append(backlog, data, bytes - before_wrap);
        __atomic_store_n(&control->data_tail, head, __ATOMIC_RELEASE);
    }
}

/* O_ASYNC is no substitute for this thread: it signals at every sample, whatever the watermark. */
static void *copy_until_quit(void *data)
{
    FaultSamples *events = data;
    unsigned count = events->rings->len;
    g_autofree struct pollfd *fds = g_new(struct pollfd, count + 1);
    for (unsigned i = 0; i < count; i++)
        fds[i] = (struct pollfd){g_array_index(events->rings, Ring, i).fd, POLLIN, 0};
    fds[count] = (struct pollfd){events->quit_fd, POLLIN, 0};
    while (TEMP_FAILURE_RETRY(poll(fds, count + 1, -1)) > 0 && !fds[count].revents) {
        g_mutex_lock(&events->lock);
        empty_rings(events);
        size_t waiting = events->backlog[RING_GLIMPSES]->len + events->backlog[RING_DEEP]->len;
        g_mutex_unlock(&events->lock);
        if (waiting >= BACKLOG_SIGNAL_BYTES)
            kill(getpid(), SIGIO);
    }
    return NULL;
}

static bool start_copier(FaultSamples *events, GError **error)
{
    events->quit_fd = eventfd(0, EFD_CLOEXEC);
    if (events->quit_fd < 0)
        return fault_samples_explain(errno, error);
    events->copier = setup_start_thread("pagetrace-touch", copy_until_quit, events);
    return events->copier || fail(error, "--touch cannot start its thread; check 'ulimit -u'");
}

static bool may_sample_kernel(void)
{
    int fd = open_event(&(struct perf_event_attr){.config = PERF_COUNT_SW_DUMMY}, 0, -1);
    return fd >= 0 && close(fd) == 0;
}

FaultSamples *fault_samples_create(GError **error)
{
    FaultSamples *events = g_new0(FaultSamples, 1);
    events->rings = g_array_new(false, false, sizeof(Ring));
    g_array_set_clear_func(events->rings, close_ring);
    events->opened = g_array_new(false, false, sizeof(Event));
    g_array_set_clear_func(events->opened, close_event);
    events->order = g_ptr_array_new();
    for (RingKind kind = 0; kind < RINGS_PER_CPU; kind++) {
        events->backlog[kind] = g_byte_array_new();
        events->batch[kind] = g_byte_array_new();
    }
    g_mutex_init(&events->lock);
    events->quit_fd = -1;
    events->opened_max = MIN(sysconf(_SC_OPEN_MAX) / 4, INT_MAX);
    events->deep_rate =
        MIN(read_setting("perf_event_max_sample_rate", INT_MAX), DEEP_SAMPLES_PER_SECOND);
    events->user_only = !may_sample_kernel();
    if (!open_largest_rings(events, error) || !start_copier(events, error))
        g_clear_pointer(&events, fault_samples_destroy);
    return events;
}

void fault_samples_destroy(FaultSamples *events)
{
    if (events->copier) {
        eventfd_write(events->quit_fd, 1);
        g_thread_join(events->copier);
    }
    if (events->quit_fd >= 0)
        close(events->quit_fd);
    g_array_unref(events->opened);
    g_array_unref(events->rings);
    g_ptr_array_unref(events->order);
    for (RingKind kind = 0; kind < RINGS_PER_CPU; kind++) {
        g_byte_array_unref(events->backlog[kind]);
        g_byte_array_unref(events->batch[kind]);
    }
    g_mutex_clear(&events->lock);
    g_free(events);
}

static int open_source(FaultSamples *events, uint64_t config, const Ring *ring, int tid)
{
    bool deep = ring->kind == RING_DEEP;
    struct perf_event_attr attributes = {
        .config = config,
        .sample_period = deep ? events->deep_rate : 1,
        .freq = deep,
        .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR |
                       PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER | PERF_SAMPLE_DATA_PAGE_SIZE,
        .sample_regs_user = arch_sampled_registers,
        .sample_stack_user = deep ? DEEP_BYTES : GLIMPSE_BYTES,
        .disabled = true,
        .inherit = true,
        .exclude_kernel = events->user_only,
    };
    if (events->opened->len >= events->opened_max)
        return EMFILE;
    Event event = {open_event(&attributes, tid, ring->cpu), ring->kind};
    if (event.fd < 0)
        return errno;
    g_array_append_val(events->opened, event);
    bool running = ioctl(event.fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) == 0 &&
                   ioctl(event.fd, PERF_EVENT_IOC_ENABLE, 0) == 0;
    return running ? 0 : errno;
}

int fault_samples_follow(FaultSamples *events, int tid)
{
    unsigned before = events->opened->len;
    int code = 0;
    for (unsigned i = 0; i < events->rings->len; i++) {
        const Ring *ring = &g_array_index(events->rings, Ring, i);
        for (size_t j = 0; !code && j < G_N_ELEMENTS(sources); j++) {
            if (sources[j].ring == ring->kind)
                code = open_source(events, sources[j].config, ring, tid);
        }
    }
    if (code)
        g_array_set_size(events->opened, before);
    return code;
}

static void list_samples(FaultSamples *events, RingKind kind)
{
    GByteArray *batch = events->batch[kind];
    for (size_t at = 0; at < batch->len;) {
        struct perf_event_header *header = (void *)(batch->data + at);
        at += header->size;
        if (header->type == PERF_RECORD_SAMPLE) {
            g_ptr_array_add(events->order, header);
            events->glimpses += kind == RING_GLIMPSES;
        } else if (header->type == PERF_RECORD_LOST && kind == RING_GLIMPSES) {
            events->lost += ((const Loss *)header)->count;
        }
    }
}

static int compare_times(const void *a, const void *b)
{
    const Sample *left = *(Sample *const *)a, *right = *(Sample *const *)b;
    return COMPARE(left->time, right->time);
}

static Fault read_sample(const Sample *sample)
{
    Fault fault = {.tid = (int)sample->tid, .address = sample->address, .registers.abi = ABI_OTHER};
    const uint64_t *word = sample->rest;
    if (sample->abi != PERF_SAMPLE_REGS_ABI_NONE) {
        fault.stack_pointer =
            arch_read_sample(word, sample->abi == PERF_SAMPLE_REGS_ABI_32, &fault.registers);
        word += __builtin_popcountll(arch_sampled_registers);
    }
    uint64_t room = *word++;
    if (room) {
        fault.stack = (Bytes){(const uint8_t *)word, word[room / sizeof *word]};
        word += room / sizeof *word + 1;
    }
    fault.page_bytes = *word;
    fault.is_deep = room > GLIMPSE_BYTES;
    return fault;
}

void fault_samples_drain(FaultSamples *events, void (*visit)(void *context, const Fault *fault),
                         void *context)
{
    g_mutex_lock(&events->lock);
    empty_rings(events);
    for (RingKind kind = 0; kind < RINGS_PER_CPU; kind++) {
        GByteArray *visited = g_byte_array_set_size(events->batch[kind], 0);
        events->batch[kind] = events->backlog[kind];
        events->backlog[kind] = visited;
    }
    g_mutex_unlock(&events->lock);
    g_ptr_array_set_size(events->order, 0);
    for (RingKind kind = 0; kind < RINGS_PER_CPU; kind++)
        list_samples(events, kind);
    g_ptr_array_sort(events->order, compare_times);
    for (unsigned i = 0; i < events->order->len; i++) {
        Fault fault = read_sample(events->order->pdata[i]);
        visit(context, &fault);
    }
}

void fault_samples_stop(FaultSamples *events)
{
    for (unsigned i = 0; i < events->opened->len; i++)
        ioctl(g_array_index(events->opened, Event, i).fd, PERF_EVENT_IOC_DISABLE, 0);
    events->stopped = true;
}

/* A ring tells of a loss only with its next sample. The counters miss nothing. */
uint64_t fault_samples_lost(const FaultSamples *events)
{
    uint64_t faults = 0, count;
    for (unsigned i = 0; events->stopped && i < events->opened->len; i++) {
        const Event *event = &g_array_index(events->opened, Event, i);
        if (event->ring == RING_GLIMPSES && read(event->fd, &count, sizeof count) > 0)
            faults += count;
    }
    return MAX(events->lost, faults - MIN(faults, events->glimpses));
}
