/* Every fault gives its address and a glimpse of its stack, enough for the innermost few frames.
 * Copying whole stacks that often would be slow, so only some faults give a deep sample too. A
 * fault takes the stack of the latest deep sample that began with the same frames, by preference at
 * the same stack pointer. Until there is one its pages carry the glimpse, and are renamed later. */
#include "tracer/touch/touch.h"

#include "base/hash.h"
#include "profile/record/labels.h"
#include "tracer/model/unwind.h"
#include "tracer/touch/fault_samples.h"

#include <errno.h>
#include <sys/mman.h>

enum { RECENT_BITS = 14, OPEN_RUNS = 16 };
/* Recursive code has no end of different stacks, and the run's table of them never shrinks. As it
 * fills, deep samples are first cut short and then left out. */
enum { CROWDED_NODES = 1000 * 1000, CROWDED_FRAMES = 12, FULL_NODES = 2 * CROWDED_NODES };

/* Whole stacks that began with one glimpse. */
typedef struct {
    uint32_t first, latest;
} Completion;

typedef struct {
    uint64_t stack_pointer;
    uint32_t glimpse, stack;
} Recent;

/* Adjacent faults of one stack, which become one label. */
typedef struct {
    AddressSpace *space;
    Range range;
    uint32_t stack;
} Run;

typedef struct Touch {
    Model *model;
    FaultSamples *events;
    GArray *completions; /* Completion, by glimpse */
    GArray *unsampled;   /* uint32_t, by a mapping's stack: the same under FRAME_UNSAMPLED */
    bool has_scanned;
    Run doomed;
    Run runs[OPEN_RUNS];             /* by thread */
    Recent recent[1 << RECENT_BITS]; /* a cache */
} Touch;

typedef struct {
    const Fault *fault;
    size_t stack_bytes;
    AddressSpace *space; /* NULL where even code is not worth a read */
} Reader;

/* The thread has run on since, so of its live memory only code can be trusted. */
static size_t read_sampled(void *context, uint64_t address, void *buffer, size_t size)
{
    const Reader *reader = context;
    uint64_t offset = address - reader->fault->stack_pointer;
    if (offset < reader->stack_bytes) {
        size = MIN(size, reader->stack_bytes - offset);
        memcpy(buffer, reader->fault->stack.data + offset, size);
        return size;
    }
    AddressSpace *space = reader->space;
    const Mapping *mapping = space ? range_map_at(space->map->mappings, address) : NULL;
    if (!mapping || !(mapping->prot & PROT_EXEC) || mapping->kind == KIND_ID_STACK)
        return 0;
    return space_read(task_find(space->model, reader->fault->tid), address, buffer, size);
}

static bool is_past(const Model *model, unsigned nodes)
{
    return model->library.call_stacks.tree.pairs->len > nodes;
}

static uint32_t unwind(AddressSpace *space, const Fault *fault, bool deep)
{
    Reader reader = {fault, deep ? fault->stack.size : MIN(fault->stack.size, GLIMPSE_BYTES),
                     deep ? space : NULL};
    Backtrace backtrace;
    unwinder_unwind(space->code.unwinder, &fault->registers, read_sampled, &reader,
                    model_frame_limit(space->model), &backtrace);
    if (is_past(space->model, CROWDED_NODES) && backtrace.count > CROWDED_FRAMES) {
        backtrace.count = CROWDED_FRAMES;
        backtrace.cut_short = true;
    }
    return model_intern_stack(space->model, &backtrace);
}

static Completion *completion_of(Touch *touch, uint32_t glimpse)
{
    if (glimpse >= touch->completions->len)
        g_array_set_size(touch->completions, glimpse + 1);
    return &g_array_index(touch->completions, Completion, glimpse);
}

static Recent *recent_slot(Touch *touch, uint32_t glimpse, uint64_t stack_pointer)
{
    return &touch->recent[hash_to_bits(stack_pointer ^ (uint64_t)glimpse << 32, RECENT_BITS)];
}

static void learn(Touch *touch, AddressSpace *space, const Fault *fault)
{
    if (is_past(touch->model, FULL_NODES))
        return;
    uint32_t glimpse = unwind(space, fault, false), stack = unwind(space, fault, true);
    Completion *completion = completion_of(touch, glimpse);
    *completion = (Completion){completion->first ?: stack, stack};
    *recent_slot(touch, glimpse, fault->stack_pointer) =
        (Recent){fault->stack_pointer, glimpse, stack};
}

static uint32_t likely_stack(Touch *touch, AddressSpace *space, const Fault *fault)
{
    uint32_t glimpse = unwind(space, fault, false);
    if (is_past(touch->model, FULL_NODES))
        return glimpse;
    const Recent *recent = recent_slot(touch, glimpse, fault->stack_pointer);
    if (recent->glimpse == glimpse && recent->stack_pointer == fault->stack_pointer)
        return recent->stack;
    return completion_of(touch, glimpse)->latest ?: glimpse;
}

/* When polling, we may not have seen a page go, so any fault may be a new page's. */
static void close_run(Run *run)
{
    AddressSpace *space = g_steal_pointer(&run->space);
    if (space)
        labels_add(space->map, run->range, run->stack,
                   space->family->members > 1 || space->model->polling);
}

static void extend_run(Run *run, Run more)
{
    bool adjacent = more.range.start == run->range.end || more.range.end == run->range.start;
    if (run->space == more.space && run->stack == more.stack && adjacent) {
        run->range.start = MIN(run->range.start, more.range.start);
        run->range.end = MAX(run->range.end, more.range.end);
        return;
    }
    close_run(run);
    *run = more;
}

static void on_fault(void *context, const Fault *fault)
{
    Touch *touch = context;
    Model *model = touch->model;
    const Task *task = task_find(model, fault->tid);
    AddressSpace *space = task ? task_space(task) : NULL;
    if (!space)
        return;
    model->recorder->facts->touch_samples += !fault->is_deep;
    uint64_t bytes = MAX(fault->page_bytes, model->page_bytes);
    Range page = {fault->address & -bytes, (fault->address & -bytes) + bytes};
    if (space == touch->doomed.space &&
        range_bytes(range_overlap(page, touch->doomed.range)) == bytes)
        return;
    if (fault->is_deep) {
        learn(touch, space, fault);
        return;
    }
    uint32_t stack = task->tracee->paused ? model_pseudo_stack(model, FRAME_PAUSED)
                                          : likely_stack(touch, space, fault);
    extend_run(&touch->runs[fault->tid % OPEN_RUNS], (Run){space, page, stack});
}

/* Applies the faults so far. They must be applied before the labels move or go, and before a
 * thread's address space, an address space's code or its relatives change. */
static void touch_drain(Model *model)
{
    Touch *touch = model->touch;
    fault_samples_drain(touch->events, on_fault, touch);
    for (size_t i = 0; i < OPEN_RUNS; i++)
        close_run(&touch->runs[i]);
    model->recorder->facts->touch_samples_lost = fault_samples_lost(touch->events);
}

/* The same, but spares the work for pages that are about to go. A range with no end means that
 * it is not known which will. */
static void touch_before_release(AddressSpace *space, Range range)
{
    Touch *touch = space->model->touch;
    if (range.end != UINT64_MAX)
        touch->doomed = (Run){.space = space, .range = range};
    touch_drain(space->model);
    touch->doomed.space = NULL;
}

static uint32_t completed(void *touch, uint32_t stack)
{
    return completion_of(touch, stack)->first ?: stack;
}

static uint32_t under_unsampled(Touch *touch, uint32_t stack)
{
    CallStacks *stacks = &touch->model->library.call_stacks;
    if (!stack)
        return call_stacks_pseudo(stacks, FRAME_UNSAMPLED);
    if (stack >= touch->unsampled->len)
        g_array_set_size(touch->unsampled, stack + 1);
    if (!g_array_index(touch->unsampled, uint32_t, stack)) {
        Pair node = pair_table_get(&stacks->tree, stack);
        uint32_t caller = under_unsampled(touch, node.first);
        g_array_index(touch->unsampled, uint32_t, stack) =
            pair_table_intern(&stacks->tree, caller, node.second);
    }
    return g_array_index(touch->unsampled, uint32_t, stack);
}

/* A stack that is only a pseudo-frame cannot be mistaken for a toucher, and stays as it is. */
static uint32_t mark_unsampled(void *context, uint32_t stack)
{
    Touch *touch = context;
    const CallStacks *stacks = &touch->model->library.call_stacks;
    Pair node = pair_table_get(&stacks->tree, stack);
    if (!stack || (!node.first && g_array_index(stacks->frames, RawFrame, node.second).pseudo))
        return stack;
    uint32_t marked = under_unsampled(touch, stack);
    model_judge_new_stacks(touch->model);
    return marked;
}

/* Otherwise they would seem to have come with the next fault near them. */
static void label_earlier_file_pages(AddressSpace *space, const GArray *runs)
{
    uint32_t stack = model_pseudo_stack(space->model, FRAME_BEFORE_ATTACH);
    for (unsigned i = 0; i < runs->len; i++) {
        const PageRun *run = &g_array_index(runs, PageRun, i);
        if (run->type == PAGES_OBJECT && run->bytes == range_bytes(run->range))
            labels_put(space->map, run->range, stack);
    }
}

/* Brings the labels up to date for a scan of `runs` (PageRun), and says who gets the pages that
 * have none. */
static void touch_before_scan(AddressSpace *space, GArray *runs, Fallbacks *fallbacks)
{
    Touch *touch = space->model->touch;
    if (space->model->attached && !touch->has_scanned)
        label_earlier_file_pages(space, runs);
    touch->has_scanned = true;
    touch_drain(space->model);
    if (!is_past(space->model, FULL_NODES))
        labels_rename(space->map, completed, touch);
    if (is_past(space->model, CROWDED_NODES))
        profile_add_note(
            space->model->recorder->facts,
            "Pages were touched from so many call stacks that later ones are cut short.");
    fallbacks->unsampled = mark_unsampled;
    fallbacks->context = touch;
}

bool touch_begin(Model *model, GError **error)
{
    if (!model->options->settings.touch)
        return true;
    FaultSamples *events = fault_samples_create(error);
    if (!events)
        return false;
    Touch *touch = model->touch = g_new0(Touch, 1);
    touch->model = model;
    touch->events = events;
    touch->completions = g_array_new(false, true, sizeof(Completion));
    touch->unsampled = g_array_new(false, true, sizeof(uint32_t));
    model_add_feature(model, &touch_feature);
    return true;
}

bool touch_follow_main(Model *model, GError **error)
{
    if (!model->touch)
        return true;
    unsigned followed = 0, missed = 0;
    int refusal = 0;
    queue_for_each (task, Task, &model->main->tasks) {
        int code = fault_samples_follow(model->touch->events, task->tid);
        followed += !code;
        if (code && code != ESRCH) {
            missed++;
            refusal = code;
        }
    }
    if (missed && !followed)
        return fault_samples_explain(refusal, error);
    if (missed)
        profile_add_note(model->recorder->facts,
                         "%u of %u threads could not be sampled (%s), so their pages are charged "
                         "by mapping.",
                         missed, missed + followed,
                         refusal == EMFILE ? "raise 'ulimit -n'" : g_strerror(refusal));
    return true;
}

void touch_follow(Model *model, const Task *task)
{
    if (model->touch)
        fault_samples_follow(model->touch->events, task->tid);
}

static void touch_end(Model *model)
{
    fault_samples_stop(model->touch->events);
    touch_drain(model);
    fault_samples_destroy(model->touch->events);
}

const Feature touch_feature = {
    .drain = touch_drain,
    .releasing = touch_before_release,
    .label_pages = touch_before_scan,
    .end = touch_end,
};
