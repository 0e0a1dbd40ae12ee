#include "symbols/elf/module_set.h"

#include "symbols/elf/debug_file.h"

#include <errno.h>
#include <inttypes.h>

/* File systems stamp files with a clock that ticks as seldom as this. */
#define TIMESTAMP_TICK_US (2 * G_USEC_PER_SEC)
/* A build runs the same few programs again and again, so idle modules stay open for a while. */
#define IDLE_MAX_US (2 * G_USEC_PER_SEC)
#define IDLE_MAX_MODULES 64
#define IDLE_MAX_COPIED_BYTES (32 << 20)

struct ModuleSet {
    GMutex lock;
    GHashTable *modules;
    GHashTable *by_key; /* a module's identity or place -> Module * */
    GQueue idle;        /* oldest first */
    size_t idle_copied_bytes;
    uint64_t clock;
    FileBudget budget;
};

static void close_files(Module *module)
{
    if (module->rules)
        module->destroy_rules(g_steal_pointer(&module->rules));
    g_clear_pointer(&module->allocators, g_free);
    g_clear_pointer(&module->shared_debug_file, elf_file_destroy);
    g_clear_pointer(&module->debug_file, elf_file_destroy);
    g_clear_pointer(&module->file, elf_file_destroy);
    g_clear_pointer(&module->perf_map_path, g_free);
    module->closed = true;
}

static void drop_key(ModuleSet *set, char **key)
{
    if (*key)
        g_hash_table_remove(set->by_key, *key);
    g_clear_pointer(key, g_free);
}

static void module_destroy(void *pointer)
{
    Module *module = pointer;
    close_files(module);
    drop_key(module->set, &module->identity);
    drop_key(module->set, &module->place);
    g_free(module->path);
    g_free(module);
}

ModuleSet *module_set_create(void)
{
    elf_version(EV_CURRENT);
    ModuleSet *set = g_new0(ModuleSet, 1);
    g_mutex_init(&set->lock);
    set->modules = g_hash_table_new_full(NULL, NULL, module_destroy, NULL);
    set->by_key = g_hash_table_new(g_str_hash, g_str_equal);
    file_budget_init(&set->budget);
    return set;
}

void module_set_destroy(ModuleSet *set)
{
    g_hash_table_unref(set->modules);
    g_hash_table_unref(set->by_key);
    g_mutex_clear(&set->lock);
    g_free(set);
}

static size_t copied_bytes(const Module *module)
{
    const ElfFile *files[] = {module->file, module->debug_file, module->shared_debug_file};
    size_t bytes = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++)
        bytes += files[i] ? file_image_copied_bytes(files[i]->image) : 0;
    return bytes;
}

static void end_idleness(Module *module)
{
    if (!module->idle_link.data)
        return;
    g_queue_unlink(&module->set->idle, &module->idle_link);
    module->idle_link.data = NULL;
    module->set->idle_copied_bytes -= copied_bytes(module);
}

static Module *use_locked(Module *module)
{
    end_idleness(module);
    module->users++;
    return module;
}

Module *module_use(Module *module)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&module->set->lock);
    return use_locked(module);
}

void module_release(Module *module)
{
    ModuleSet *set = module->set;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&set->lock);
    if (--module->users)
        return;
    if (!module->kept && !module->file) {
        g_hash_table_remove(set->modules, module);
        return;
    }
    module->idle_clock = ++set->clock;
    module->idle_since_us = g_get_monotonic_time();
    module->idle_link.data = module;
    g_queue_push_tail_link(&set->idle, &module->idle_link);
    set->idle_copied_bytes += copied_bytes(module);
}

void module_keep(Module *module)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&module->set->lock);
    module->kept = true;
}

uint64_t module_set_clock(ModuleSet *set)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&set->lock);
    return set->clock;
}

static bool has_more_idle_than(const ModuleSet *set, unsigned limits)
{
    return set->idle.length > limits * IDLE_MAX_MODULES ||
           set->idle_copied_bytes > (size_t)limits * IDLE_MAX_COPIED_BYTES;
}

IdleLevel module_set_idle_level(ModuleSet *set)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&set->lock);
    if (has_more_idle_than(set, 1))
        return has_more_idle_than(set, 3) ? IDLE_TOO_MANY : IDLE_MANY;
    return set->idle.length ? IDLE_SOME : IDLE_NONE;
}

/* Generated code never comes back, so its module is looked at with the lock let go. */
static void close_module(Module *module, void (*last_look)(void *, Module *), void *context)
{
    ModuleSet *set = module->set;
    bool generated = !module->path;
    end_idleness(module);
    if (!module->kept) {
        g_hash_table_remove(set->modules, module);
        return;
    }
    if (generated)
        g_mutex_unlock(&set->lock);
    last_look(context, module);
    if (generated)
        g_mutex_lock(&set->lock);
    close_files(module);
    drop_key(set, &module->place);
    if (!module->settled)
        drop_key(set, &module->identity);
}

void module_set_close_idle(ModuleSet *set, uint64_t clock, bool all,
                           void (*last_look)(void *context, Module *module), void *context)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&set->lock);
    int64_t now_us = g_get_monotonic_time();
    for (Module *oldest; (oldest = g_queue_peek_head(&set->idle)) && oldest->idle_clock <= clock;) {
        if (!all && !has_more_idle_than(set, 1) && now_us - oldest->idle_since_us < IDLE_MAX_US)
            return;
        close_module(oldest, last_look, context);
    }
}

/* Makes a module of `files` and takes them, unless one with that identity is open and settled. */
static Module *add_module(ModuleSet *set, const char *identity, const char *path, Module *files)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&set->lock);
    Module *module = identity ? g_hash_table_lookup(set->by_key, identity) : NULL;
    if (module && !module->settled)
        drop_key(set, &module->identity);
    if (!module || !module->settled) {
        module = g_new(Module, 1);
        *module = (Module){
            .set = set, .path = g_strdup(path), .identity = g_strdup(identity), .closed = true};
        g_hash_table_add(set->modules, module);
        if (identity)
            g_hash_table_insert(set->by_key, module->identity, module);
    }
    if (module->closed) {
        module->file = g_steal_pointer(&files->file);
        module->debug_file = g_steal_pointer(&files->debug_file);
        module->shared_debug_file = g_steal_pointer(&files->shared_debug_file);
        module->trouble = files->trouble;
        module->inode = files->inode;
        module->settled = files->settled;
        module->closed = false;
    }
    return use_locked(module);
}

static Module *find_open(ModuleSet *set, const char *identity, bool must_be_settled)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&set->lock);
    Module *module = g_hash_table_lookup(set->by_key, identity);
    return module && !module->closed && (module->settled || !must_be_settled) ? use_locked(module)
                                                                              : NULL;
}

static void find_debug_files(ModuleSet *set, Module *files, const char *path, const char *root)
{
    g_autofree char *debug_path = NULL;
    if (!elf_file_section(files->file, ".debug_info"))
        files->debug_file = debug_file_find(files->file, path, root, &set->budget, &debug_path);
    files->shared_debug_file = debug_file_find_shared(files->debug_file ?: files->file,
                                                      debug_path ?: path, root, &set->budget);
}

static int64_t microseconds(struct timespec time)
{
    return time.tv_sec * G_USEC_PER_SEC + time.tv_nsec / 1000;
}

static char *identity_of_file(const char *path, const struct stat *status)
{
    return g_strdup_printf("%jx %jx %jx %" PRIx64 " %" PRIx64 " %s", (uintmax_t)status->st_dev,
                           (uintmax_t)status->st_ino, (uintmax_t)status->st_size,
                           microseconds(status->st_mtim), microseconds(status->st_ctim), path);
}

Module *module_set_find_file(ModuleSet *set, const char *path, const struct stat *status)
{
    g_autofree char *identity = identity_of_file(path, status);
    return find_open(set, identity, true);
}

static char *place_of_file(const char *path, uint64_t device, uint64_t inode)
{
    return g_strdup_printf("place %" PRIx64 " %" PRIx64 " %s", device, inode, path);
}

Module *module_set_find_in_use(ModuleSet *set, const char *path, uint64_t device, uint64_t inode)
{
    g_autofree char *place = place_of_file(path, device, inode);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&set->lock);
    Module *module = g_hash_table_lookup(set->by_key, place);
    return module && module->users && module->settled ? use_locked(module) : NULL;
}

void module_set_device(Module *module, uint64_t device)
{
    ModuleSet *set = module->set;
    char *place = place_of_file(module->path, device, module->inode);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&set->lock);
    Module *former = g_hash_table_lookup(set->by_key, place);
    if (former)
        drop_key(set, &former->place);
    drop_key(set, &module->place);
    module->place = place;
    g_hash_table_insert(set->by_key, place, module);
}

/* Within one tick, a file can be rewritten or its inode reused with no change to its identity. So
 * until it has settled, the contents decide. */
static Module *find_same_contents(ModuleSet *set, const char *identity, const Module *files)
{
    Module *module = find_open(set, identity, false);
    if (!module)
        return NULL;
    if (files->file &&
        !(module->file && file_image_same(module->file->image, files->file->image))) {
        module_release(module);
        return NULL;
    }
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&set->lock);
    module->settled |= files->settled;
    return module;
}

Module *module_set_open_file(ModuleSet *set, const char *path, const char *open_path,
                             const char *root)
{
    open_path = open_path ?: path;
    struct stat status;
    if (stat(open_path, &status))
        return module_set_open_unread(set, path, g_strerror(errno));
    g_autofree char *identity = identity_of_file(path, &status);
    Module *module = find_open(set, identity, true);
    if (module)
        return module;
    Module files = {.inode = status.st_ino,
                    .settled =
                        g_get_real_time() - microseconds(status.st_ctim) > TIMESTAMP_TICK_US};
    FileImage *image = file_image_open(open_path, &set->budget, true);
    const char *trouble = image || errno == ENOEXEC ? "it is not ELF" : g_strerror(errno);
    files.file = elf_file_create(image);
    files.trouble = files.file ? NULL : trouble;
    module = find_same_contents(set, identity, &files);
    if (!module && files.file)
        find_debug_files(set, &files, path, root);
    module = module ?: add_module(set, identity, path, &files);
    close_files(&files);
    return module;
}

Module *module_set_open_unread(ModuleSet *set, const char *path, const char *trouble)
{
    g_autofree char *identity = g_strdup_printf("unread %s: %s", trouble, path);
    return add_module(set, identity, path, &(Module){.trouble = trouble, .settled = true});
}

Module *module_set_open_image(ModuleSet *set, const char *name, const void *bytes, size_t size)
{
    g_autofree char *sum = g_compute_checksum_for_data(G_CHECKSUM_MD5, bytes, size);
    g_autofree char *identity = g_strdup_printf("image %s %s", sum, name);
    Module files = {.file = elf_file_create(file_image_copy((Bytes){bytes, size})),
                    .settled = true};
    Module *module = add_module(set, identity, name, &files);
    close_files(&files);
    return module;
}

Module *module_set_open_generated(ModuleSet *set, const char *perf_map_path, unsigned owner_uid)
{
    Module *module = add_module(set, NULL, NULL, &(Module){0});
    module->perf_map_path = g_strdup(perf_map_path);
    module->owner_uid = owner_uid;
    return module;
}
