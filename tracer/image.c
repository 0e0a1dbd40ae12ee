#include "tracer/image.h"

#include "profile/labels.h"
#include "tracer/audit.h"
#include "tracer/code_files.h"
#include "tracer/drift.h"
#include "tracer/heap.h"
#include "tracer/overlap.h"
#include "tracer/residency.h"
#include "tracer/stack_watch.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

enum { STAT_START_BRK = 47, THREADS_TO_TRY = 8, SERVED_READ_MAX_US = 100 * 1000 };

/* A runtime writes its perf map under the id and the /tmp that it sees itself. */
static Module *open_generated_code(Image *image)
{
    Session *session = image->session;
    const char *dir = image->files.dir.path;
    if (!session->attached) {
        g_autofree char *path = g_strdup_printf("/tmp/perf-%d.map", image->owner->pid);
        return module_set_open_generated(session->modules, path, getuid());
    }
    g_autofree char *status = proc_files_read(&image->files, PROC_STATUS);
    char *ids = (char *)proc_value(status, "NStgid");
    long pid = image->owner->pid;
    while (ids && *ids == '\t')
        pid = strtol(ids, &ids, 10);
    g_autofree char *root =
        pid == image->owner->pid ? g_strdup("") : g_strconcat(dir, "/root", NULL);
    g_autofree char *path = g_strdup_printf("%s/tmp/perf-%ld.map", root, pid);
    return module_set_open_generated(session->modules, path, proc_number(status, "Uid", 10));
}

void image_share(Image *image, Tracee *user)
{
    user->image = image;
    user->image_link.data = user;
    g_queue_push_tail_link(&image->users, &user->image_link);
}

static Image *image_create(Session *session, Tracee *owner, int tid)
{
    Image *image = g_new0(Image, 1);
    image->session = session;
    image->owner = owner;
    image->link.data = image;
    g_queue_push_tail_link(&session->images, &image->link);
    image_share(image, owner);
    proc_files_init(&image->files, &session->procfs, owner->pid, tid);
    overlap_begin(image);
    if (owner == session->main && session->images.length == 1)
        drift_probe(image);
    return image;
}

void image_find_heap(Image *image)
{
    g_autofree char *stat = proc_dir_read(&image->files.dir, "stat", NULL);
    image->heap.start = image->heap.end = proc_stat_field(stat, STAT_START_BRK);
    Range above = {image->heap.start, UINT64_MAX};
    range_map_for_each (mapping, image->space->mappings, above) {
        if (mapping->kind == KIND_ID_BRK)
            image->heap.end = mapping->range.end;
    }
}

void image_load(Session *session, Tracee *owner, int tid, const char *pseudo_frame)
{
    Image *image = image_create(session, owner, tid);
    image->space = space_create(owner->ledger);
    Module *generated = open_generated_code(image);
    image->unwinder = unwinder_create(generated);
    module_release(generated);
    audit_load(image, pseudo_frame);
    image_find_heap(image);
    residency_begin(image, NULL);
}

void image_fork(Image *parent, Tracee *child)
{
    Image *image = image_create(parent->session, child, child->pid);
    labels_note_fork(parent->space);
    image->space = space_fork(parent->space, child->ledger);
    Module *generated = open_generated_code(image);
    image->unwinder = unwinder_fork(parent->unwinder, generated);
    module_release(generated);
    heap_fork(parent, image);
    image->heap = parent->heap;
    image->blind = parent->blind || image->files.errors[PROC_MAPS] == EACCES;
    residency_refresh(parent);
    drift_fork(parent, image);
    child->at_fork = image_read_counters(image);
    audit_check(image, child->at_fork, true); /* MADV_DONTFORK ranges are gone */
    ledger_settle(child->ledger);
    residency_begin(image, parent);
}

static void forget_unexplained(Image *image)
{
    uint32_t unobserved = session_pseudo_stack(image->session, FRAME_UNOBSERVED);
    space_set_unexplained(image->space, METRIC_MAPPED, 0, unobserved);
    space_set_unexplained(image->space, METRIC_COMMITTED, 0, unobserved);
}

static void image_destroy(Image *image)
{
    residency_end(image);
    overlap_end(image);
    stack_watch_forget_image(image);
    heap_forget_image(image);
    space_destroy(image->space);
    code_files_forget_image(image);
    unwinder_destroy(image->unwinder);
    proc_files_deinit(&image->files);
    g_queue_unlink(&image->session->images, &image->link);
    g_free(image);
}

static void hand_over(Image *image, Tracee *heir)
{
    Space *space = space_fork(image->space, heir->ledger);
    space_destroy(image->space);
    image->space = space;
    image->owner = heir;
    heap_hand_over(image);
    image->execs_in_flight = 0;
    image->measured_at_exit = false;
    proc_files_move(&image->files, heir->pid, heir->pid);
    ledger_settle(heir->ledger);
}

void image_leave(Tracee *user)
{
    Image *image = g_steal_pointer(&user->image);
    if (!image)
        return;
    g_queue_unlink(&image->users, &user->image_link);
    if (image->owner != user)
        return;
    forget_unexplained(image);
    if (image->users.length)
        hand_over(image, g_queue_peek_head(&image->users));
    else
        image_destroy(image);
}

Counters image_read_counters(Image *image)
{
    if (image->execs_in_flight || image->measured_at_exit)
        return (Counters){0};
    bool has_shmem = image->space->shmem_bytes > 0 || image->blind;
    Counters counters = proc_read_counters(&image->files, has_shmem);
    /* The files of a thread that has exited describe nothing. */
    GList *link = image->owner->tasks.head;
    for (unsigned tries = 0; !counters.valid && link && tries < THREADS_TO_TRY;
         tries++, link = link->next) {
        const Task *task = link->data;
        if (task->tid == image->files.tid)
            continue;
        proc_files_move(&image->files, image->owner->pid, task->tid);
        counters = proc_read_counters(&image->files, has_shmem);
    }
    drift_correct(image, &counters);
    return counters;
}

typedef struct {
    int tid;
    struct iovec remote;
    ssize_t got;
    char bytes[];
} ServedRead;

static void read_served(void *pointer)
{
    ServedRead *read = pointer;
    struct iovec local = {read->bytes, read->remote.iov_len};
    read->got = process_vm_readv(read->tid, &local, 1, &read->remote, 1, 0);
}

static bool is_served(const Image *image, Range range)
{
    range_map_for_each (mapping, image->space->mappings, range) {
        if (mapping->served)
            return true;
    }
    return false;
}

size_t image_read(Task *task, uint64_t address, void *buffer, size_t size)
{
    Image *image = task_image(task);
    if (!image->session->maps_served_files || !is_served(image, (Range){address, address + size}))
        return proc_read_memory(&image->files, task->tid, address, buffer, size);
    /* The page's server may be waiting for us. */
    ServedRead *read = g_malloc(sizeof *read + size);
    *read = (ServedRead){.tid = task->tid, .remote = {(void *)address, size}};
    FileJob *job = file_job_start(image->session->file_jobs, read_served, read, g_free);
    bool done = file_job_await(job, g_get_monotonic_time() + SERVED_READ_MAX_US);
    size_t got = done ? MAX(read->got, 0) : 0;
    memcpy(buffer, read->bytes, got);
    file_job_drop(job);
    return got;
}

char *image_read_string(Task *task, uint64_t address, size_t limit)
{
    g_autofree char *bytes = g_malloc(limit);
    size_t got = image_read(task, address, bytes, limit);
    return got ? g_strndup(bytes, got) : NULL;
}

static size_t read_for_unwinder(void *task, uint64_t address, void *buffer, size_t size)
{
    return image_read(task, address, buffer, size);
}

uint32_t image_unwind(Task *task, const Cpu *cpu, bool in_call)
{
    Image *image = task_image(task);
    Session *session = image->session;
    if (task->tracee->paused && in_call)
        return session_pseudo_stack(session, FRAME_PAUSED);
    Registers registers = cpu_registers(cpu);
    registers.pc -= in_call; /* it points past the system call instruction */
    Backtrace backtrace;
    unwinder_unwind(image->unwinder, &registers, read_for_unwinder, task,
                    session_frame_limit(session), &backtrace);
    uint32_t stack = session_intern_stack(session, &backtrace);
    bool whole = !backtrace.cut_short && backtrace.count < session_frame_limit(session);
    stack_watch_saw(task, cpu_stack_pointer(cpu), whole ? stack : 0);
    return stack;
}

void image_set_busy(Task *task, bool busy)
{
    if (busy == (task->busy_link.data != NULL))
        return;
    GQueue *queue = &task_image(task)->busy;
    task->busy_link.data = busy ? task : NULL;
    if (busy) {
        g_queue_push_tail_link(queue, &task->busy_link);
        return;
    }
    g_queue_unlink(queue, &task->busy_link);
    if (!task->awaits_exit)
        overlap_note_done(task);
}
