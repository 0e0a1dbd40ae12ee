#include "tracer/model/backing.h"

#include "base/units.h"
#include "tracer/kernel/mounts.h"

#include <linux/magic.h>
#include <linux/mman.h>
#include <sys/sysmacros.h>
#include <unistd.h>

struct Backings {
    GHashTable *file_systems; /* by device */
    uint64_t huge_page_bytes, shared_objects;
};

static struct Backings *backings_of(Model *model)
{
    if (!model->backings) {
        model->backings = g_new0(struct Backings, 1);
        model->backings->file_systems = g_hash_table_new_full(hash_wide_key, NULL, NULL, g_free);
    }
    return model->backings;
}

void backing_forget_devices(Model *model)
{
    g_hash_table_remove_all(backings_of(model)->file_systems);
}

/* `link` is a descriptor's entry in /proc, or NULL. */
static FileSystem file_system_of(AddressSpace *space, uint64_t device, const char *path,
                                 const char *link)
{
    Model *model = space->model;
    FileSystem *known = g_hash_table_lookup(backings_of(model)->file_systems, (void *)device);
    if (known)
        return *known;
    FileSystem system = {0};
    struct statfs status;
    if (!mounts_find(&space->files.dir, device, &system) && g_str_has_prefix(path, "/memfd:")) {
        /* The kernel's own mounts are in no table, and never wait. */
        if (!link || statfs(link, &status) < 0)
            return system;
        if (status.f_type == HUGETLBFS_MAGIC)
            system.huge_shift = g_bit_storage(status.f_bsize) - 1;
    }
    g_hash_table_insert(backings_of(model)->file_systems, (void *)device,
                        g_memdup2(&system, sizeof system));
    return system;
}

static uint8_t default_huge_shift(Model *model)
{
    if (!backings_of(model)->huge_page_bytes) {
        g_autofree char *meminfo = proc_dir_read(&(ProcDir){"/proc"}, "meminfo", NULL);
        backings_of(model)->huge_page_bytes = proc_bytes(meminfo, "Hugepagesize") ?: 2 * MIB;
    }
    return g_bit_storage(backings_of(model)->huge_page_bytes) - 1;
}

/* The name that the kernel gives shared memory that has no file; NULL for a real file. */
static const char *shared_memory_name(const char *path)
{
    if (g_str_has_prefix(path, "/memfd:"))
        return path + 1;
    if (g_str_has_prefix(path, "/SYSV"))
        return "System V";
    return strcmp(path, "/dev/zero") == 0 ? "" : NULL;
}

/* stat and maps disagree on the device of some file systems, so the path stands in for it. */
static uint64_t object_of_file(const char *path, uint64_t inode)
{
    return ((uint64_t)g_str_hash(path) << 31 ^ inode) & INT64_MAX;
}

static void describe_file(Model *model, Mapping *mapping, const char *path, uint64_t inode,
                          FileSystem system)
{
    const char *shared_name = shared_memory_name(path);
    mapping->object = object_of_file(path, inode);
    mapping->huge_shift =
        strcmp(path, "/anon_hugepage") == 0 ? default_huge_shift(model) : system.huge_shift;
    mapping->shmem = !mapping->huge_shift && (system.shmem || shared_name);
    mapping->served = system.served;
    Recorder *recorder = model->recorder;
    if (mapping->huge_shift)
        mapping->kind = recorder_kind(recorder, KIND_HUGETLB, NULL);
    else if (shared_name)
        mapping->kind = recorder_kind(recorder, KIND_SHARED, *shared_name ? shared_name : NULL);
    else
        mapping->kind = recorder_kind(
            recorder, system.shmem && mapping->shared ? KIND_SHARED : KIND_FILE, path);
}

static void describe_anonymous(Model *model, Mapping *mapping, uint64_t flags)
{
    mapping->offset = 0;
    mapping->grows_down = flags & MAP_GROWSDOWN;
    mapping->kind = flags & (MAP_STACK | MAP_GROWSDOWN) ? KIND_ID_STACK : KIND_ID_ANONYMOUS;
    if (flags & MAP_HUGETLB) {
        mapping->huge_shift =
            (flags >> MAP_HUGE_SHIFT & MAP_HUGE_MASK) ?: default_huge_shift(model);
        mapping->kind = recorder_kind(model->recorder, KIND_HUGETLB, NULL);
    } else if (mapping->shared) {
        mapping->object = UINT64_MAX - backings_of(model)->shared_objects++;
        mapping->shmem = true;
        mapping->kind = recorder_kind(model->recorder, KIND_SHARED, NULL);
    }
}

void backing_of_file(AddressSpace *space, Mapping *mapping, uint64_t flags, const char *path,
                     const struct stat *status, const char *link)
{
    Model *model = space->model;
    bool is_device = path && (S_ISCHR(status->st_mode) || S_ISBLK(status->st_mode));
    bool is_zero = is_device && S_ISCHR(status->st_mode) && status->st_rdev == makedev(1, 5);
    if (flags & MAP_ANONYMOUS || is_zero)
        describe_anonymous(model, mapping, flags);
    else if (!path)
        mapping->kind = recorder_kind(model->recorder, KIND_FILE, NULL);
    else
        describe_file(model, mapping, path, status->st_ino,
                      is_device ? (FileSystem){0}
                                : file_system_of(space, status->st_dev, path, link));
}

static uint32_t kind_of_label(Recorder *recorder, const char *label)
{
    if (!*label)
        return KIND_ID_ANONYMOUS;
    if (strcmp(label, "[heap]") == 0)
        return KIND_ID_BRK;
    if (strcmp(label, "[stack]") == 0)
        return KIND_ID_STACK;
    const char *colon = strchr(label, ':');
    if (!colon || !g_str_has_prefix(label, "[anon"))
        return recorder_kind(recorder, KIND_KERNEL, label);
    g_autofree char *name = g_strndup(colon + 1, strcspn(colon + 1, "]"));
    return recorder_kind(recorder, KIND_NAMED, name);
}

Mapping backing_of_entry(AddressSpace *space, const MapsEntry *entry, uint32_t stack)
{
    Model *model = space->model;
    Mapping mapping = {
        .range = entry->range, .map_stack = stack, .prot = entry->prot, .shared = entry->shared};
    if (!*entry->name || *entry->name == '[') {
        mapping.kind = kind_of_label(model->recorder, entry->name);
        mapping.grows_down = mapping.kind == KIND_ID_STACK;
        mapping.shmem = g_str_has_prefix(entry->name, "[anon_shmem:");
        /* All processes share the vdso's pages. */
        mapping.object = strcmp(entry->name, "[vdso]") == 0 ? 1 : entry->inode;
        return mapping;
    }
    g_autofree char *path = maps_entry_path(entry);
    bool device = g_str_has_prefix(path, "/dev/") && !g_str_has_prefix(path, "/dev/shm/") &&
                  !g_str_has_prefix(path, "/dev/hugepages/");
    mapping.offset = entry->offset;
    describe_file(model, &mapping, path, entry->inode,
                  device ? (FileSystem){0} : file_system_of(space, entry->device, path, NULL));
    space->maps_served_files |= mapping.served;
    return mapping;
}
