#include "tracer/model/unwind.h"

enum { ALLOCATOR_FRAMES = 32 };

/* How far --ignore-fn has been applied. */
struct Verdicts {
    GByteArray *frames; /* whether each is ignored */
    uint32_t stacks;
};

/* A caller precedes its callees in the table, so each node is judged once, in order. */
void model_judge_new_stacks(Model *model)
{
    if (!model->options->settings.ignore_fns)
        return;
    const CallStacks *stacks = &model->library.call_stacks;
    if (!model->verdicts)
        model->verdicts =
            g_memdup2(&(struct Verdicts){g_byte_array_new(), 0}, sizeof(struct Verdicts));
    GByteArray *verdicts = model->verdicts->frames;
    while (verdicts->len < stacks->frames->len) {
        const RawFrame *frame = &g_array_index(stacks->frames, RawFrame, verdicts->len);
        uint8_t ignored =
            naming_matches(model->library.naming, frame, model->options->settings.ignore_fns);
        g_byte_array_append(verdicts, &ignored, 1);
    }
    Accounting *accounting = &model->recorder->accounting;
    while (model->verdicts->stacks + 1 < stacks->tree.pairs->len) {
        uint32_t stack = ++model->verdicts->stacks;
        Pair node = pair_table_get(&stacks->tree, stack);
        if (verdicts->data[node.second] || accounting_ignores(accounting, node.first))
            g_hash_table_add(accounting->ignored_stacks, GUINT_TO_POINTER(stack));
    }
}

uint32_t model_intern_stack(Model *model, const Backtrace *backtrace)
{
    uint32_t stack = call_stacks_intern(&model->library.call_stacks, backtrace);
    model_judge_new_stacks(model);
    return stack;
}

unsigned model_frame_limit(const Model *model)
{
    return model->options->settings.depth + ALLOCATOR_FRAMES;
}

static size_t read_for_unwinder(void *task, uint64_t address, void *buffer, size_t size)
{
    return space_read(task, address, buffer, size);
}

void task_backtrace(Task *task, const Registers *registers, unsigned limit, Backtrace *backtrace)
{
    unwinder_unwind(task_space(task)->code.unwinder, registers, read_for_unwinder, task, limit,
                    backtrace);
}

uint32_t task_unwind(Task *task, const Cpu *cpu, bool in_call)
{
    AddressSpace *space = task_space(task);
    Model *model = space->model;
    if (task->tracee->paused && in_call)
        return model_pseudo_stack(model, FRAME_PAUSED);
    Registers registers = cpu_registers(cpu);
    registers.pc -= in_call; /* it points past the system call instruction */
    Backtrace backtrace;
    task_backtrace(task, &registers, model_frame_limit(model), &backtrace);
    model_notify(model, unwound, task, &backtrace);
    uint32_t stack = model_intern_stack(model, &backtrace);
    bool whole = !backtrace.cut_short && backtrace.count < model_frame_limit(model);
    model_notify(model, seen, task, cpu_stack_pointer(cpu), whole ? stack : 0);
    return stack;
}
