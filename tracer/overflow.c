#include "tracer/overflow.h"

#include "profile/units.h"
#include "tracer/audit.h"
#include "tracer/guard.h"
#include "tracer/image.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/ptrace.h>

static bool is_writable(Image *image, uint64_t address)
{
    const Mapping *mapping = range_map_at(image->space->mappings, address);
    return mapping && mapping->prot & PROT_WRITE && !guard_is_at(&image->files, address);
}

static bool has_room(Image *image, uint64_t fault, uint64_t pointer)
{
    enum { RED_ZONE_BYTES = 256 };
    return is_writable(image, fault) ||
           (fault > pointer && is_writable(image, pointer - RED_ZONE_BYTES));
}

void overflow_check(Task *task)
{
    enum { NEAR_BYTES = 128 * KIB };
    Image *image = task_image(task);
    siginfo_t info;
    Cpu cpu;
    if (!image || ptrace(PTRACE_GETSIGINFO, task->tid, NULL, &info) < 0 || info.si_code <= 0 ||
        !info.si_addr || !cpu_read(task->tid, &cpu))
        return;
    task->overflow = 0;
    uint64_t fault = (uintptr_t)info.si_addr, pointer = cpu_stack_pointer(&cpu);
    if (fault + NEAR_BYTES < pointer || fault > pointer + 64 * MIB ||
        has_room(image, fault, pointer))
        return;
    audit_check(image, image_read_counters(image), true); /* the main stack may have grown */
    if (!has_room(image, fault, pointer))
        task->overflow = image_unwind(task, &cpu, false);
}
