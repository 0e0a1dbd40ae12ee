#include "tracer/code/process_code.h"

#include "base/queue.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    BRIEF_WAIT_US = 1000,          /* for which all other processes wait too */
    HOLD_MAX_US = 5 * 1000 * 1000, /* then the program goes on without that file's names */
};

typedef enum { VIA_DESCRIPTOR, VIA_EXEC, VIA_MAPS } Route;

typedef struct {
    Job *job;
    int64_t since_us;
    ModuleSet *modules;
    ProcDir dir;
    Route route;
    int fd;
    char *path;
    MapsEntry entry; /* without its name */
    Module *stand_in, *module;
} Request;

/* A runtime writes its perf map under the id and the /tmp that it sees itself. */
static Module *open_generated_code(ProcessCode *code, int pid, bool attached)
{
    g_autofree char *status = attached ? proc_files_read(code->files, PROC_STATUS) : NULL;
    char *ids = (char *)proc_value(status, "NStgid");
    long own_pid = pid;
    while (ids && *ids == '\t')
        own_pid = strtol(ids, &ids, 10);
    g_autofree char *path = own_pid == pid ? g_strdup_printf("/tmp/perf-%d.map", pid)
                                           : g_strdup_printf("%s/root/tmp/perf-%ld.map",
                                                             code->files->dir.path, own_pid);
    return module_set_open_generated(code->library->modules, path,
                                     attached ? proc_number(status, "Uid", 10) : getuid());
}

void process_code_init(ProcessCode *code, const ProcessCode *parent, int pid, bool attached)
{
    Module *generated = open_generated_code(code, pid, attached);
    code->unwinder =
        parent ? unwinder_fork(parent->unwinder, generated) : unwinder_create(generated);
    module_release(generated);
}

static void request_destroy(void *pointer)
{
    Request *request = pointer;
    g_clear_pointer(&request->stand_in, module_release);
    g_clear_pointer(&request->module, module_release);
    g_free(request->path);
    g_free(request);
}

static void await(ProcessCode *code, Request *request, Job *job)
{
    request->job = job;
    request->since_us = g_get_monotonic_time();
    g_queue_push_tail(&code->requests, request);
}

static void await_closing(ProcessCode *code, bool all)
{
    await(code, g_new0(Request, 1), library_start_closing(code->library, all));
}

/* The job owns a request for a file. */
static void drop(Request *request)
{
    g_autofree Request *own = request->path ? NULL : request;
    job_drop(request->job);
}

void process_code_close_idle(ProcessCode *code)
{
    if (module_set_idle_level(code->library->modules))
        await_closing(code, true);
}

/* Opening the file would break the lease, with a signal that kills by default. A write lease needs
 * the file's only opening, so the descriptor tells, and much sooner than the list of all locks. */
static bool is_leased(const Request *request)
{
    g_autofree char *name = g_strdup_printf("fdinfo/%d", request->fd);
    g_autofree char *inode = g_strdup_printf(":%" PRIu64 " ", request->entry.inode);
    g_autofree char *locks = NULL;
    if (request->route == VIA_DESCRIPTOR)
        locks = proc_dir_read(&request->dir, name, NULL);
    else if (request->route == VIA_MAPS)
        locks = proc_dir_read(&(ProcDir){"/proc"}, "locks", NULL);
    for (char *rest = locks, *line; (line = strsep(&rest, "\n"));) {
        if (strstr(line, " LEASE ") && strstr(line, " WRITE ") && strstr(line, inode))
            return true;
    }
    return false;
}

/* The file may be deleted, replaced, or seen from another root. */
static char *find_way_to_file(const Request *request)
{
    const char *dir = request->dir.path;
    Range range = request->entry.range;
    g_autofree char *link = request->route == VIA_DESCRIPTOR
                                ? g_strdup_printf("%s/fd/%d", dir, request->fd)
                                : g_strconcat(dir, "/exe", NULL);
    g_autofree char *rooted = g_strconcat(dir, "/root", request->path, NULL);
    g_autofree char *direct =
        g_strdup_printf("%s/map_files/%" PRIx64 "-%" PRIx64, dir, range.start, range.end);
    const char *ways[] = {link, request->path, rooted, direct};
    for (size_t i = 0; i < G_N_ELEMENTS(ways); i++) {
        struct stat status;
        if (stat(ways[i], &status) == 0 && status.st_ino == request->entry.inode)
            return g_strdup(ways[i]);
    }
    return g_steal_pointer(&rooted); /* some overlays show other inodes in the maps */
}

static void open_file(void *pointer)
{
    Request *request = pointer;
    if (is_leased(request)) {
        request->module = module_set_open_unread(request->modules, request->path,
                                                 "the program holds a lease on it");
        return;
    }
    g_autofree char *way = find_way_to_file(request);
    g_autofree char *root = g_strconcat(request->dir.path, "/root", NULL);
    request->module = module_set_open_file(request->modules, request->path, way, root);
    if (request->route == VIA_EXEC)
        module_set_device(request->module, request->entry.device);
}

static void add_code(ProcessCode *code, const MapsEntry *entry, Module *module)
{
    code->generation++;
    unwinder_add_code(code->unwinder, entry->range.start, entry->range.end, entry->offset, module);
}

/* Takes over `known`, and `request.path`. */
static void add_file(ProcessCode *code, Module *known, Request request)
{
    Library *library = code->library;
    if (known) {
        add_code(code, &request.entry, known);
        module_release(known);
        g_free(request.path);
        return;
    }
    IdleLevel idle = module_set_idle_level(library->modules);
    if (idle == IDLE_TOO_MANY)
        await_closing(code, false);
    else if (idle == IDLE_MANY)
        library_catch_up(library);
    request.modules = library->modules;
    request.stand_in = module_set_open_unread(library->modules, request.path,
                                              "its file system did not answer in time");
    add_code(code, &request.entry, request.stand_in);
    Request *kept = g_memdup2(&request, sizeof request);
    await(code, kept, job_start(library->readers, open_file, kept, request_destroy));
}

void process_code_add(ProcessCode *code, const Mapping *mapping, ProcDir dir, int fd)
{
    Request request = {.dir = dir, .route = VIA_DESCRIPTOR, .fd = fd};
    struct stat status;
    request.path = proc_dir_descriptor(&request.dir, fd, &status);
    if (!request.path)
        return;
    request.entry =
        (MapsEntry){.range = mapping->range, .offset = mapping->offset, .inode = status.st_ino};
    add_file(code, module_set_find_file(code->library->modules, request.path, &status), request);
}

/* Every process of one word size has the same vdso. */
static void add_vdso(ProcessCode *code, const MapsEntry *entry)
{
    Library *library = code->library;
    Range range = entry->range;
    void *key = (void *)(range_bytes(range) + (range.start > UINT32_MAX));
    Module *module = g_hash_table_lookup(library->vdsos, key);
    if (!module) {
        g_autofree void *bytes = g_malloc(range_bytes(range));
        size_t size =
            proc_read_memory(code->files, code->files->tid, range.start, bytes, range_bytes(range));
        if (!size)
            return;
        module = module_set_open_image(library->modules, "[vdso]", bytes, size);
        g_hash_table_insert(library->vdsos, key, module);
    }
    add_code(code, entry, module);
}

static void add_mapped_file(ProcessCode *code, const MapsEntry *entry, Route route)
{
    ModuleSet *modules = code->library->modules;
    Request request = {
        .dir = code->files->dir, .route = route, .path = maps_entry_path(entry), .entry = *entry};
    request.entry.name = NULL;
    Module *known = route == VIA_EXEC
                        ? module_set_find_in_use(modules, request.path, entry->device, entry->inode)
                        : NULL;
    struct stat status;
    if (!known && proc_dir_stat_link(&request.dir, "exe", &status) && status.st_ino == entry->inode)
        known = module_set_find_file(modules, request.path, &status);
    add_file(code, known, request);
}

static bool is_unknown_code(const ProcessCode *code, uint64_t address, uint8_t prot, bool shared)
{
    return prot & PROT_EXEC && !shared && !unwinder_locate(code->unwinder, address).module->path;
}

void process_code_find_among(ProcessCode *code, const GArray *entries, bool at_exec)
{
    for (unsigned i = 0; i < entries->len; i++) {
        const MapsEntry *entry = &g_array_index(entries, MapsEntry, i);
        if (!is_unknown_code(code, entry->range.start, entry->prot, entry->shared))
            continue;
        if (strcmp(entry->name, "[vdso]") == 0)
            add_vdso(code, entry);
        else if (*entry->name == '/' && !g_str_has_prefix(entry->name, "/dev/zero"))
            add_mapped_file(code, entry, at_exec ? VIA_EXEC : VIA_MAPS);
    }
}

void process_code_find(ProcessCode *code, RangeMap *mappings, Range range)
{
    range_map_for_each (mapping, mappings, range) {
        if (!mapping->object ||
            !is_unknown_code(code, mapping->range.start, mapping->prot, mapping->shared))
            continue;
        g_autofree char *text = proc_files_read(code->files, PROC_MAPS);
        g_autoptr(GArray) entries = maps_parse(text);
        /* An mprotect is entered before the kernel has made it. */
        for (unsigned i = 0; i < entries->len; i++) {
            MapsEntry *entry = &g_array_index(entries, MapsEntry, i);
            const Mapping *first = range_map_first(mappings, range_overlap(entry->range, range));
            entry->prot = first ? first->prot : PROT_NONE;
        }
        process_code_find_among(code, entries, false);
        return;
    }
}

/* The code may have been unmapped meanwhile. A stand-in for shared memory is never placed. */
static void finish(ProcessCode *code, const Request *request)
{
    if (!request->module)
        return;
    uint64_t start = request->entry.range.start;
    const Module *placed = unwinder_locate(code->unwinder, start).module;
    if (placed == request->stand_in || !placed->path)
        add_code(code, &request->entry, request->module);
}

bool process_code_is_ready(ProcessCode *code, bool patient)
{
    if (!code->requests.length)
        return true;
    bool ready = true;
    int64_t now_us = g_get_monotonic_time();
    queue_for_each (request, Request, &code->requests) {
        int64_t until_us = request->since_us + BRIEF_WAIT_US;
        if (job_await(request->job, patient && now_us < until_us ? until_us : 0)) {
            finish(code, request);
            g_queue_remove(&code->requests, request);
            drop(request);
        } else if (now_us - request->since_us < HOLD_MAX_US) {
            ready = false;
        }
    }
    return ready;
}

void process_code_clear(ProcessCode *code)
{
    g_queue_clear_full(&code->requests, (GDestroyNotify)drop);
    unwinder_remove_code(code->unwinder, 0, UINT64_MAX);
}
