#include "output/file/atomic_file.h"

#include "base/error.h"
#include "output/common/text.h"
#include "output/file/fifo.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

enum { LINKS_MAX = 40 };

typedef struct {
    FileWriter *writer;
    const void *data;
} Contents;

typedef struct {
    const char *given; /* all that is opened goes by this, so that the kernel judges its links */
    char *path;        /* past those links, which may lead to a file that does not exist yet */
    struct stat status;
    int error; /* from following `given` */
    bool exists, is_linked, is_descriptor, is_stream;
} Target;

static void target_deinit(Target *target)
{
    g_free(target->path);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Target, target_deinit)

/* A link in /proc/PID/fd stands for an open descriptor, not for the path that it shows. */
static Target target_find(const char *path)
{
    Target target = {.given = path, .path = g_strdup(path)};
    for (int i = 0; i < LINKS_MAX && !target.is_descriptor; i++) {
        g_autofree char *link = g_file_read_link(target.path, NULL);
        if (!link)
            break;
        g_autofree char *folder = g_path_get_dirname(target.path);
        struct statfs system;
        target.is_linked = true;
        target.is_descriptor = statfs(folder, &system) == 0 && system.f_type == PROC_SUPER_MAGIC;
        if (!target.is_descriptor) {
            g_free(target.path);
            target.path = g_build_filename(link[0] == '/' ? "/" : folder, link, NULL);
        }
    }
    target.exists = stat(path, &target.status) == 0;
    target.error = target.exists ? 0 : errno;
    target.is_stream = target.is_descriptor || (target.exists && !S_ISREG(target.status.st_mode));
    return target;
}

static bool is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* As a shell's `>` does, so that fs.protected_regular and fs.protected_fifos hold too. */
static int target_open(const Target *target, int flags)
{
    return open(target->given, flags | O_CREAT | O_NOCTTY | O_CLOEXEC, 0666);
}

static bool is_protected(const Target *target)
{
    if (!target->exists || target->is_stream || target->status.st_uid == geteuid())
        return false;
    int fd = target_open(target, O_WRONLY | O_NONBLOCK);
    if (fd >= 0)
        close(fd);
    return fd < 0 && errno == EACCES;
}

/* Like all that follow, it sets errno on failure. */
static bool target_is_writable(const Target *target)
{
    bool is_folder =
        g_str_has_suffix(target->path, "/") || (target->exists && S_ISDIR(target->status.st_mode));
    if (is_folder || !target->exists) {
        errno = is_folder ? EISDIR : target->error;
        return errno == ENOENT;
    }
    return target->is_descriptor || (eaccess(target->given, W_OK) == 0 && !is_protected(target));
}

/* A link may have changed since we read it. Only by making a missing file does the kernel show
 * where its links lead. */
static bool kernel_agrees(const Target *target)
{
    if (!target->is_linked)
        return true;
    int fd = target_open(target, target->exists ? O_PATH : O_WRONLY | O_NONBLOCK);
    if (fd < 0)
        return false;
    struct stat followed, found;
    bool agrees = fstat(fd, &followed) == 0 && lstat(target->path, &found) == 0 &&
                  is_same_file(&followed, &found);
    close(fd);
    errno = ESTALE;
    return agrees;
}

static int open_temporary(const Target *target, char **path)
{
    g_autofree char *folder = g_path_get_dirname(target->path);
    *path = g_build_filename(folder, ".pagetrace-XXXXXX", NULL);
    int fd = g_mkstemp_full(*path, O_WRONLY | O_CLOEXEC, target->exists ? 0600 : 0666);
    if (fd >= 0 && target->exists) {
        /* Only root may give a file away, and some file systems have no modes. */
        G_GNUC_UNUSED int refused = fchown(fd, target->status.st_uid, target->status.st_gid);
        fchmod(fd, target->status.st_mode & ACCESSPERMS);
    }
    return fd;
}

/* Our own descriptor is shared, not reopened: that keeps its offset, and works for a socket. */
static int open_stream(const Target *target)
{
    int fd = target->is_descriptor ? atoi(path_last_part(target->path)) : -1;
    struct stat own;
    if (fd >= 0 && fstat(fd, &own) == 0 && is_same_file(&own, &target->status))
        return fcntl(fd, F_DUPFD_CLOEXEC, 0);
    return target_open(target, O_WRONLY | O_APPEND);
}

/* Some file systems cannot. */
static bool sync_file(int fd)
{
    return fsync(fd) == 0 || errno == EINVAL;
}

static FILE *stream_of(int fd)
{
    return fd < 0 ? NULL : fdopen(fd, "w");
}

static bool write_and_close(FILE *out, Contents contents, bool syncs)
{
    if (!out)
        return false;
    bool written = contents.writer(out, contents.data) && fflush(out) == 0 && !ferror(out) &&
                   (!syncs || sync_file(fileno(out)));
    int cause = errno;
    bool closed = fclose(out) == 0;
    if (!written)
        errno = cause;
    return written && closed;
}

static bool put_at_start(int fd, const char *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = pwrite(fd, bytes + done, size - done, (off_t)done);
        if (count < 0)
            return false;
        done += count;
    }
    return true;
}

/* The file is cut only once the new bytes are safe, and gets its own back if they are not. */
static bool overwrite(int fd, const char *bytes, size_t size)
{
    off_t earlier_size = lseek(fd, 0, SEEK_END);
    g_autofree char *earlier = g_try_malloc(size + 1);
    ssize_t covered = earlier && earlier_size >= 0 ? pread(fd, earlier, size, 0) : -1;
    if (covered < 0)
        return false;
    if (put_at_start(fd, bytes, size) && sync_file(fd) && ftruncate(fd, (off_t)size) == 0)
        return true;
    int cause = errno;
    if (ftruncate(fd, earlier_size) == 0 && put_at_start(fd, earlier, covered))
        errno = cause;
    return false;
}

static bool copy_in_place(const char *source, const Target *target)
{
    g_autofree char *bytes = NULL;
    size_t size;
    int fd = g_file_get_contents(source, &bytes, &size, NULL) ? target_open(target, O_RDWR) : -1;
    if (fd < 0)
        return false;
    bool copied = overwrite(fd, bytes, size);
    return close(fd) == 0 && copied;
}

static void discard(const char *temporary)
{
    int cause = errno;
    unlink(temporary);
    errno = cause;
}

static bool replace(const Target *target, Contents contents)
{
    g_autofree char *temporary = NULL;
    int fd = open_temporary(target, &temporary);
    if (fd < 0)
        return false;
    bool ready = write_and_close(stream_of(fd), contents, true) && kernel_agrees(target);
    if (ready && rename(temporary, target->path) == 0)
        return true;
    /* A file that is mounted into a container, or another user's in /tmp, cannot be replaced. */
    bool copied = ready && (errno == EBUSY || errno == EPERM) && copy_in_place(temporary, target);
    discard(temporary);
    return copied;
}

static const char *remedy_for(const Target *target, int cause)
{
    if (target->is_linked && (target->error == EACCES || target->error == ELOOP))
        return "the kernel will not follow that link, so name the file itself";
    return cause == ENOENT   ? "create its folder, or choose another path"
           : cause == ENOSPC ? "free some space, or choose another path"
                             : "choose another path";
}

static bool refuse(const Target *target, GError **error)
{
    int cause = errno;
    g_autofree char *name = text_safe(target->given);
    return fail(error, "cannot write %s: %s; %s", name, g_strerror(cause),
                remedy_for(target, cause));
}

/* Returns the new file's path, or NULL. */
static char *write_beside(const Target *target, Contents contents)
{
    g_autofree char *path = g_strconcat(target->given, ".XXXXXX", NULL);
    int fd = g_mkstemp_full(path, O_WRONLY | O_CLOEXEC, target->status.st_mode & DEFFILEMODE);
    if (write_and_close(stream_of(fd), contents, true))
        return g_steal_pointer(&path);
    if (fd >= 0)
        discard(path);
    return NULL;
}

static bool write_fifo(const Target *target, Contents contents, GError **error)
{
    if (write_and_close(fifo_open(target->given), contents, false))
        return true;
    const char *trouble = fifo_explain(errno);
    g_autofree char *spare = write_beside(target, contents);
    g_autofree char *text =
        spare
            ? g_strdup_printf("%s: %s; the output is in %s instead", target->given, trouble, spare)
            : g_strdup_printf("%s: %s, and no file can be made beside it; the output is lost",
                              target->given, trouble);
    g_autofree char *safe = text_safe(text);
    return fail(error, "cannot write %s", safe);
}

static bool write_path(const char *path, Contents contents, bool waits, GError **error)
{
    g_auto(Target) target = target_find(path);
    if (!target_is_writable(&target))
        return refuse(&target, error);
    if (!waits && !target.is_descriptor && S_ISFIFO(target.status.st_mode))
        return write_fifo(&target, contents, error);
    bool written = target.is_stream
                       ? write_and_close(stream_of(open_stream(&target)), contents, false)
                       : replace(&target, contents);
    return written || refuse(&target, error);
}

bool atomic_file_write(const char *path, FileWriter *writer, const void *data, GError **error)
{
    return write_path(path, (Contents){writer, data}, false, error);
}

bool atomic_file_write_waiting(const char *path, FileWriter *writer, const void *data,
                               GError **error)
{
    return write_path(path, (Contents){writer, data}, true, error);
}

bool atomic_file_check(const char *path, GError **error)
{
    g_auto(Target) target = target_find(path);
    if (!target_is_writable(&target))
        return refuse(&target, error);
    if (target.is_stream)
        return true;
    g_autofree char *temporary = NULL;
    int fd = open_temporary(&target, &temporary);
    if (fd < 0)
        return refuse(&target, error);
    close(fd);
    unlink(temporary);
    return true;
}

bool atomic_file_is_stream(const char *path)
{
    g_auto(Target) target = target_find(path);
    return target.is_stream;
}
