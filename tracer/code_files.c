#include "tracer/code_files.h"

#include "tracer/backing.h"

#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>

enum {
    BRIEF_WAIT_US = 1000,          /* for which all other processes wait too */
    HOLD_MAX_US = 5 * 1000 * 1000, /* then the program goes on without that file's names */
};

typedef enum { VIA_DESCRIPTOR, VIA_EXEC, VIA_MAPS } Route;

typedef struct {
    FileJob *job;
    int64_t since_us;
    ModuleSet *modules;
    Naming *naming; /* only for a job that closes files, which has no other fields below */
    bool closes_all;

    ProcDir dir;
    Route route;
    int fd;
    char *path;
    MapsEntry entry; /* without its name */
    Module *stand_in, *module;
} Request;

static void request_destroy(void *pointer)
{
    Request *request = pointer;
    g_clear_pointer(&request->stand_in, module_release);
    g_clear_pointer(&request->module, module_release);
    g_free(request->path);
    g_free(request);
}

static void submit(Image *image, void (*work)(void *), Request *request)
{
    request->since_us = g_get_monotonic_time();
    request->job = file_job_start(image->session->file_jobs, work, request, request_destroy);
    g_queue_push_tail(&image->file_requests, request);
}

static void close_idle(void *pointer)
{
    Request *request = pointer;
    naming_catch_up(request->naming, request->closes_all);
}

static void request_closing(Image *image, bool all)
{
    Session *session = image->session;
    naming_take_frames(session->naming, &session->stacks);
    Request request = {.naming = session->naming, .closes_all = all};
    submit(image, close_idle, g_memdup2(&request, sizeof request));
}

void code_files_close_idle(Image *image)
{
    if (module_set_idle_level(image->session->modules))
        request_closing(image, true);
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

static void add_code(Image *image, const MapsEntry *entry, Module *module)
{
    unwinder_add_code(image->unwinder, entry->range.start, entry->range.end, entry->offset, module);
}

/* Takes over `known`, and `request.path`. */
static void add_file(Image *image, Module *known, Request request)
{
    Session *session = image->session;
    if (known) {
        add_code(image, &request.entry, known);
        module_release(known);
        g_free(request.path);
        return;
    }
    IdleLevel idle = module_set_idle_level(session->modules);
    if (idle == IDLE_TOO_MANY)
        request_closing(image, false);
    else if (idle == IDLE_MANY)
        scribe_prepare(session->scribe, &session->stacks);
    request.modules = session->modules;
    request.stand_in = module_set_open_unread(session->modules, request.path,
                                              "its file system did not answer in time");
    add_code(image, &request.entry, request.stand_in);
    submit(image, open_file, g_memdup2(&request, sizeof request));
}

void code_files_add(Task *task, const Mapping *mapping, int fd)
{
    Image *image = task_image(task);
    Request request = {.dir = backing_task_dir(task), .route = VIA_DESCRIPTOR, .fd = fd};
    struct stat status;
    request.path = proc_dir_descriptor(&request.dir, fd, &status);
    if (!request.path)
        return;
    request.entry =
        (MapsEntry){.range = mapping->range, .offset = mapping->offset, .inode = status.st_ino};
    add_file(image, module_set_find_file(image->session->modules, request.path, &status), request);
}

/* Every process of one word size has the same vdso. */
static void add_vdso(Image *image, const MapsEntry *entry)
{
    Session *session = image->session;
    Range range = entry->range;
    void *key = (void *)(range_bytes(range) + (range.start > UINT32_MAX));
    Module *module = g_hash_table_lookup(session->vdsos, key);
    if (!module) {
        g_autofree void *bytes = g_malloc(range_bytes(range));
        size_t size = proc_read_memory(&image->files, image->files.tid, range.start, bytes,
                                       range_bytes(range));
        if (!size)
            return;
        module = module_set_open_image(session->modules, "[vdso]", bytes, size);
        g_hash_table_insert(session->vdsos, key, module);
    }
    add_code(image, entry, module);
}

static void add_mapped_file(Image *image, const MapsEntry *entry, Route route)
{
    ModuleSet *modules = image->session->modules;
    Request request = {
        .dir = image->files.dir, .route = route, .path = maps_entry_path(entry), .entry = *entry};
    request.entry.name = NULL;
    Module *known = route == VIA_EXEC
                        ? module_set_find_in_use(modules, request.path, entry->device, entry->inode)
                        : NULL;
    struct stat status;
    if (!known && proc_dir_stat_link(&request.dir, "exe", &status) && status.st_ino == entry->inode)
        known = module_set_find_file(modules, request.path, &status);
    add_file(image, known, request);
}

static bool is_unknown_code(const Image *image, uint64_t address, uint8_t prot, bool shared)
{
    return prot & PROT_EXEC && !shared &&
           !module_path(unwinder_locate(image->unwinder, address).module);
}

void code_files_find_among(Image *image, const GArray *entries, bool at_exec)
{
    for (unsigned i = 0; i < entries->len; i++) {
        const MapsEntry *entry = &g_array_index(entries, MapsEntry, i);
        if (!is_unknown_code(image, entry->range.start, entry->prot, entry->shared))
            continue;
        if (strcmp(entry->name, "[vdso]") == 0)
            add_vdso(image, entry);
        else if (*entry->name == '/' && !g_str_has_prefix(entry->name, "/dev/zero"))
            add_mapped_file(image, entry, at_exec ? VIA_EXEC : VIA_MAPS);
    }
}

void code_files_find(Image *image, Range range)
{
    range_map_for_each (mapping, image->space->mappings, range) {
        if (!mapping->object ||
            !is_unknown_code(image, mapping->range.start, mapping->prot, mapping->shared))
            continue;
        g_autofree char *text = proc_files_read(&image->files, PROC_MAPS);
        g_autoptr(GArray) entries = maps_parse(text);
        /* An mprotect is entered before the kernel has made it. */
        for (unsigned i = 0; i < entries->len; i++) {
            MapsEntry *entry = &g_array_index(entries, MapsEntry, i);
            const Mapping *first =
                range_map_first(image->space->mappings, range_overlap(entry->range, range));
            entry->prot = first ? first->prot : PROT_NONE;
        }
        code_files_find_among(image, entries, false);
        return;
    }
}

/* The code may have been unmapped meanwhile. A stand-in for shared memory is never placed. */
static void finish(Image *image, const Request *request)
{
    if (!request->module)
        return;
    uint64_t start = request->entry.range.start;
    const Module *placed = unwinder_locate(image->unwinder, start).module;
    const Mapping *mapping = range_map_at(image->space->mappings, start);
    if (placed == request->stand_in || (!module_path(placed) && mapping && mapping->object))
        add_code(image, &request->entry, request->module);
}

bool code_files_ready(Image *image, bool patient)
{
    if (!image || !image->file_requests.length)
        return true;
    bool ready = true;
    int64_t now_us = g_get_monotonic_time();
    queue_for_each (request, Request, &image->file_requests) {
        int64_t until_us = request->since_us + BRIEF_WAIT_US;
        if (file_job_await(request->job, patient && now_us < until_us ? until_us : 0)) {
            finish(image, request);
            g_queue_remove(&image->file_requests, request);
            file_job_drop(request->job);
        } else if (now_us - request->since_us < HOLD_MAX_US) {
            ready = false;
        }
    }
    return ready;
}

void code_files_forget_image(Image *image)
{
    for (Request *request; (request = g_queue_pop_head(&image->file_requests));)
        file_job_drop(request->job);
    unwinder_remove_code(image->unwinder, 0, UINT64_MAX);
}

void code_files_close_all(Session *session)
{
    queue_for_each (image, Image, &session->images)
        code_files_forget_image(image);
    naming_end(session->naming);
}
