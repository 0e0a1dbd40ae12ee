#include "tracer/agent/agent.h"

#include "base/units.h"
#include "include/pagetrace.h"
#include "tracer/agent/allowance.h"
#include "tracer/agent/hooks.h"
#include "tracer/agent/records.h"
#include "tracer/agent/rules.h"
#include "tracer/agent/withdraw.h"
#include "tracer/model/counters.h"
#include "tracer/model/event.h"
#include "tracer/model/reconcile.h"
#include "tracer/model/unwind.h"

#include <sched.h>
#include <sys/mman.h>

/* Each is asked for its records at every stop. */
enum { CALL_TAKERS_MAX = 32, FREEZE_TRIES = 1000, SMALL_COMMIT_WEIGHT = 32 };
enum { SLICE_RECORDS = 256, PENDING_WORDS_MAX = 1 << 19 };
#define FORKED_TOO_EARLY "was forked while the agent was being placed"
#define HIDDEN_HEAP_BYTES (8 * MIB)

static Agent *agent_of(const Task *task)
{
    return task_space(task) ? task_space(task)->agent : NULL;
}

static Agent *create(AddressSpace *space, const Agent *parent)
{
    const TraceOptions *options = space->model->options;
    Agent *agent = space->agent = parent ? g_memdup2(parent, sizeof *agent) : g_new0(Agent, 1);
    agent->space = space;
    agent->link = (GList){.data = agent};
    agent->islands =
        parent ? g_array_copy(parent->islands) : g_array_new(false, false, sizeof(Island));
    agent->patches =
        parent ? g_array_copy(parent->patches) : g_array_new(false, false, sizeof(Patch));
    agent->rule_keys = NULL;
    hooks_init(agent, parent);
    records_init(agent);
    BlockRules rules = {options->heap_admin_bytes, options->settings.heap_sample_bytes};
    if (options->heap)
        agent->blocks = parent ? blocks_fork(parent->blocks, space->owner->ledger)
                               : blocks_create(space->owner->ledger, rules);
    return agent;
}

/* Also for a process whose birth we did not see; an agent that it has inherited goes quiet. */
static void on_load(AddressSpace *space)
{
    create(space, NULL);
}

/* What the copy of the ring holds is the parent's. The kernel made the copy some time ago, perhaps
 * while another thread was being given the agent or a patch. */
static void on_fork(Task *parent, Task *child)
{
    Agent *agent = create(task_space(child), agent_of(parent));
    if (!agent_is_placed(agent))
        return;
    uint64_t magic = 0;
    bool is_readable = agent_read(agent, (uintptr_t)agent->config.state, &magic, sizeof magic);
    if (magic != AGENT_MAGIC) {
        agent->region = (Range){0};
        g_array_set_size(agent->patches, 0);
        agent_silence(agent, is_readable ? FORKED_TOO_EARLY : "cannot be read by pagetrace");
        return;
    }
    for (unsigned i = 0; i < STACK_COUNT; i++)
        agent->threads[i] = agent->threads[i] == parent ? child : NULL;
    State state = {.magic = AGENT_MAGIC, .head = agent->config.tail, .base_faults = INT64_MAX};
    memset(&agent->written, 0xff, sizeof agent->written);
    agent->config.allowance = (Allowance){0};
    agent->is_frozen = false;
    agent_renew_seed(agent);
    g_queue_push_tail_link(&agent->space->model->agents->placed, &agent->link);
    if (!agent_write(agent, (uintptr_t)agent->config.state, &state, offsetof(State, young)))
        agent_silence(agent, "cannot be read by pagetrace");
    if (!agent->is_declined && !place_is_whole(agent)) {
        agent->is_pinned = true;
        agent_silence(agent, FORKED_TOO_EARLY);
    }
    agent_update(child);
}

static void on_hand_over(AddressSpace *space)
{
    Agent *agent = space->agent;
    g_hash_table_remove_all(agent->sites);
    agent_renew_seed(agent);
    Blocks *former = agent->blocks;
    agent->blocks = former ? blocks_fork(former, space->owner->ledger) : NULL;
    g_clear_pointer(&former, blocks_destroy);
}

static void on_space_end(AddressSpace *space)
{
    Agent *agent = g_steal_pointer(&space->agent);
    if (agent_is_placed(agent))
        g_queue_unlink(&space->model->agents->placed, &agent->link);
    g_clear_pointer(&agent->blocks, blocks_destroy);
    records_deinit(agent);
    hooks_deinit(agent);
    g_array_unref(agent->islands);
    g_array_unref(agent->patches);
    g_free(agent->rule_keys);
    g_free(agent);
}

static bool is_listened_to(const Agent *agent)
{
    return agent->written.takes_calls || agent->written.takes_blocks || agent->is_frozen;
}

static void apply_and_mend(Model *model)
{
    Agents *agents = model->agents;
    agents->is_draining = true;
    records_apply(agents, SIZE_MAX);
    agents->is_draining = false;
    agents->fetched_at = model->sequence;
    queue_for_each (agent, Agent, &agents->placed) {
        if (agent->needs_reconciling) {
            agent->needs_reconciling = false;
            reconcile_if_off(agent->space, counters_read(agent->space), true);
        }
    }
}

static void fetch_all(Model *model)
{
    if (model->agents->fetched_at == model->sequence)
        return;
    model->agents->fetched_at = model->sequence;
    queue_for_each (agent, Agent, &model->agents->placed) {
        if (is_listened_to(agent))
            records_fetch(agent);
    }
}

void agent_drain(Model *model)
{
    if (!model->agents || model->agents->is_draining || !model->agents->placed.length)
        return;
    fetch_all(model);
    apply_and_mend(model);
}

bool agent_catch_up(Model *model)
{
    Agents *agents = model->agents;
    if (!agents || !agents->is_behind)
        return false;
    agents->is_draining = true;
    agents->is_behind = !records_apply(agents, SLICE_RECORDS);
    agents->is_draining = false;
    return agents->is_behind;
}

/* A thread that holds the ring's lock may not have seen the change. */
static void freeze(AddressSpace *space)
{
    Agent *agent = space->agent;
    if (space->model->agents->is_draining)
        return;
    space->has_unseen_calls = agent->config.takes_calls = false;
    agent->is_frozen = true;
    agent_write_config(agent);
    for (int i = 0; records_fetch(agent) && i < FREEZE_TRIES && !space_has_one_thread(space); i++)
        sched_yield();
    apply_and_mend(space->model);
}

static bool holds_code(const AddressSpace *space, Range range)
{
    range_map_for_each (mapping, space->map->mappings, range) {
        if (mapping->prot & PROT_EXEC && mapping->object)
            return true;
    }
    return false;
}

static void on_event(AddressSpace *space, const Event *event)
{
    Agent *agent = space->agent;
    bool replaces = event->kind == EVENT_MAP || event->kind == EVENT_UNMAP ||
                    event->kind == EVENT_REMAP_BEGIN || event->kind == EVENT_REMAP_END;
    if (event->kind == EVENT_NAME || (!agent_is_placed(agent) && !replaces))
        return;
    bool has_code = (replaces || event->kind == EVENT_DISCARD) && holds_code(space, event->range);
    if (has_code && replaces)
        hooks_forget_code(agent, event->range);
    if (!agent_is_placed(agent))
        return;
    agent->needs_patches_again |= has_code && !replaces;
    rules_forget_stacks(agent,
                        event->kind == EVENT_BREAK ? (Range){event->range.end, space->brk.end}
                                                   : event->range,
                        NULL);
    bool brings_code =
        event->kind == EVENT_MAP && event->mapping.prot & PROT_EXEC && event->mapping.object;
    if ((has_code && replaces) || (brings_code && agent->knows_generated_code))
        rules_forget_all(agent);
}

static void before_release(Task *task, Range range)
{
    Agent *agent = agent_of(task);
    if (!agent_is_placed(agent) || range.end == UINT64_MAX)
        return;
    agent->may_raise_allowance = agent->has_just_looked;
    rules_forget_stacks(agent, range, NULL);
    withdraw_if_in_the_way(agent, task, range);
}

/* A patched page of a file has become a private copy, but the program would have had the file's. */
static void label_pages(AddressSpace *space, GArray *runs, G_GNUC_UNUSED Fallbacks *fallbacks)
{
    for (unsigned i = 0; space->agent->patches->len && i < runs->len; i++) {
        PageRun *run = &g_array_index(runs, PageRun, i);
        for (unsigned j = 0; run->type != PAGES_OBJECT && range_bytes(run->range) <= MIB &&
                             j < space->agent->patches->len;
             j++) {
            if (g_array_index(space->agent->patches, Patch, j).address - run->range.start <
                range_bytes(run->range))
                run->type = PAGES_OBJECT;
        }
    }
}

static void on_unwound(Task *task, const Backtrace *backtrace)
{
    if (agent_is_placed(agent_of(task)) && !agent_of(task)->is_declined)
        rules_teach(agent_of(task), task, backtrace);
}

/* Far more anonymous memory than blocks, in a program that may allocate without calling anything.
 */
static void check_for_hidden_heap(Agent *agent)
{
    const Ledger *ledger = agent->space->map->ledger;
    if (agent->may_hide_allocator &&
        ledger->peaks[METRIC_ANON].totals.bytes[METRIC_ANON] >
            4 * ledger->trackers[METRIC_HEAP]->peak_bytes + HIDDEN_HEAP_BYTES)
        agent_note_blind_spot(agent, "seems to have an allocator that is inlined");
}

static void before_exit(Task *task)
{
    records_abandon_calls(agent_of(task));
}

static void on_task_end(Task *task, const Ending *ending, G_GNUC_UNUSED bool stopped)
{
    Agent *agent = agent_of(task);
    if (!agent)
        return;
    rules_forget_stacks(agent, (Range){0}, task);
    if (agent->space->owner == task->tracee && (!ending || task->tracee->tasks.length == 1)) {
        records_abandon_calls(agent);
        check_for_hidden_heap(agent);
    }
}

static void on_end(Model *model)
{
    queue_for_each (space, AddressSpace, &model->spaces) {
        check_for_hidden_heap(space->agent);
        space->agent->blind_spot = "has outlived the recording";
        agent_silence(space->agent, NULL);
    }
}

static const Feature feature = {
    .drain = agent_drain,
    .freeze = freeze,
    .load = on_load,
    .fork = on_fork,
    .hand_over = on_hand_over,
    .event = on_event,
    .before_release = before_release,
    .label_pages = label_pages,
    .unwound = on_unwound,
    .before_exit = before_exit,
    .task_end = on_task_end,
    .space_end = on_space_end,
    .end = on_end,
};

void agent_start(Model *model)
{
    if (model->options->agent == AGENT_NO)
        return;
    model->agents = g_new0(Agents, 1);
    model->recorder->accounting.own_kind =
        recorder_kind(model->recorder, KIND_KERNEL, "[pagetrace]");
    model->agents->malloc_kind = recorder_kind(model->recorder, KIND_BLOCKS, NULL);
    if (model->options->heap)
        model_lose_metric(model, METRIC_HEAP, g_strdup("no allocator has been found yet"));
    model_add_feature(model, &feature);
}

static uint64_t unwind_entry(Agent *agent, Task *task, uint64_t address)
{
    Model *model = agent->space->model;
    Entry entry;
    Hook hook;
    if (!agent_read(agent, address, &entry, sizeof entry) ||
        !agent_read(agent, (uintptr_t)entry.hook, &hook, sizeof hook))
        return 0;
    Registers registers = {.abi = stub_arch == &arch_x86_64 ? ABI_X86_64 : ABI_AARCH64,
                           .pc = hook.pc};
    memcpy(registers.general, entry.registers, sizeof entry.registers);
    Task borrower = {.tid = task->tid, .tracee = agent->space->owner};
    Backtrace backtrace;
    task_backtrace(&borrower, &registers, agent->config.block_frames, &backtrace);
    rules_teach(agent, task_space(task) ? task : NULL, &backtrace);
    agent_write_config(agent);
    return model_intern_stack(model, &backtrace);
}

/* A vfork child that is not accounted still allocates from its parent's heap. */
uint64_t agent_answer(Model *model, Task *task, const Call *call)
{
    const Tracee *lender = task->tracee && task->tracee->lender_pid
                               ? tracee_find(model, task->tracee->lender_pid)
                               : task->tracee;
    Agent *agent = lender && lender->space ? lender->space->agent : NULL;
    if (!agent_is_placed(agent) || agent->is_declined)
        return 0;
    if (call->arguments[3] == ASK_UNWIND)
        return unwind_entry(agent, task, call->arguments[4]) + 1;
    if (agent->pending->len > PENDING_WORDS_MAX) /* the program waits, and so nothing is lost */
        agent_drain(model);
    fetch_all(model);
    records_fetch_one(agent, call->arguments[4]);
    model->agents->is_behind = true;
    return 1;
}

static void count_stop(Agent *agent, const Call *call, uint64_t site)
{
    const Model *model = agent->space->model;
    const uint64_t *given = call->arguments;
    bool runs = (call->id == CALL_MMAP || call->id == CALL_MPROTECT) && given[2] & PROT_EXEC;
    if (call->id < CALL_MMAP || call->id > CALL_MADVISE || call->word_bytes != 8 || runs ||
        model->touch || agent->is_declined || agent->space->owner->bars & BARS_CALLS)
        return;
    bool is_sampled = call->id == CALL_MPROTECT && given[1] <= 2 * model->page_bytes &&
                      given[2] == (PROT_READ | PROT_WRITE) && !model->options->exact_commits;
    hooks_count_stop(agent, site, call->number, is_sampled ? SMALL_COMMIT_WEIGHT : 1);
}

EntryOutcome agent_before_call(Task *task, const Call *call, uint64_t site, bool may_patch)
{
    Agent *agent = agent_of(task);
    if (!agent)
        return ENTRY_GOES_ON;
    const uint64_t *given = call->arguments;
    agent->uses_huge_pages |= call->id == CALL_MADVISE && given[2] == MADV_HUGEPAGE;
    if (call->id == CALL_MADVISE && !given[0] &&
        given[3] == PAGETRACE_REQUEST + PAGETRACE_FIND_HOOK && agent->custom_hook &&
        agent_is_placed(agent))
        agent->is_pinned |=
            agent_write(agent, given[4], &agent->custom_hook, sizeof agent->custom_hook);
    else if (may_patch)
        count_stop(agent, call, site);
    Placing placing = {agent, task, .at_entry = true};
    withdraw_before_call(&placing, call);
    if (!placing.is_remote)
        return ENTRY_GOES_ON;
    return placing_end(&placing) ? ENTRY_REWOUND : ENTRY_LOST;
}

bool agent_knows(const Task *task)
{
    const Agent *agent = agent_of(task);
    for (unsigned i = 0; i < agent->config.stack_count; i++) {
        if (agent->threads[i] == task && agent->config.stacks[i])
            return true;
    }
    return false;
}

bool agent_has_work(const Task *task)
{
    return agent_of(task) && hooks_are_due(agent_of(task));
}

bool agent_work(Task *task)
{
    Placing placing = {.agent = agent_of(task), .task = task};
    if (withdraw_allows_placing(placing.agent, task))
        hooks_place(&placing);
    return placing_end(&placing);
}

static void update(Agent *agent)
{
    Agents *agents = agent->space->model->agents;
    unsigned place = 0;
    for (const GList *link = agent->link.prev; link && place < CALL_TAKERS_MAX; link = link->prev)
        place++;
    agent->config.takes_calls =
        agent->has_call_hooks && place < CALL_TAKERS_MAX && !agent->space->maps_unreadable;
    agent->config.dates_blocks = agents->placed.length > 1;
    agent->space->has_unseen_calls = agent->config.takes_calls;
    agent->is_frozen &= !agent->config.takes_calls;
    if (agent->config.takes_calls)
        allowance_update(agent);
    agent_write_config(agent);
}

void agent_update(const Task *task)
{
    if (agent_is_placed(agent_of(task)))
        update(agent_of(task));
}

void agent_update_all(Model *model)
{
    if (!model->agents)
        return;
    queue_for_each (agent, Agent, &model->agents->placed) {
        if (agent->has_call_hooks ||
            agent->config.dates_blocks != (model->agents->placed.length > 1))
            update(agent);
    }
}

void agent_before_detach(Model *model)
{
    if (!model->agents)
        return;
    queue_for_each (agent, Agent, &model->agents->placed) {
        agent->config.takes_blocks = false;
        agent_write_config(agent);
        records_fetch(agent);
        place_remove_patches(agent, NULL);
    }
    apply_and_mend(model);
}
