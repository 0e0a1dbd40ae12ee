#include "tracer/control/error_stream.h"

#include "tracer/self/timer.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define OWN_PATH "/proc/self/fd/2"
/* Counted in ticks, each after a wait for stops, so that an exit is not missed on a busy machine.
 */
enum { GRACE_TICKS = 100 };

struct ErrorStream {
    char *name;   /* as its link in /proc reads */
    char *holder; /* the link of the descriptor where it was last seen */
    bool can_reopen, is_held;
    unsigned ticks_unseen;
    int path_fd; /* counts as neither reader nor writer */
};

ErrorStream *error_stream_create(void)
{
    struct stat status;
    if (fstat(STDERR_FILENO, &status) < 0 ||
        !(S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode) || isatty(STDERR_FILENO)))
        return NULL;
    ErrorStream stream = {.name = g_file_read_link(OWN_PATH, NULL),
                          .can_reopen = !S_ISSOCK(status.st_mode) && !access(OWN_PATH, W_OK),
                          .is_held = true,
                          .path_fd = open(OWN_PATH, O_PATH | O_CLOEXEC)};
    return stream.name ? g_memdup2(&stream, sizeof stream) : NULL;
}

/* The link's mode is the descriptor's. Following the link could wait on a file system. */
static bool writes_to_it(const ErrorStream *stream, const char *link)
{
    g_autofree char *name = g_file_read_link(link, NULL);
    struct stat status;
    return g_strcmp0(name, stream->name) == 0 && lstat(link, &status) == 0 &&
           status.st_mode & S_IWUSR;
}

/* A process that we may not look into is taken to hold it, if letting go would be for good. */
static bool is_held_by(ErrorStream *stream, ProcDir dir)
{
    g_autofree char *folder = g_strconcat(dir.path, "/fd", NULL);
    g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
    if (!listing)
        return errno == EACCES && !stream->can_reopen;
    for (const char *name; (name = g_dir_read_name(listing));) {
        g_free(stream->holder);
        stream->holder = g_build_filename(folder, name, NULL);
        if (writes_to_it(stream, stream->holder))
            return true;
    }
    return false;
}

static bool is_held_by_program(ErrorStream *stream, const Model *model)
{
    if (stream->holder && writes_to_it(stream, stream->holder))
        return true;
    queue_for_each (tracee, Tracee, &model->tracees) {
        const Task *task = g_queue_peek_head(&tracee->tasks);
        if (task && is_held_by(stream, task_dir(model, task)))
            return true;
    }
    return false;
}

void error_stream_check(ErrorStream *stream, const Model *model)
{
    if (!stream || !stream->is_held)
        return;
    if (stream->ticks_unseen % GRACE_TICKS == 0 && is_held_by_program(stream, model)) {
        stream->ticks_unseen = 0;
    } else if (stream->ticks_unseen++ < GRACE_TICKS) {
        timer_wake_soon();
    } else {
        stream->is_held = false;
        silence_descriptor(STDERR_FILENO);
    }
}

static void move_descriptor(int from, int to)
{
    if (from < 0)
        return;
    dup2(from, to);
    close(from);
}

/* Without O_NONBLOCK, opening a FIFO would wait for a reader. */
void error_stream_open(const ErrorStream *stream)
{
    if (!stream || stream->is_held)
        return;
    char path[32];
    g_snprintf(path, sizeof path, "/proc/self/fd/%d", stream->path_fd);
    int fd = open(path, O_WRONLY | O_NONBLOCK | O_NOCTTY);
    fcntl(fd, F_SETFL, 0);
    move_descriptor(fd, STDERR_FILENO);
}

void error_stream_close(const ErrorStream *stream)
{
    if (stream && !stream->is_held)
        silence_descriptor(STDERR_FILENO);
}

void silence_descriptor(int fd)
{
    move_descriptor(open("/dev/null", O_WRONLY), fd);
}
