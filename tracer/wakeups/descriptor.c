#include "tracer/wakeups/descriptor.h"

#include <fcntl.h>
#include <linux/major.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <termios.h>
#include <unistd.h>

enum { MINOR_ZERO = 5, MINOR_FULL = 7, MINOR_URANDOM = 9, MINOR_PTMX = 2 };

static int socket_option(int fd, int option)
{
    int value = 0;
    getsockopt(fd, SOL_SOCKET, option, &value, &(socklen_t){sizeof value});
    return value;
}

static uint64_t socket_timeout_us(int fd, int option)
{
    struct timeval timeout = {0};
    getsockopt(fd, SOL_SOCKET, option, &timeout, &(socklen_t){sizeof timeout});
    return (uint64_t)MIN(timeout.tv_sec, UINT32_MAX) * G_USEC_PER_SEC + timeout.tv_usec;
}

static Descriptor inspect_socket(const char *path, int copy)
{
    char protocol[32] = "";
    getxattr(path, "system.sockprotoname", protocol, sizeof protocol - 1);
    bool stream = socket_option(copy, SO_TYPE) == SOCK_STREAM || strstr(protocol, "TCP") ||
                  strstr(protocol, "STREAM");
    return (Descriptor){.kind = stream ? DESCRIPTOR_STREAM_SOCKET : DESCRIPTOR_OTHER_SOCKET,
                        .least_read_bytes = socket_option(copy, SO_RCVLOWAT),
                        .knows_options = copy >= 0,
                        .is_local = g_str_has_prefix(protocol, "UNIX"),
                        .receive_timeout_us = socket_timeout_us(copy, SO_RCVTIMEO),
                        .send_timeout_us = socket_timeout_us(copy, SO_SNDTIMEO)};
}

/* A pseudoterminal's master shows its slave's settings, and does not follow them. */
static Descriptor inspect_device(unsigned major, unsigned minor, int copy)
{
    if (major == MEM_MAJOR &&
        (minor == MINOR_ZERO || (minor >= MINOR_FULL && minor <= MINOR_URANDOM)))
        return (Descriptor){.kind = DESCRIPTOR_GENERATOR};
    struct termios mode;
    if (tcgetattr(copy, &mode) < 0) {
        bool usual = major == TTY_MAJOR || major == TTYAUX_MAJOR || major == UNIX98_PTY_SLAVE_MAJOR;
        return (Descriptor){.kind = usual ? DESCRIPTOR_TERMINAL : DESCRIPTOR_OTHER};
    }
    bool is_master = major == TTYAUX_MAJOR && minor == MINOR_PTMX;
    bool counts = !is_master && !(mode.c_lflag & ICANON) && !mode.c_cc[VTIME];
    return (Descriptor){DESCRIPTOR_TERMINAL, .least_read_bytes = counts ? mode.c_cc[VMIN] : 0};
}

static int copy_fd(const Wakeup *thread, int fd)
{
    ProcDir dir = wakeup_dir(thread);
    g_autofree char *status = thread->pid ? NULL : proc_dir_read(&dir, "status", NULL);
    int pid = thread->pid ?: (int)proc_number(status, "Tgid", 10);
    int process = (int)syscall(SYS_pidfd_open, pid, 0);
    if (process < 0)
        return -1;
    int copy = (int)syscall(SYS_pidfd_getfd, process, fd, 0);
    close(process);
    return copy;
}

static Descriptor inspect_kind(const Wakeup *thread, int fd, const char *path)
{
    struct statx file;
    if (statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, STATX_TYPE, &file) < 0)
        return (Descriptor){0};
    if (S_ISREG(file.stx_mode) || S_ISBLK(file.stx_mode))
        return (Descriptor){.kind = DESCRIPTOR_FILE};
    if (S_ISFIFO(file.stx_mode))
        return (Descriptor){.kind = DESCRIPTOR_PIPE};
    if (!S_ISSOCK(file.stx_mode) && !S_ISCHR(file.stx_mode))
        return (Descriptor){0};
    int copy = copy_fd(thread, fd);
    Descriptor descriptor = S_ISSOCK(file.stx_mode)
                                ? inspect_socket(path, copy)
                                : inspect_device(file.stx_rdev_major, file.stx_rdev_minor, copy);
    if (copy >= 0)
        close(copy);
    return descriptor;
}

Descriptor descriptor_inspect(const Wakeup *thread, uint64_t fd)
{
    ProcDir dir = wakeup_dir(thread);
    g_autofree char *name = g_strdup_printf("fdinfo/%d", (int)fd);
    g_autofree char *info = proc_dir_read(&dir, name, NULL);
    if (!info)
        return (Descriptor){0};
    g_autofree char *path = g_strdup_printf("%s/fd/%d", dir.path, (int)fd);
    Descriptor descriptor = inspect_kind(thread, (int)fd, path);
    descriptor.blocks = !(proc_number(info, "flags", 8) & O_NONBLOCK);
    return descriptor;
}
