#include "tracer/thread_stacks/thread_stacks.h"

#include "base/units.h"
#include "tracer/kernel/guard.h"
#include "tracer/model/counters.h"
#include "tracer/model/reconcile.h"
#include "tracer/model/unwind.h"
#include "tracer/thread_stacks/watermark.h"

#include <signal.h>
#include <sys/resource.h>

enum {
    FEW_THREADS = 16,
    THREAD_ROUTINE_BYTES = 3 * KIB, /* what the C library uses to start and end a thread */
};

typedef struct ThreadStack {
    Thread record;
    char name[20];
    Watermark stack, altstack;
    bool grows, has_whole_stack, was_read;
    uint64_t function;
    uint64_t booked_bytes;   /* in the ledger */
    uint64_t bound_bytes;    /* what an earlier thread used that this one may have repeated */
    uint64_t baseline_bytes; /* changes any deeper show that it did not */
} ThreadStack;

/* What the last thread on a stack did, kept in AddressSpace.stack_uses by the stack's top. */
typedef struct {
    uint64_t function, used_bytes;
} StackUse;

static bool is_wanted(const Task *task)
{
    return task_space(task) && task_space(task)->model->options->settings.stacks;
}

static ThreadStack *watch_create(Task *task)
{
    task->watch = g_new0(ThreadStack, 1);
    task->watch->record =
        (Thread){.tid = task->tid, .is_main = task->tid == task->tracee->pid, .count = 1};
    return task->watch;
}

static void watch_running(Task *task, uint64_t pointer)
{
    AddressSpace *space = task_space(task);
    ThreadStack *watch = watch_create(task);
    const Mapping *mapping = range_map_at(space->map->mappings, pointer);
    Range stack = thread_stack_around(space, pointer);
    watch->grows = mapping && mapping->grows_down;
    if (mapping && !watch->grows) {
        memory_map_set_kind(space->map, stack, KIND_ID_STACK);
        stack = guard_free_around(&space->files, stack, pointer);
    }
    watermark_init_running(&watch->stack, stack);
    watch->record.stack_size = range_bytes(watch->stack.range);
    if (!mapping)
        watch->record.unavailable = "the process's mappings cannot be read";
}

void thread_stacks_begin_running(Task *task)
{
    Cpu cpu;
    if (task->watch || !is_wanted(task) || !cpu_read(task->tid, &cpu))
        return;
    watch_running(task, cpu_stack_pointer(&cpu));
    if (task_space(task)->model->attached)
        task_unwind(task, &cpu, false);
}

static void thread_stacks_begin_forked(Task *parent, Task *task)
{
    if (!parent->watch)
        return;
    ThreadStack *watch = watch_create(task);
    watermark_init_running(&watch->stack, parent->watch->stack.range);
    watch->grows = parent->watch->grows;
    watch->record.stack_size = parent->watch->record.stack_size;
    watch->record.unavailable = parent->watch->record.unavailable;
}

/* A thread that does just what the last one on this stack did changes nothing in it. */
static void expect_repetition(const AddressSpace *space, ThreadStack *watch)
{
    const Watermark *mark = &watch->stack;
    const StackUse *last =
        space->stack_uses ? g_hash_table_lookup(space->stack_uses, (void *)mark->range.end) : NULL;
    uint64_t dirty_bytes = mark->range.end - mark->dirty_low;
    if (last && last->function == watch->function && last->used_bytes <= dirty_bytes + KIB)
        watch->bound_bytes = last->used_bytes;
    watch->baseline_bytes = watermark_used_bytes(mark) + THREAD_ROUTINE_BYTES;
}

void thread_stacks_begin_thread(Task *task, Task *parent, const Cpu *parent_cpu,
                                const CloneRequest *request)
{
    AddressSpace *space = task_space(task);
    Model *model = space->model;
    const Mapping *mapping = range_map_at(space->map->mappings, request->stack.end - 1);
    if (!is_wanted(task) && mapping && mapping->kind == KIND_ID_STACK)
        return;
    ThreadStart start = thread_start_find(parent, request, parent_cpu->compat ? 4 : 8);
    if ((start.stack.start | start.stack.end) % model->page_bytes == 0)
        memory_map_set_kind(space->map, start.stack, KIND_ID_STACK);
    if (!is_wanted(task))
        return;
    start.stack = guard_skip(&space->files, start.stack);
    ThreadStack *watch = watch_create(task);
    uint64_t own_function = thread_start_unwrap(parent, &start, parent_cpu->compat ? 4 : 8);
    watch->has_whole_stack = own_function; /* none would tell more */
    watch->function = start.function = own_function ?: start.function;
    watch->record.stack_size = range_bytes(start.stack);
    watch->record.created_by = task_unwind(parent, parent_cpu, true);
    if (start.function) {
        Backtrace function = {.count = 1,
                              .frames = {unwinder_locate(space->code.unwinder, start.function)}};
        watch->record.start = model_intern_stack(model, &function);
    }
    if (!range_bytes(start.stack)) {
        watch->record.unavailable = "its stack lies somewhere in a larger mapping";
        return;
    }
    watermark_init(&watch->stack, &space->files, start.stack,
                   MIN(request->stack.end, start.stack.end));
    expect_repetition(space, watch);
}

static void book(Task *task, uint64_t bytes)
{
    ledger_add_stack_use(task->tracee->ledger, (int64_t)(bytes - task->watch->booked_bytes));
    task->watch->booked_bytes = bytes;
}

/* The thread was seen with this stack pointer; `whole_stack` is its call stack, or 0. */
static void thread_stacks_saw(Task *task, uint64_t pointer, uint32_t whole_stack)
{
    ThreadStack *watch = task->watch;
    if (!watch)
        return;
    if (whole_stack && !watch->has_whole_stack && !watch->record.is_main) {
        watch->record.start = whole_stack;
        watch->has_whole_stack = true;
    }
    if (pointer >= watch->stack.range.start && pointer < watch->stack.low) {
        watch->stack.low = pointer;
        book(task, watermark_used_bytes(&watch->stack));
    }
}

static void measure_altstack(Task *task)
{
    ThreadStack *watch = task->watch;
    watermark_measure(&watch->altstack, &task_space(task)->files);
    watch->record.altstack_used =
        MAX(watch->record.altstack_used, watermark_used_bytes(&watch->altstack));
}

static void measure(Task *task)
{
    ThreadStack *watch = task->watch;
    AddressSpace *space = task_space(task);
    if (!watch || space->state != SPACE_LIVE)
        return;
    Counters counters = counters_read(space); /* which also finds a live thread to read by */
    if (watch->grows) {
        reconcile_if_off(space, counters, true);
        watch->stack.range.start = thread_stack_around(space, watch->stack.range.end - 1).start
                                       ?: watch->stack.range.start;
    }
    watch->was_read |= watermark_measure(&watch->stack, &space->files);
    measure_altstack(task);
    book(task, watermark_used_bytes(&watch->stack));
}

/* The name and the limit can change at any time. */
static void read_settings(const Model *model, Task *task)
{
    ThreadStack *watch = task->watch;
    ProcDir dir = task_dir(model, task);
    g_autofree char *name = proc_dir_read(&dir, "comm", NULL);
    if (name)
        g_strlcpy(watch->name, name, MIN(strlen(name), sizeof watch->name)); /* less its newline */
    struct rlimit limit;
    if (watch->grows && prlimit(task->tid, RLIMIT_STACK, NULL, &limit) == 0)
        watch->record.stack_size = limit.rlim_cur == RLIM_INFINITY ? 0 : limit.rlim_cur;
}

/* As far as there is time for it. */
static void thread_stacks_measure_all(AddressSpace *space)
{
    Tracee *tracee = space->owner;
    Model *model = space->model;
    if (!model->options->settings.stacks ||
        (tracee->tasks.length > FEW_THREADS && !model_can_afford(model)))
        return;
    int64_t since_us = g_get_monotonic_time();
    queue_for_each (task, Task, &tracee->tasks)
        measure(task);
    model_spend(model, since_us);
}

/* Measures all threads of the process that `task` is ending. */
static void thread_stacks_measure_at_exit(Task *task)
{
    queue_for_each (other, Task, &task->tracee->tasks) {
        measure(other);
        if (other->watch)
            read_settings(task_space(task)->model, other);
    }
}

/* A C library wipes or unmaps a thread's stack just before the thread exits. */
static void thread_stacks_before_release(Task *task, Range range)
{
    ThreadStack *watch = task->watch;
    if (!watch)
        return;
    if (range_bytes(range_overlap(range, watch->altstack.range))) {
        measure_altstack(task);
        watermark_deinit(&watch->altstack);
        watch->altstack = (Watermark){0};
    }
    if (range_bytes(range_overlap(range, watch->stack.range))) {
        measure(task);
        /* What is wiped would look changed. */
        watch->stack.range.start = watch->grows ? watch->stack.range.start : watch->stack.low;
    }
}

void thread_stacks_set_altstack(Task *task, uint64_t address, unsigned word_bytes)
{
    enum { BASE, FLAGS, SIZE, FIELD_COUNT };
    char bytes[FIELD_COUNT * sizeof(uint64_t)];
    ThreadStack *watch = task->watch;
    size_t size = FIELD_COUNT * word_bytes;
    if (!watch || !address || space_read(task, address, bytes, size) < size)
        return;
    uint64_t fields[FIELD_COUNT] = {0};
    for (unsigned i = 0; i < FIELD_COUNT; i++)
        memcpy(&fields[i], bytes + i * word_bytes, word_bytes);
    measure_altstack(task);
    watermark_deinit(&watch->altstack);
    AddressSpace *space = task_space(task);
    Range range = {fields[BASE], fields[BASE] + fields[SIZE]};
    if (fields[FLAGS] & SS_DISABLE || memory_map_mapped_within(space->map, range) != fields[SIZE])
        range = (Range){0};
    watermark_init(&watch->altstack, &space->files, range, range.end);
    watch->record.altstack_size = MAX(watch->record.altstack_size, range_bytes(range));
}

static Thread record_of(const ThreadStack *watch)
{
    Thread record = watch->record;
    record.name = watch->name;
    uint64_t seen = watermark_used_bytes(&watch->stack);
    record.used_is_bound = seen <= watch->baseline_bytes && seen < watch->bound_bytes;
    record.stack_used = record.used_is_bound ? watch->bound_bytes : seen;
    if (!watch->was_read && !record.unavailable)
        record.unavailable = "its stack could not be read";
    return record;
}

static void remember_use(AddressSpace *space, const ThreadStack *watch, uint64_t used_bytes)
{
    if (!space->stack_uses)
        space->stack_uses = g_hash_table_new_full(hash_wide_key, NULL, NULL, g_free);
    StackUse use = {watch->function, used_bytes};
    g_hash_table_insert(space->stack_uses, (void *)watch->stack.range.end,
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
    watermark_deinit(&task->watch->stack);
    watermark_deinit(&task->watch->altstack);
    g_clear_pointer(&task->watch, g_free);
}

/* The record of a thread that execs is that of the new program's main thread. */
static void thread_stacks_end(Task *task, const Ending *ending, bool stopped)
{
    AddressSpace *space = task_space(task);
    if (!ending && task->watch) {
        book(task, 0);
        watch_destroy(task);
    }
    if (!space || !ending)
        return;
    Model *model = space->model;
    bool overflowed = died_of_overflow(task, *ending);
    if (overflowed && !task->watch)
        watch_create(task)->record.unavailable = "the run was recorded without --stacks";
    if (!task->watch)
        return;
    if (stopped) {
        measure(task);
        read_settings(model, task);
    }
    Thread record = record_of(task->watch);
    record.name = profile_intern(model->recorder->facts, record.name);
    record.overflow = overflowed ? task->overflow : 0;
    process_log_add_thread(&model->recorder->log, task->tracee->record, &record);
    remember_use(space, task->watch, record.stack_used);
    if (space->state != SPACE_EXITING) /* else the last snapshot shows all that were live */
        book(task, 0);
    watch_destroy(task);
}

static void thread_stacks_forget_space(AddressSpace *space)
{
    g_clear_pointer(&space->stack_uses, g_hash_table_unref);
}

GArray *thread_stacks_list(Tracee *tracee)
{
    GArray *threads = g_array_new(false, false, sizeof(Thread));
    queue_for_each (task, Task, &tracee->tasks) {
        if (!task->watch)
            continue;
        if (!task->watch->was_read)
            measure(task);
        read_settings(tracee->space->model, task);
        Thread record = record_of(task->watch);
        g_array_append_val(threads, record);
    }
    return threads;
}

const Feature thread_stacks_feature = {
    .exec = thread_stacks_begin_running,
    .fork = thread_stacks_begin_forked,
    .before_release = thread_stacks_before_release,
    .before_census = thread_stacks_measure_all,
    .seen = thread_stacks_saw,
    .before_exit = thread_stacks_measure_at_exit,
    .task_end = thread_stacks_end,
    .space_end = thread_stacks_forget_space,
};
