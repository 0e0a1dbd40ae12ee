#include "tracer/kernel/proc.h"

#include "base/units.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>
#include <unistd.h>

static const char *const file_names[] = {"statm", "maps",         "pagemap", "mem",
                                         "smaps", "smaps_rollup", "status",  "stat"};

static char *read_whole(int fd, size_t *length)
{
    size_t size = 0, capacity = 4 * KIB;
    char *text = g_malloc(capacity);
    ssize_t got;
    while ((got = TEMP_FAILURE_RETRY(pread(fd, text + size, capacity - size - 1, size))) > 0) {
        size += got;
        if (capacity - size < 2 * KIB)
            text = g_realloc(text, capacity *= 4);
    }
    text[size] = '\0';
    if (length)
        *length = size;
    if (got < 0 || size == 0)
        g_clear_pointer(&text, g_free);
    return text;
}

static int open_in(const ProcDir *dir, const char *name)
{
    char path[sizeof dir->path + 32];
    g_snprintf(path, sizeof path, "%s/%s", dir->path, name);
    errno = ESRCH;
    return dir->path[0] ? open(path, (strcmp(name, "mem") ? O_RDONLY : O_RDWR) | O_CLOEXEC) : -1;
}

char *proc_dir_read(const ProcDir *dir, const char *name, size_t *length)
{
    int fd = open_in(dir, name);
    if (fd < 0)
        return NULL;
    char *text = read_whole(fd, length);
    close(fd);
    return text;
}

static struct timespec timespec_of(struct statx_timestamp time)
{
    return (struct timespec){time.tv_sec, time.tv_nsec};
}

/* FUSE refuses other users, but still tells them the device if they ask for nothing else. */
bool proc_dir_stat_link(const ProcDir *dir, const char *name, struct stat *status)
{
    char link[sizeof dir->path + 32];
    g_snprintf(link, sizeof link, "%s/%s", dir->path, name);
    struct statx file;
    if (statx(AT_FDCWD, link, AT_STATX_DONT_SYNC, STATX_BASIC_STATS, &file) < 0 &&
        (errno != EACCES || statx(AT_FDCWD, link, AT_STATX_DONT_SYNC, 0, &file) < 0))
        return false;
    *status = (struct stat){.st_dev = makedev(file.stx_dev_major, file.stx_dev_minor),
                            .st_rdev = makedev(file.stx_rdev_major, file.stx_rdev_minor),
                            .st_ino = file.stx_ino,
                            .st_mode = file.stx_mode,
                            .st_uid = file.stx_uid,
                            .st_gid = file.stx_gid,
                            .st_size = (off_t)file.stx_size,
                            .st_mtim = timespec_of(file.stx_mtime),
                            .st_ctim = timespec_of(file.stx_ctime)};
    return true;
}

char *proc_trim_path(char *path)
{
    if (path && g_str_has_suffix(path, " (deleted)"))
        *strrchr(path, ' ') = '\0';
    return path;
}

char *proc_dir_descriptor(const ProcDir *dir, int fd, struct stat *status)
{
    char link[sizeof dir->path + 32];
    g_snprintf(link, sizeof link, "%s/fd/%d", dir->path, fd);
    return proc_dir_stat_link(dir, link + strlen(dir->path) + 1, status)
               ? proc_trim_path(g_file_read_link(link, NULL))
               : NULL;
}

char **proc_dir_command(const ProcDir *dir, size_t limit)
{
    size_t length = 0;
    g_autofree char *text = proc_dir_read(dir, "cmdline", &length);
    GPtrArray *words = g_ptr_array_new();
    size_t kept = text ? MIN(length, limit) : 0;
    /* A program that has rewritten its title leaves padding behind it. */
    while (kept > 1 && !text[kept - 1] && !text[kept - 2] && !text[kept > 2 ? kept - 3 : 0])
        kept--;
    for (size_t at = 0; at < kept; at += strlen(text + at) + 1)
        g_ptr_array_add(words, g_utf8_make_valid(text + at, MIN(strlen(text + at), kept - at)));
    if (text && length > limit)
        g_ptr_array_add(words, g_strdup("..."));
    g_ptr_array_add(words, NULL);
    return (char **)g_ptr_array_free(words, false);
}

const char *proc_value(const char *text, const char *key)
{
    size_t length = strlen(key);
    for (const char *at = text; at && (at = strstr(at, key)); at += length) {
        if ((at == text || at[-1] == '\n') && at[length] == ':')
            return at + length + 1;
    }
    return NULL;
}

uint64_t proc_number(const char *text, const char *key, int base)
{
    const char *value = proc_value(text, key);
    return value ? strtoull(value, NULL, base) : 0;
}

uint64_t proc_bytes(const char *text, const char *key)
{
    return proc_number(text, key, 10) * KIB;
}

uint64_t proc_stat_field(const char *text, unsigned number)
{
    const char *at = text ? strrchr(text, ')') : NULL; /* the name may hold anything */
    for (unsigned field = 2; at && field < number; field++)
        at = strchr(at + 1, ' ');
    return at ? strtoull(at, NULL, 10) : 0;
}

/* The ids on an NSpid line run from the namespace of /proc inward. 0 when there are fewer. */
static int namespace_id(const char *status, unsigned level)
{
    char *at = (char *)proc_value(status, "NSpid");
    long id = 0;
    for (unsigned i = 0; at && i <= level; i++)
        id = *at == '\n' ? 0 : strtol(at, &at, 10);
    return (int)id;
}

void procfs_init(Procfs *procfs)
{
    *procfs = (Procfs){0};
    g_autofree char *status = proc_dir_read(&(ProcDir){"/proc/self"}, "status", NULL);
    while (namespace_id(status, procfs->foreign_levels + 1))
        procfs->foreign_levels++;
    enum { SPARE_FDS = 16 };
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    uint64_t usable = MIN(limit.rlim_cur, 1 << 20) * 3 / 4;
    procfs->holders_max =
        usable > SPARE_FDS + PROC_FILE_COUNT ? (usable - SPARE_FDS) / PROC_FILE_COUNT : 1;
}

/* A pidfd's fdinfo gives the process's id as this /proc knows it. */
static int foreign_pid(int pid)
{
    int pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
    if (pidfd < 0)
        return 0;
    char name[24];
    g_snprintf(name, sizeof name, "fdinfo/%d", pidfd);
    g_autofree char *info = proc_dir_read(&(ProcDir){"/proc/self"}, name, NULL);
    close(pidfd);
    return (int)proc_number(info, "Pid", 10);
}

static ProcDir foreign_dir(const Procfs *procfs, int pid, int tid)
{
    g_autofree char *tasks = g_strdup_printf("/proc/%d/task", foreign_pid(pid));
    g_autoptr(GDir) listing = g_dir_open(tasks, 0, NULL);
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        ProcDir dir;
        g_snprintf(dir.path, sizeof dir.path, "/proc/%s", name);
        g_autofree char *status = proc_dir_read(&dir, "status", NULL);
        if (namespace_id(status, procfs->foreign_levels) == tid)
            return dir;
    }
    return (ProcDir){""};
}

ProcDir procfs_dir(const Procfs *procfs, int pid, int tid)
{
    if (procfs->foreign_levels)
        return foreign_dir(procfs, pid, tid);
    ProcDir dir;
    g_snprintf(dir.path, sizeof dir.path, "/proc/%d", tid);
    return dir;
}

void proc_files_deinit(ProcFiles *files)
{
    for (ProcFile file = 0; file < PROC_FILE_COUNT; file++) {
        if (files->fds[file] >= 0)
            close(files->fds[file]);
        files->fds[file] = -1;
    }
    if (files->link.data)
        g_queue_unlink(&files->procfs->holders, &files->link);
    files->link.data = NULL;
}

/* Keeps the old descriptor if there is no new one. */
static void reopen(ProcFiles *files, ProcFile file)
{
    Procfs *procfs = files->procfs;
    if (!files->link.data) {
        if (procfs->holders.length >= procfs->holders_max)
            proc_files_deinit(g_queue_peek_head(&procfs->holders));
        files->link.data = files;
        g_queue_push_tail_link(&procfs->holders, &files->link);
    }
    int fd = open_in(&files->dir, file_names[file]);
    files->errors[file] = fd < 0 ? errno : 0;
    if (fd < 0)
        return;
    if (files->fds[file] >= 0)
        close(files->fds[file]);
    files->fds[file] = fd;
}

void proc_files_move(ProcFiles *files, int pid, int tid)
{
    files->dir = procfs_dir(files->procfs, pid, tid);
    files->tid = tid;
    for (ProcFile file = 0; file < PROC_FILE_COUNT; file++) {
        files->errors[file] = 0;
        if (file < PROC_STATUS || files->fds[file] >= 0)
            reopen(files, file);
    }
}

void proc_files_init(ProcFiles *files, Procfs *procfs, int pid, int tid)
{
    *files = (ProcFiles){.procfs = procfs};
    memset(files->fds, -1, sizeof files->fds);
    proc_files_move(files, pid, tid);
}

int proc_files_fd(ProcFiles *files, ProcFile file)
{
    if (files->fds[file] < 0 && !files->errors[file])
        reopen(files, file);
    return files->fds[file];
}

char *proc_files_read(ProcFiles *files, ProcFile file)
{
    int fd = proc_files_fd(files, file);
    return fd < 0 ? NULL : read_whole(fd, NULL);
}

char *proc_files_trouble(const ProcFiles *files, ProcFile file)
{
    return g_strdup_printf("%s/%s: %s", files->dir.path[0] ? files->dir.path : "/proc/PID",
                           file_names[file],
                           files->errors[file] ? g_strerror(files->errors[file]) : "it is empty");
}

/* process_vm_readv would wait for a userfaultfd handler, which may be the thread that we hold. */
size_t proc_read_memory(ProcFiles *files, int tid, uint64_t address, void *buffer, size_t size)
{
    int fd = proc_files_fd(files, PROC_MEM);
    struct iovec local = {buffer, size}, remote = {(void *)address, size};
    ssize_t got = fd >= 0 ? pread(fd, buffer, size, (off_t)address)
                          : process_vm_readv(tid, &local, 1, &remote, 1, 0);
    return MAX(got, 0);
}

static Counters read_status(ProcFiles *files)
{
    g_autofree char *status = proc_files_read(files, PROC_STATUS);
    Counters counters = {
        .bytes =
            {
                [METRIC_MAPPED] = proc_bytes(status, "VmSize"),
                [METRIC_COMMITTED] = proc_bytes(status, "VmData") + proc_bytes(status, "VmStk"),
                [METRIC_RESIDENT] = proc_bytes(status, "VmRSS"),
                [METRIC_ANON] = proc_bytes(status, "RssAnon") + proc_bytes(status, "RssShmem"),
            },
        .private_bytes = proc_bytes(status, "RssAnon")};
    counters.valid = counters.bytes[METRIC_MAPPED] > 0;
    return counters;
}

Counters proc_read_counters(ProcFiles *files, bool has_shmem)
{
    if (has_shmem)
        return read_status(files);
    char text[160];
    ssize_t got = pread(proc_files_fd(files, PROC_STATM), text, sizeof text - 1, 0);
    text[MAX(got, 0)] = '\0';
    enum { SIZE, RESIDENT, NOT_ANON, TEXT, UNUSED, DATA, FIELD_COUNT };
    uint64_t bytes[FIELD_COUNT];
    char *at = text;
    for (unsigned i = 0; i < FIELD_COUNT; i++)
        bytes[i] = strtoull(at, &at, 10) * getpagesize();
    uint64_t anon = bytes[RESIDENT] - bytes[NOT_ANON];
    return (Counters){.bytes = {bytes[SIZE], bytes[DATA], bytes[RESIDENT], anon},
                      .valid = bytes[SIZE] > 0,
                      .private_bytes = anon};
}

uint64_t proc_read_faults(ProcFiles *files)
{
    enum { MINOR_FAULTS = 10, MAJOR_FAULTS = 12 };
    g_autofree char *stat = proc_files_read(files, PROC_STAT);
    return proc_stat_field(stat, MINOR_FAULTS) + proc_stat_field(stat, MAJOR_FAULTS);
}
