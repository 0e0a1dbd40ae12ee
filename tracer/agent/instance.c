#include "tracer/agent/instance.h"

#include <unistd.h>

enum { ABSENCES_MAX = 3 };
#define PARTIAL "The heap figures are partial: %s."

bool agent_read(Agent *agent, uint64_t address, void *buffer, size_t size)
{
    return pread(proc_files_fd(&agent->space->files, PROC_MEM), buffer, size, (off_t)address) ==
           (ssize_t)size;
}

bool agent_write(Agent *agent, uint64_t address, const void *bytes, size_t size)
{
    return pwrite(proc_files_fd(&agent->space->files, PROC_MEM), bytes, size, (off_t)address) ==
           (ssize_t)size;
}

void agent_write_config(Agent *agent)
{
    const uint64_t *wanted = (uint64_t *)&agent->config, *written = (uint64_t *)&agent->written;
    size_t first = 0, end = sizeof(Config) / sizeof *wanted;
    if (!agent_is_placed(agent) || agent->space->state == SPACE_EXECING ||
        memcmp(wanted, written, sizeof(Config)) == 0)
        return;
    while (wanted[first] == written[first])
        first++;
    while (wanted[end - 1] == written[end - 1])
        end--;
    agent_write(agent, agent->config_address + first * sizeof *wanted, wanted + first,
                (end - first) * sizeof *wanted);
    agent->written = agent->config;
}

void agent_renew_seed(Agent *agent)
{
    agent->config.seed = hash_mix(0, ++agent->space->model->agents->seeds);
}

void agent_note_blind_spot(Agent *agent, const char *reason)
{
    Model *model = agent->space->model;
    if (!model->options->heap || agent->blind_spot)
        return;
    agent->blind_spot = reason;
    Profile *facts = model->recorder->facts;
    g_autofree char *text = g_strjoin(" ", process_name(agent->space->owner->record), reason, NULL);
    if (!model->agents->has_figures && !facts->heap_partial)
        facts->unavailable[METRIC_HEAP] = profile_intern(facts, text);
    facts->heap_partial = facts->heap_partial ?: profile_intern(facts, text);
    if (model->agents->has_figures && model->agents->absences++ < ABSENCES_MAX)
        profile_add_note(facts, PARTIAL, text);
}

void agent_note_figures(Model *model)
{
    Profile *facts = model->recorder->facts;
    if (!model->agents->has_figures && facts->heap_partial)
        profile_add_note(facts, PARTIAL, facts->heap_partial);
    model->agents->has_figures = true;
    facts->unavailable[METRIC_HEAP] = NULL;
}

void agent_silence(Agent *agent, const char *reason)
{
    agent_note_blind_spot(agent, reason);
    agent->is_declined = true;
    agent->config.takes_calls = agent->config.takes_blocks = agent->has_call_hooks = false;
    agent->space->has_unseen_calls = false;
    agent_write_config(agent);
}
