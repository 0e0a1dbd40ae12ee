#include "tracer/model/address_space.h"

#include <errno.h>
#include <sys/uio.h>

enum { STAT_START_BRK = 47, SERVED_READ_MAX_US = 100 * 1000 };

void space_share(AddressSpace *space, Tracee *user)
{
    user->space = space;
    user->space_link.data = user;
    g_queue_push_tail_link(&space->users, &user->space_link);
}

AddressSpace *space_create(Model *model, Tracee *owner, int tid, const AddressSpace *parent)
{
    AddressSpace *space = g_new(AddressSpace, 1);
    *space = (AddressSpace){
        .model = model,
        .owner = owner,
        .link.data = space,
        .map =
            parent ? memory_map_fork(parent->map, owner->ledger) : memory_map_create(owner->ledger),
        .code = {.library = &model->library, .files = &space->files},
        .family = parent ? parent->family : g_new0(Family, 1),
    };
    space->family->members++;
    g_queue_push_tail_link(&model->spaces, &space->link);
    space_share(space, owner);
    proc_files_init(&space->files, &model->procfs, owner->pid, tid);
    process_code_init(&space->code, parent ? &parent->code : NULL, owner->pid, model->attached);
    if (parent) {
        space->brk = parent->brk;
        space->maps_served_files = parent->maps_served_files;
        space->maps_unreadable =
            parent->maps_unreadable || space->files.errors[PROC_MAPS] == EACCES;
    }
    return space;
}

void space_destroy(AddressSpace *space)
{
    if (--space->family->members == 0)
        g_free(space->family);
    g_clear_pointer(&space->scan, scan_destroy);
    memory_map_destroy(space->map);
    process_code_clear(&space->code);
    unwinder_destroy(space->code.unwinder);
    proc_files_deinit(&space->files);
    g_queue_unlink(&space->model->spaces, &space->link);
    g_free(space);
}

void space_note_change(AddressSpace *space)
{
    space->scan_is_current = space->model->census_is_current = false;
}

void space_find_brk(AddressSpace *space)
{
    g_autofree char *stat = proc_dir_read(&space->files.dir, "stat", NULL);
    space->brk.start = space->brk.end = proc_stat_field(stat, STAT_START_BRK);
    Range above = {space->brk.start, UINT64_MAX};
    range_map_for_each (mapping, space->map->mappings, above) {
        if (mapping->kind == KIND_ID_BRK)
            space->brk.end = mapping->range.end;
    }
}

typedef struct {
    int tid;
    struct iovec remote;
    ssize_t got;
    char bytes[];
} ServedRead;

static void read_served(void *pointer)
{
    ServedRead *read = pointer;
    struct iovec local = {read->bytes, read->remote.iov_len};
    read->got = process_vm_readv(read->tid, &local, 1, &read->remote, 1, 0);
}

static bool is_served(const AddressSpace *space, Range range)
{
    range_map_for_each (mapping, space->map->mappings, range) {
        if (mapping->served)
            return true;
    }
    return false;
}

size_t space_read(Task *task, uint64_t address, void *buffer, size_t size)
{
    AddressSpace *space = task_space(task);
    if (!space->maps_served_files || !is_served(space, (Range){address, address + size}))
        return proc_read_memory(&space->files, task->tid, address, buffer, size);
    /* The page's server may be waiting for us. */
    ServedRead *read = g_malloc(sizeof *read + size);
    *read = (ServedRead){.tid = task->tid, .remote = {(void *)address, size}};
    Job *job = job_start(space->model->library.readers, read_served, read, g_free);
    bool done = job_await(job, g_get_monotonic_time() + SERVED_READ_MAX_US);
    size_t got = done ? MAX(read->got, 0) : 0;
    memcpy(buffer, read->bytes, got);
    job_drop(job);
    return got;
}

char *space_read_string(Task *task, uint64_t address, size_t limit)
{
    g_autofree char *bytes = g_malloc(limit);
    size_t got = space_read(task, address, bytes, limit);
    return got ? g_strndup(bytes, got) : NULL;
}
