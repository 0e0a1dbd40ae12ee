/* Calls that have done a part, and wait to do the rest, are whole. */
#include "tests/harmless/fire.h"

#include <linux/aio_abi.h>
#include <linux/io_uring.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <termios.h>

#define BYTES MIB
#define TEXT "abcdef"

static char data[BYTES], got[BYTES];
static int ends[2];

static void connect_ends(int type)
{
    require(socketpair(AF_UNIX, type, 0, ends) == 0);
}

/* A child sends TEXT two bytes at a time, with a signal after each. */
static void trickle(int signal)
{
    int parent = getpid();
    require(write(ends[1], TEXT, 2) == 2);
    if (fork())
        return;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (int at = 2; at < 6; at += 2) {
        disturb(parent, signal);
        require(write(ends[1], &TEXT[at], 2) == 2);
    }
    _exit(0);
}

static void wait_for_all(void)
{
    connect_ends(SOCK_STREAM);
    trickle(SIGWINCH);
    require(recv(ends[0], got, 6, MSG_WAITALL) == 6 && !strcmp(got, TEXT));
}

static void wait_for_all_of_a_message(void)
{
    connect_ends(SOCK_STREAM);
    trickle(SIGWINCH);
    struct msghdr message = {.msg_iov = (struct iovec[]){{got, 3}, {got + 3, 3}}, .msg_iovlen = 2};
    require(recvmsg(ends[0], &message, MSG_WAITALL) == 6 && !strcmp(got, TEXT));
}

static void peek_at_all(void)
{
    struct sockaddr_in address = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int server = socket(AF_INET, SOCK_STREAM, 0);
    require(bind(server, (void *)&address, sizeof address) == 0 && listen(server, 1) == 0);
    getsockname(server, (void *)&address, &(socklen_t){sizeof address});
    ends[1] = socket(AF_INET, SOCK_STREAM, 0);
    require(connect(ends[1], (void *)&address, sizeof address) == 0);
    ends[0] = accept(server, NULL, NULL);
    trickle(SIGWINCH);
    require(recv(ends[0], got, 6, MSG_WAITALL | MSG_PEEK) == 6 && !strcmp(got, TEXT));
}

static void low_water_mark(void)
{
    connect_ends(SOCK_STREAM);
    setsockopt(ends[0], SOL_SOCKET, SO_RCVLOWAT, &(int){6}, sizeof(int));
    trickle(SIGWINCH);
    require(read(ends[0], got, 100) == 6 && !strcmp(got, TEXT));
}

static void terminal_minimum(void)
{
    ends[1] = posix_openpt(O_RDWR | O_NOCTTY);
    require(unlockpt(ends[1]) == 0);
    ends[0] = open(ptsname(ends[1]), O_RDWR | O_NOCTTY);
    require(tcsetattr(ends[0], TCSANOW,
                      &(struct termios){.c_cflag = CREAD | CS8 | B9600, .c_cc[VMIN] = 6}) == 0);
    trickle(SIGWINCH);
    require(read(ends[0], got, 100) == 6 && !strcmp(got, TEXT));
}

static void receive_batch(int type, int count, int flags)
{
    struct iovec parts[3];
    struct mmsghdr batch[3];
    for (int i = 0; i < count; i++) {
        parts[i] = (struct iovec){got + i * 6 / count, 6 / count};
        batch[i] = (struct mmsghdr){.msg_hdr = {.msg_iov = &parts[i], .msg_iovlen = 1}};
    }
    connect_ends(type);
    trickle(SIGWINCH);
    require(recvmmsg(ends[0], batch, count, flags, NULL) == count && !strcmp(got, TEXT));
    for (int i = 0; i < count; i++)
        require((int)batch[i].msg_len == 6 / count);
    require(recv(ends[0], got, 1, MSG_DONTWAIT) < 0 && errno == EAGAIN);
}

static void datagram_batch(void)
{
    receive_batch(SOCK_DGRAM, 3, 0);
}

static void stream_batch(void)
{
    receive_batch(SOCK_STREAM, 2, MSG_WAITALL);
}

/* A child signals us before each read, and checks that `data` arrives once. */
static int drain(void)
{
    for (long long i = 0; i < BYTES; i++)
        data[i] = (char)(i % 251);
    connect_ends(SOCK_STREAM);
    int parent = getpid(), pid = fork();
    if (pid)
        return pid;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    close(ends[1]);
    long long at = 0;
    for (ssize_t count = 1; count > 0; at += count) {
        disturb(parent, SIGWINCH);
        count = read(ends[0], got + at, BYTES - at < 100000 ? BYTES - at : 100000);
    }
    _exit(at != BYTES || memcmp(got, data, BYTES) != 0 || read(ends[0], got, 1) != 0);
}

static void send_in_way(int way)
{
    int pid = drain(), file = memfd_create("data", 0), pipe_ends[2];
    struct iovec parts[] = {{data, BYTES / 2}, {data + BYTES / 2, BYTES / 2}};
    struct mmsghdr batch[] = {{.msg_hdr = {.msg_iov = &parts[0], .msg_iovlen = 1}},
                              {.msg_hdr = {.msg_iov = &parts[1], .msg_iovlen = 1}}};
    require(pwrite(file, data, BYTES, 0) == BYTES && pipe(pipe_ends) == 0);
    require(fcntl(pipe_ends[1], F_SETPIPE_SZ, BYTES) > 0 && write(pipe_ends[1], data, BYTES));
    if (way == 0)
        require(sendmmsg(ends[1], batch, 2, 0) == 2 && batch[0].msg_len == BYTES / 2 &&
                batch[1].msg_len == BYTES / 2);
    else
        require((way == 1   ? pwritev2(ends[1], parts, 2, -1, 0)
                 : way == 2 ? sendfile(ends[1], file, NULL, 2 * BYTES)
                            : splice(pipe_ends[0], NULL, ends[1], NULL, 2 * BYTES, 0)) == BYTES);
    close(ends[1]);
    await_success(pid);
}

static void sends(void)
{
    for (int way = 0; way < 4; way++)
        send_in_way(way);
}

/* Two pipes: the first can be read now, the second after a signal. */
static void one_now_and_one_later(int fds[2])
{
    int first[2], second[2], parent = getpid();
    require(pipe(first) == 0 && pipe(second) == 0 && write(first[1], "", 1) == 1);
    fds[0] = first[0];
    fds[1] = second[0];
    if (fork())
        return;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    disturb(parent, SIGWINCH);
    _exit(write(second[1], "", 1) != 1);
}

static void aio_events(void)
{
    aio_context_t context = 0;
    if (syscall(SYS_io_setup, 2, &context) < 0)
        return; /* a kernel without the call cannot cut it short */
    one_now_and_one_later(ends);
    for (int i = 0; i < 2; i++) {
        struct iocb poll = {.aio_data = i + 1,
                            .aio_lio_opcode = IOCB_CMD_POLL,
                            .aio_fildes = ends[i],
                            .aio_buf = POLLIN};
        require(syscall(SYS_io_submit, context, 1, &(struct iocb *){&poll}) == 1);
    }
    struct io_event events[2];
    require(syscall(SYS_io_getevents, context, 2, 2, events, NULL) == 2);
    require(events[0].data == 1 && events[1].data == 2);
}

static void ring_completions(void)
{
    struct io_uring_params layout = {0};
    int ring = (int)syscall(SYS_io_uring_setup, 2, &layout);
    if (ring < 0)
        return; /* likewise */
    char *queues = mmap(NULL, PAGE, READ_WRITE, MAP_SHARED, ring, IORING_OFF_SQ_RING);
    struct io_uring_sqe *entries = mmap(NULL, PAGE, READ_WRITE, MAP_SHARED, ring, IORING_OFF_SQES);
    one_now_and_one_later(ends);
    for (int i = 0; i < 2; i++) {
        entries[i] =
            (struct io_uring_sqe){IORING_OP_POLL_ADD, .fd = ends[i], .poll_events = POLLIN};
        ((unsigned *)(queues + layout.sq_off.array))[i] = i;
    }
    *(unsigned *)(queues + layout.sq_off.tail) = 2;
    require(syscall(SYS_io_uring_enter, ring, 2, 2, IORING_ENTER_GETEVENTS, NULL, 0) == 2);
    require(*(unsigned *)(queues + layout.cq_off.tail) == 2);
}

static void raise_an_ignored_signal(int signal)
{
    raise(signal == SIGUSR1 ? SIGWINCH : 0);
}

/* What is short without a tracer stays so, also if an ignored signal comes as a handler returns. */
static void rightly_short(void)
{
    struct sigaction action = {.sa_handler = raise_an_ignored_signal};
    sigfillset(&action.sa_mask);
    sigaction(SIGUSR1, &action, NULL);
    connect_ends(SOCK_STREAM);
    trickle(SIGUSR1);
    require(recv(ends[0], got, 6, MSG_WAITALL) == 2);
    signal(SIGUSR1, SIG_IGN);
    connect_ends(SOCK_DGRAM);
    open_fire();
    for (int i = 0; i < 3000; i++)
        require(send(ends[1], TEXT, 2, 0) == 2 && recv(ends[0], got, 6, MSG_WAITALL) == 2);
}

static void timeouts(void)
{
    struct timeval timeout = {0, 30000};
    struct mmsghdr batch = {.msg_hdr = {.msg_iov = &(struct iovec){got, 1}, .msg_iovlen = 1}};
    int pipe_ends[2];
    connect_ends(SOCK_STREAM);
    setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
    require(pipe(pipe_ends) == 0 && write(ends[1], TEXT, 2) == 2);
    open_fire();
    require(recv(ends[0], got, 6, MSG_WAITALL) == 2);
    require(recvmmsg(ends[0], &batch, 1, 0, NULL) < 0 && errno == EAGAIN);
    require(splice(ends[0], NULL, pipe_ends[1], NULL, 1, 0) < 0 && errno == EAGAIN);

    struct sockaddr_storage address = {.ss_family = AF_UNIX};
    socklen_t length = sizeof address;
    int server = socket(AF_UNIX, SOCK_STREAM, 0), client = socket(AF_UNIX, SOCK_STREAM, 0);
    require(bind(server, (void *)&address, sizeof address.ss_family) == 0 && !listen(server, 0));
    getsockname(server, (void *)&address, &length);
    require(connect(socket(AF_UNIX, SOCK_STREAM, 0), (void *)&address, length) == 0);
    setsockopt(client, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
    require(connect(client, (void *)&address, length) < 0 && errno == EAGAIN);
}

int main(int argc __attribute__((unused)), char **argv)
{
    return run_cases((Case[]){{"waitall", wait_for_all},
                              {"waitall_message", wait_for_all_of_a_message},
                              {"peek", peek_at_all},
                              {"low_water_mark", low_water_mark},
                              {"terminal_minimum", terminal_minimum},
                              {"datagram_batch", datagram_batch},
                              {"stream_batch", stream_batch},
                              {"sends", sends},
                              {"aio", aio_events},
                              {"ring", ring_completions},
                              {"rightly_short", rightly_short},
                              {"timeouts", timeouts},
                              {0}},
                     argv + 1);
}
