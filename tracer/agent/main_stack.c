#include "tracer/agent/main_stack.h"

/* Its lowest piece, or NULL. */
static const Mapping *find_bottom(Agent *agent)
{
    RangeMap *mappings = agent->space->map->mappings;
    for (const Mapping *at = agent->stack_top ? NULL : range_map_first(mappings, RANGE_ALL); at;
         at = range_map_next(mappings, at, RANGE_ALL))
        agent->stack_top = at->grows_down ? at->range.end : agent->stack_top;
    const Mapping *bottom = NULL, *lower;
    while (
        (lower = range_map_at(mappings, (bottom ? bottom->range.start : agent->stack_top) - 1)) &&
        lower->grows_down)
        bottom = lower;
    return bottom;
}

void main_stack_look(Agent *agent)
{
    agent->stack_growth = (Mapping){0};
    const Mapping *bottom = find_bottom(agent);
    g_autofree char *status = bottom ? proc_files_read(&agent->space->files, PROC_STATUS) : NULL;
    uint64_t start = agent->stack_top - proc_bytes(status, "VmStk");
    if (!bottom || start >= bottom->range.start ||
        range_map_first(agent->space->map->mappings, (Range){start, bottom->range.start}))
        return;
    agent->stack_growth = *bottom;
    agent->stack_growth.range = (Range){start, bottom->range.start};
    agent->kernel_peak_bytes = proc_bytes(status, "VmPeak");
}

void main_stack_check_peak(Agent *agent)
{
    MemoryMap *map = agent->space->map;
    uint64_t bytes = range_bytes(agent->stack_growth.range);
    if (bytes && map->bytes[METRIC_MAPPED] + bytes == agent->kernel_peak_bytes) {
        memory_map_map(map, &agent->stack_growth);
        agent->stack_growth = (Mapping){0};
    }
}
