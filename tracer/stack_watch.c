#include "tracer/stack_watch.h"

#include "profile/units.h"
#include "tracer/audit.h"
#include "tracer/gauge.h"
#include "tracer/guard.h"
#include "tracer/image.h"

#include <signal.h>
#include <string.h>
#include <sys/resource.h>

enum {
    FEW_THREADS = 16,
    THREAD_ROUTINE_BYTES = 3 * KIB, /* what the C library uses to start and end a thread */
};

struct StackWatch {
    Thread record;
    char name[20];
    Gauge stack, altstack;
    bool grows, has_whole_stack, was_read;
    uint64_t function;
    uint64_t booked_bytes;   /* in the ledger */
    uint64_t bound_bytes;    /* what an earlier thread used that this one may have repeated */
    uint64_t baseline_bytes; /* changes any deeper show that it did not */
};

/* What the last thread on a stack did, kept in Image.stack_uses by the stack's top. */
typedef struct {
    uint64_t function, used_bytes;
} StackUse;

static bool is_wanted(const Task *task)
{
    return task_image(task) && task_image(task)->session->options->settings.stacks;
}

static StackWatch *watch_create(Task *task)
{
    task->watch = g_new0(StackWatch, 1);
    task->watch->record =
        (Thread){.tid = task->tid, .is_main = task->tid == task->tracee->pid, .count = 1};
    return task->watch;
}

static void watch_running(Task *task, uint64_t pointer)
{
    Image *image = task_image(task);
    StackWatch *watch = watch_create(task);
    const Mapping *mapping = range_map_at(image->space->mappings, pointer);
    Range stack = thread_stack_around(image, pointer);
    watch->grows = mapping && mapping->grows_down;
    if (mapping && !watch->grows) {
        space_set_kind(image->space, stack, KIND_ID_STACK);
        stack = guard_free_around(&image->files, stack, pointer);
    }
    gauge_init_running(&watch->stack, stack);
    watch->record.stack_size = range_bytes(watch->stack.range);
    if (!mapping)
        watch->record.unavailable = "the process's mappings cannot be read";
}

void stack_watch_begin_running(Task *task)
{
    Cpu cpu;
    if (task->watch || !is_wanted(task) || !cpu_read(task->tid, &cpu))
        return;
    watch_running(task, cpu_stack_pointer(&cpu));
    if (task_image(task)->session->attached)
        image_unwind(task, &cpu, false);
}

void stack_watch_begin_forked(Task *task, Task *parent)
{
    if (!parent->watch)
        return;
    StackWatch *watch = watch_create(task);
    gauge_init_running(&watch->stack, parent->watch->stack.range);
    watch->grows = parent->watch->grows;
    watch->record.stack_size = parent->watch->record.stack_size;
    watch->record.unavailable = parent->watch->record.unavailable;
}

/* A thread that does just what the last one on this stack did changes nothing in it. */
static void expect_repetition(const Image *image, StackWatch *watch)
{
    const Gauge *gauge = &watch->stack;
    const StackUse *last =
        image->stack_uses ? g_hash_table_lookup(image->stack_uses, (void *)gauge->range.end) : NULL;
    uint64_t dirty_bytes = gauge->range.end - gauge->dirty_low;
    if (last && last->function == watch->function && last->used_bytes <= dirty_bytes + KIB)
        watch->bound_bytes = last->used_bytes;
    watch->baseline_bytes = gauge_used_bytes(gauge) + THREAD_ROUTINE_BYTES;
}

void stack_watch_begin_thread(Task *task, Task *parent, const Cpu *parent_cpu,
                              const CloneRequest *request)
{
    Image *image = task_image(task);
    Session *session = image->session;
    const Mapping *mapping = range_map_at(image->space->mappings, request->stack.end - 1);
    if (!is_wanted(task) && mapping && mapping->kind == KIND_ID_STACK)
        return;
    ThreadStart start = thread_start_find(parent, request, parent_cpu->compat ? 4 : 8);
    if ((start.stack.start | start.stack.end) % session->page_bytes == 0)
        space_set_kind(image->space, start.stack, KIND_ID_STACK);
    if (!is_wanted(task))
        return;
    start.stack = guard_skip(&image->files, start.stack);
    StackWatch *watch = watch_create(task);
    uint64_t own_function = thread_start_unwrap(parent, &start, parent_cpu->compat ? 4 : 8);
    watch->has_whole_stack = own_function; /* none would tell more */
    watch->function = start.function = own_function ?: start.function;
    watch->record.stack_size = range_bytes(start.stack);
    watch->record.created_by = image_unwind(parent, parent_cpu, true);
    if (start.function) {
        Backtrace function = {1, false, {unwinder_locate(image->unwinder, start.function)}};
        watch->record.start = session_intern_stack(session, &function);
    }
    if (!range_bytes(start.stack)) {
        watch->record.unavailable = "its stack lies somewhere in a larger mapping";
        return;
    }
    gauge_init(&watch->stack, &image->files, start.stack, MIN(request->stack.end, start.stack.end));
    expect_repetition(image, watch);
}

static void book(Task *task, uint64_t bytes)
{
    ledger_add_stack_use(task->tracee->ledger, (int64_t)(bytes - task->watch->booked_bytes));
    task->watch->booked_bytes = bytes;
}

void stack_watch_saw(Task *task, uint64_t pointer, uint32_t whole_stack)
{
    StackWatch *watch = task->watch;
    if (!watch)
        return;
    if (whole_stack && !watch->has_whole_stack && !watch->record.is_main) {
        watch->record.start = whole_stack;
        watch->has_whole_stack = true;
    }
    if (pointer >= watch->stack.range.start && pointer < watch->stack.low) {
        watch->stack.low = pointer;
        book(task, gauge_used_bytes(&watch->stack));
    }
}

static void measure_altstack(Task *task)
{
    StackWatch *watch = task->watch;
    gauge_measure(&watch->altstack, &task_image(task)->files);
    watch->record.altstack_used =
        MAX(watch->record.altstack_used, gauge_used_bytes(&watch->altstack));
}

static void measure(Task *task)
{
    StackWatch *watch = task->watch;
    Image *image = task_image(task);
    if (!watch || image->measured_at_exit || image->execs_in_flight)
        return;
    Counters counters = image_read_counters(image); /* which also finds a live thread to read by */
    if (watch->grows) {
        audit_check(image, counters, true);
        watch->stack.range.start = thread_stack_around(image, watch->stack.range.end - 1).start
                                       ?: watch->stack.range.start;
    }
    watch->was_read |= gauge_measure(&watch->stack, &image->files);
    measure_altstack(task);
    book(task, gauge_used_bytes(&watch->stack));
}

/* The name and the limit can change at any time. */
static void read_settings(const Session *session, Task *task)
{
    StackWatch *watch = task->watch;
    ProcDir dir = procfs_dir(&session->procfs, task->tracee->pid, task->tid);
    g_autofree char *name = proc_dir_read(&dir, "comm", NULL);
    if (name)
        g_strlcpy(watch->name, name, MIN(strlen(name), sizeof watch->name)); /* less its newline */
    struct rlimit limit;
    if (watch->grows && prlimit(task->tid, RLIMIT_STACK, NULL, &limit) == 0)
        watch->record.stack_size = limit.rlim_cur == RLIM_INFINITY ? 0 : limit.rlim_cur;
}

void stack_watch_measure_all(Tracee *tracee)
{
    Session *session = tracee->image->session;
    if (!session->options->settings.stacks ||
        (tracee->tasks.length > FEW_THREADS && !session_can_afford(session)))
        return;
    int64_t since_us = g_get_monotonic_time();
    queue_for_each (task, Task, &tracee->tasks)
        measure(task);
    session_spend(session, since_us);
}

void stack_watch_measure_at_exit(Task *task)
{
    queue_for_each (other, Task, &task->tracee->tasks) {
        measure(other);
        if (other->watch)
            read_settings(task_image(task)->session, other);
    }
}

void stack_watch_before_release(Task *task, Range range)
{
    StackWatch *watch = task->watch;
    if (!watch)
        return;
    if (range_bytes(range_overlap(range, watch->altstack.range))) {
        measure_altstack(task);
        gauge_deinit(&watch->altstack);
        watch->altstack = (Gauge){0};
    }
    if (range_bytes(range_overlap(range, watch->stack.range))) {
        measure(task);
        /* What is wiped would look changed. */
        watch->stack.range.start = watch->grows ? watch->stack.range.start : watch->stack.low;
    }
}

void stack_watch_set_altstack(Task *task, uint64_t address, unsigned word_bytes)
{
    enum { BASE, FLAGS, SIZE, FIELD_COUNT };
    char bytes[FIELD_COUNT * sizeof(uint64_t)];
    StackWatch *watch = task->watch;
    size_t size = FIELD_COUNT * word_bytes;
    if (!watch || !address || image_read(task, address, bytes, size) < size)
        return;
    uint64_t fields[FIELD_COUNT] = {0};
    for (unsigned i = 0; i < FIELD_COUNT; i++)
        memcpy(&fields[i], bytes + i * word_bytes, word_bytes);
    measure_altstack(task);
    gauge_deinit(&watch->altstack);
    Image *image = task_image(task);
    Range range = {fields[BASE], fields[BASE] + fields[SIZE]};
    if (fields[FLAGS] & SS_DISABLE || space_mapped_within(image->space, range) != fields[SIZE])
        range = (Range){0};
    gauge_init(&watch->altstack, &image->files, range, range.end);
    watch->record.altstack_size = MAX(watch->record.altstack_size, range_bytes(range));
}

static Thread record_of(const StackWatch *watch)
{
    Thread record = watch->record;
    record.name = watch->name;
    uint64_t seen = gauge_used_bytes(&watch->stack);
    record.used_is_bound = seen <= watch->baseline_bytes && seen < watch->bound_bytes;
    record.stack_used = record.used_is_bound ? watch->bound_bytes : seen;
    if (!watch->was_read && !record.unavailable)
        record.unavailable = "its stack could not be read";
    return record;
}

static void remember_use(Image *image, const StackWatch *watch, uint64_t used_bytes)
{
    if (!image->stack_uses)
        image->stack_uses = g_hash_table_new_full(hash_wide_key, NULL, NULL, g_free);
    StackUse use = {watch->function, used_bytes};
    g_hash_table_insert(image->stack_uses, (void *)watch->stack.range.end,
                        g_memdup2(&use, sizeof use));
}

/* Rust and others catch the fault, and abort. */
static bool died_of_overflow(const Task *task, Ending ending)
{
    return task->overflow && ending.kind == END_SIGNALED &&
           (ending.value == SIGSEGV || ending.value == SIGABRT || ending.value == SIGBUS);
}

static void watch_destroy(Task *task)
{
    gauge_deinit(&task->watch->stack);
    gauge_deinit(&task->watch->altstack);
    g_clear_pointer(&task->watch, g_free);
}

void stack_watch_end(Session *session, Task *task, Ending ending, bool stopped)
{
    Image *image = task_image(task);
    if (!image)
        return;
    bool overflowed = died_of_overflow(task, ending);
    if (overflowed && !task->watch)
        watch_create(task)->record.unavailable = "the run was recorded without --stacks";
    if (!task->watch)
        return;
    if (stopped) {
        measure(task);
        read_settings(session, task);
    }
    Thread record = record_of(task->watch);
    record.name = profile_intern(session->recorder->facts, record.name);
    record.overflow = overflowed ? task->overflow : 0;
    roster_add_thread(&session->recorder->roster, task->tracee->record, &record);
    remember_use(image, task->watch, record.stack_used);
    if (!image->measured_at_exit) /* else the last snapshot shows all that were live */
        book(task, 0);
    watch_destroy(task);
}

void stack_watch_drop(Task *task)
{
    if (!task->watch)
        return;
    book(task, 0);
    watch_destroy(task);
}

void stack_watch_forget_image(Image *image)
{
    g_clear_pointer(&image->stack_uses, g_hash_table_unref);
}

GArray *stack_watch_list(Tracee *tracee)
{
    GArray *threads = g_array_new(false, false, sizeof(Thread));
    queue_for_each (task, Task, &tracee->tasks) {
        if (!task->watch)
            continue;
        if (!task->watch->was_read)
            measure(task);
        read_settings(tracee->image->session, task);
        Thread record = record_of(task->watch);
        g_array_append_val(threads, record);
    }
    return threads;
}
