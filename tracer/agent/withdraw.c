#include "tracer/agent/withdraw.h"

#include "tracer/agent/records.h"
#include "tracer/agent/sandbox.h"
#include "tracer/kernel/filter.h"
#include "tracer/model/unwind.h"

#include <linux/capability.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/resource.h>

/* Blocks were asked for, so the agent stays under a limit that leaves this many times its size. */
enum { ROOM_FACTOR = 16 };
#define LIMITED "has too low a limit on its memory"
#define SANDBOXED "has a seccomp filter that refuses the agent's calls"

static bool leaves_room(const Agent *agent, uint64_t limit, Metric metric)
{
    const Model *model = agent->space->model;
    return limit == RLIM_INFINITY ||
           (model->options->heap &&
            limit > agent->space->map->bytes[metric] + ROOM_FACTOR * place_size_bytes(model));
}

/* prlimit would refuse a process of another user. `title` is that of its line in the limits file.
 */
static uint64_t limit_of(const Agent *agent, const char *title)
{
    g_autofree char *limits = proc_dir_read(&agent->space->files.dir, "limits", NULL);
    const char *line = limits ? strstr(limits, title) : NULL;
    char *end = NULL;
    uint64_t limit = line ? g_ascii_strtoull(line + strlen(title), &end, 10) : 0;
    return line && end == line + strlen(title) ? RLIM_INFINITY : limit;
}

bool withdraw_allows_placing(Agent *agent, Task *task)
{
    const Model *model = agent->space->model;
    if (model->attached && !agent_is_placed(agent))
        task->tracee->bars |= task->tracee->has_execed ? 0 : sandbox_judge_present(model, task);
    if (task->tracee->bars & BARS_PLACING) {
        agent_note_blind_spot(agent, SANDBOXED);
        agent->is_declined = !agent_is_placed(agent);
        agent->code_generation = agent->space->code.generation;
        g_array_set_size(agent->hot_sites, 0);
        agent->needs_patches_again = false;
        return false;
    }
    if (agent->space->maps_unreadable)
        agent_silence(agent, "cannot be read by pagetrace");
    else if (!agent_is_placed(agent) &&
             (!leaves_room(agent, limit_of(agent, "Max address space"), METRIC_MAPPED) ||
              !leaves_room(agent, limit_of(agent, "Max data size"), METRIC_COMMITTED)))
        agent_silence(agent, LIMITED);
    return !agent->is_declined;
}

static bool may_be_inside(Task *task)
{
    Cpu cpu;
    if (!space_has_one_thread(task_space(task)) || !cpu_read(task->tid, &cpu))
        return true;
    Registers registers = cpu_registers(&cpu);
    registers.pc--;
    Backtrace backtrace;
    task_backtrace(task, &registers, UNWIND_FRAMES_MAX, &backtrace);
    return backtrace.has_hidden || backtrace.cut_short;
}

/* If a thread can be inside it, it only falls silent: an exception may yet have to pass it. */
static void withdraw(Placing *placing, const char *reason)
{
    Agent *agent = placing->agent;
    if (agent->space->has_unseen_calls)
        model_notify(agent->space->model, freeze, agent->space);
    agent_silence(agent, reason);
    if (!agent_is_placed(agent))
        return;
    if (agent->is_pinned || placing->task->tracee->bars & BARS_PLACING ||
        may_be_inside(placing->task))
        return;
    place_remove_patches(agent, placing->task);
    if (!agent->patches->len)
        place_unmap(placing);
}

/* Other threads may get the filter too, at once, so the gates are closed under them. */
static void before_filter(Placing *placing, unsigned bars)
{
    Agent *agent = placing->agent;
    placing->task->tracee->bars |= bars;
    if (!agent_is_placed(agent) || !(bars & (BARS_CALLS | BARS_ASKING)))
        return;
    if (agent->space->has_unseen_calls)
        model_notify(agent->space->model, freeze, agent->space);
    agent->has_call_hooks = false;
    place_close_gate(agent, agent->exports.call_gate);
    if (bars & BARS_ASKING) {
        agent_silence(agent, SANDBOXED);
        place_close_gate(agent, agent->exports.ask_gate);
    }
}

static void before_limit(Placing *placing, uint32_t resource, uint64_t address)
{
    uint64_t limit;
    if ((resource == RLIMIT_AS || resource == RLIMIT_DATA) &&
        space_read(placing->task, address, &limit, sizeof limit) == sizeof limit &&
        !leaves_room(placing->agent, limit,
                     resource == RLIMIT_AS ? METRIC_MAPPED : METRIC_COMMITTED))
        withdraw(placing, LIMITED);
}

static void before_locking(Placing *placing)
{
    g_autofree char *status = proc_files_read(&placing->agent->space->files, PROC_STATUS);
    if (!(proc_number(status, "CapEff", 16) >> CAP_IPC_LOCK & 1) &&
        !leaves_room(placing->agent, limit_of(placing->agent, "Max locked memory"), METRIC_MAPPED))
        withdraw(placing, "locks its memory under too low a limit");
}

/* The agent reads the processor's counter, which PR_SET_TSC can make fault. Syscall user dispatch
 * refuses calls by their address, and the agent's is never among those allowed. */
void withdraw_before_call(Placing *placing, const Call *call)
{
    const uint64_t *given = call->arguments;
    bool is_prctl = call->id == CALL_PRCTL;
    if ((call->id == CALL_SECCOMP && (uint32_t)given[0] == SECCOMP_SET_MODE_FILTER) ||
        (is_prctl && (uint32_t)given[0] == PR_SET_SECCOMP && given[1] == SECCOMP_MODE_FILTER))
        before_filter(placing, call->word_bytes == 8 ? sandbox_judge_new(placing->task, given[2])
                                                     : BARS_ALL);
    else if (is_prctl &&
             ((uint32_t)given[0] == PR_SET_TSC || (uint32_t)given[0] == PRCTL_SET_DISPATCH))
        before_filter(placing, BARS_ALL);
    else if (call->id == CALL_SETRLIMIT)
        before_limit(placing, given[0], given[1]);
    else if (call->id == CALL_PRLIMIT &&
             (!(int)given[0] || (int)given[0] == placing->task->tracee->pid))
        before_limit(placing, given[1], given[2]);
    else if (call->id == CALL_MLOCKALL)
        before_locking(placing);
}

void withdraw_if_in_the_way(Agent *agent, const Task *task, Range range)
{
    bool is_in_the_way = range_bytes(range_overlap(range, agent->region));
    for (unsigned i = 0; i < agent->islands->len; i++)
        is_in_the_way |=
            range_bytes(range_overlap(range, g_array_index(agent->islands, Island, i).range)) > 0;
    if (!is_in_the_way)
        return;
    if (agent->space->has_unseen_calls)
        model_notify(agent->space->model, freeze, agent->space);
    agent_silence(agent, "took the agent's addresses");
    place_remove_patches(agent, task);
    records_abandon_calls(agent);
    agent->region = (Range){0};
    g_queue_unlink(&agent->space->model->agents->placed, &agent->link);
}
