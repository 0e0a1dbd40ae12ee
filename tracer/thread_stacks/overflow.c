#include "base/units.h"
#include "tracer/kernel/guard.h"
#include "tracer/model/counters.h"
#include "tracer/model/reconcile.h"
#include "tracer/model/unwind.h"
#include "tracer/thread_stacks/thread_stacks.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/ptrace.h>

static bool is_writable(AddressSpace *space, uint64_t address)
{
    const Mapping *mapping = range_map_at(space->map->mappings, address);
    return mapping && mapping->prot & PROT_WRITE && !guard_is_at(&space->files, address);
}

static bool has_room(AddressSpace *space, uint64_t fault, uint64_t pointer)
{
    enum { RED_ZONE_BYTES = 256 };
    return is_writable(space, fault) ||
           (fault > pointer && is_writable(space, pointer - RED_ZONE_BYTES));
}

void overflow_check(Task *task)
{
    enum { NEAR_BYTES = 128 * KIB };
    AddressSpace *space = task_space(task);
    siginfo_t info;
    Cpu cpu;
    if (!space || ptrace(PTRACE_GETSIGINFO, task->tid, NULL, &info) < 0 || info.si_code <= 0 ||
        !info.si_addr || !cpu_read(task->tid, &cpu))
        return;
    task->overflow = 0;
    uint64_t fault = (uintptr_t)info.si_addr, pointer = cpu_stack_pointer(&cpu);
    if (fault + NEAR_BYTES < pointer || fault > pointer + 64 * MIB ||
        has_room(space, fault, pointer))
        return;
    reconcile_if_off(space, counters_read(space), true); /* the main stack may have grown */
    if (!has_room(space, fault, pointer))
        task->overflow = task_unwind(task, &cpu, false);
}
