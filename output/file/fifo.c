#include "output/file/fifo.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <poll.h>
#include <unistd.h>

enum { ARRIVAL_US = 2 * G_USEC_PER_SEC, ARRIVAL_STEP_US = 5000, STALL_MS = 5000 };

typedef struct {
    int fd;
    int error; /* the first, so that a stalled reader is waited for once */
} Fifo;

static ssize_t write_all(void *cookie, const char *bytes, size_t size)
{
    Fifo *fifo = cookie;
    for (size_t done = 0; done < size && !fifo->error;) {
        ssize_t count = write(fifo->fd, bytes + done, size - done);
        if (count >= 0)
            done += count;
        else if (errno != EAGAIN)
            fifo->error = errno;
        else if (poll(&(struct pollfd){fifo->fd, POLLOUT, 0}, 1, STALL_MS) == 0)
            fifo->error = ETIMEDOUT;
    }
    errno = fifo->error;
    return fifo->error ? 0 : (ssize_t)size;
}

static int close_fifo(void *cookie)
{
    g_autofree Fifo *fifo = cookie;
    return close(fifo->fd);
}

/* No event tells of a new reader. O_CREAT is what makes fs.protected_fifos hold. */
static int await_reader(const char *path)
{
    for (int64_t until_us = g_get_monotonic_time() + ARRIVAL_US;; g_usleep(ARRIVAL_STEP_US)) {
        int fd = open(path, O_WRONLY | O_NONBLOCK | O_CREAT | O_NOCTTY | O_CLOEXEC, 0666);
        if (fd >= 0 || errno != ENXIO || g_get_monotonic_time() > until_us)
            return fd;
    }
}

FILE *fifo_open(const char *path)
{
    Fifo fifo = {.fd = await_reader(path)};
    if (fifo.fd < 0)
        return NULL;
    return fopencookie(g_memdup2(&fifo, sizeof fifo), "w",
                       (cookie_io_functions_t){.write = write_all, .close = close_fifo});
}

const char *fifo_explain(int code)
{
    return code == ENXIO       ? "the FIFO has no reader"
           : code == ETIMEDOUT ? "its reader has stopped reading"
                               : g_strerror(code);
}
