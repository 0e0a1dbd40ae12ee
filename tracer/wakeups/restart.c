#include "tracer/wakeups/restart.h"

#include <errno.h>
#include <sys/syscall.h>

#define RECEIVES(form, plain) TIMEOUT_OF_SOCKET, 0, -EAGAIN, form, false, .plain_number = (plain)
#define SENDS(form, plain) TIMEOUT_OF_SOCKET, 0, -EAGAIN, form, true, .plain_number = (plain)

static const Interruptible calls[] = {
#ifdef SYS_epoll_wait
    {SYS_epoll_wait, TIMEOUT_MS, 3, .timed_out = 0},
#endif
    {SYS_epoll_pwait, TIMEOUT_MS, 3, .timed_out = 0},
    {SYS_epoll_pwait2, TIMEOUT_TIMESPEC, 3, .timed_out = 0},
    {SYS_rt_sigtimedwait, TIMEOUT_TIMESPEC, 2, .timed_out = -EAGAIN},
    {SYS_semtimedop, TIMEOUT_TIMESPEC, 3, .timed_out = -EAGAIN},
    {SYS_semop, .timeout = TIMEOUT_NONE},
    {SYS_fallocate, TIMEOUT_UNKNOWN, .timed_out = -EINTR}, /* on tmpfs */
    {SYS_accept, TIMEOUT_OF_SOCKET, .timed_out = -EAGAIN},
    {SYS_accept4, TIMEOUT_OF_SOCKET, .timed_out = -EAGAIN},
    {SYS_connect, TIMEOUT_OF_SOCKET, .timed_out = -EINPROGRESS, .sends = true},

    {SYS_io_getevents, TIMEOUT_TIMESPEC, 4, 0, .work = WORK_EVENTS},
    {SYS_io_pgetevents, TIMEOUT_TIMESPEC, 4, 0, .work = WORK_EVENTS},
    {SYS_io_uring_enter, TIMEOUT_OF_RING, 0, -ETIME, .work = WORK_RING},
    {SYS_getrandom, TIMEOUT_NONE, .work = WORK_RANDOM},

    {SYS_read, RECEIVES(WORK_BUFFER, SYS_read)},
    {SYS_pread64, RECEIVES(WORK_BUFFER, SYS_pread64)},
    {SYS_readv, RECEIVES(WORK_VECTOR, SYS_read)},
    {SYS_preadv, RECEIVES(WORK_VECTOR, SYS_read)},
    {SYS_preadv2, RECEIVES(WORK_VECTOR, SYS_read), .flags_argument = 5},
    {SYS_recvfrom, RECEIVES(WORK_BUFFER, SYS_recvfrom), .flags_argument = 3},
    {SYS_recvmsg, RECEIVES(WORK_MESSAGE, SYS_recvfrom), .flags_argument = 2},
    {SYS_recvmmsg, RECEIVES(WORK_BATCH, SYS_recvfrom), .flags_argument = 3},

    {SYS_write, SENDS(WORK_BUFFER, SYS_write)},
    {SYS_pwrite64, SENDS(WORK_BUFFER, SYS_pwrite64)},
    {SYS_writev, SENDS(WORK_VECTOR, SYS_write)},
    {SYS_pwritev, SENDS(WORK_VECTOR, SYS_write)},
    {SYS_pwritev2, SENDS(WORK_VECTOR, SYS_write), .flags_argument = 5},
    {SYS_sendto, SENDS(WORK_BUFFER, SYS_sendto), .flags_argument = 3},
    {SYS_sendmsg, SENDS(WORK_MESSAGE, SYS_sendto), .flags_argument = 2},
    {SYS_sendmmsg, SENDS(WORK_BATCH, SYS_sendto), .flags_argument = 3},
    {SYS_sendfile, SENDS(WORK_SENDFILE, 0)},
    {SYS_splice, SENDS(WORK_SPLICE, 0), .output_argument = 2},
    {SYS_copy_file_range, TIMEOUT_NONE, .work = WORK_FILE_RANGE, .output_argument = 2},
};

const Interruptible *interruptible_find(uint64_t number)
{
    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++) {
        if ((uint64_t)calls[i].number == number)
            return &calls[i];
    }
    return NULL;
}
