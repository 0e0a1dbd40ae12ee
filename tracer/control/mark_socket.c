#include "tracer/control/mark_socket.h"

#include "base/error.h"
#include "tracer/control/recording.h"
#include "tracer/control/tracer.h"
#include "tracer/model/marks.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define ANSWER_SAVED "saved"
enum { ANSWER_WAIT_S = 120, REQUESTS_PER_TICK = 16 };

typedef struct {
    struct sockaddr_un address;
    socklen_t length;
} Address;

typedef struct {
    int fd;
    Address from;
    struct ucred sender;
    char text[LABEL_BYTES_MAX + 1];
} Message;

/* Abstract names are per network namespace, and thread ids per pid namespace. */
static Address address_of(int tracer_tid)
{
    struct stat namespace = {0};
    stat("/proc/self/ns/pid", &namespace);
    Address result = {.address.sun_family = AF_UNIX};
    int length = g_snprintf(result.address.sun_path + 1, sizeof result.address.sun_path - 1,
                            "pagetrace/%ju/%d", (uintmax_t) namespace.st_ino, tracer_tid);
    result.length = offsetof(struct sockaddr_un, sun_path) + 1 + length;
    return result;
}

/* With SO_PASSCRED, a socket without a name gets one when it first sends. */
static int open_socket(void)
{
    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd >= 0)
        setsockopt(fd, SOL_SOCKET, SO_PASSCRED, &(int){1}, sizeof(int));
    return fd;
}

static bool receive(int fd, Message *message)
{
    *message = (Message){.fd = fd, .sender.uid = -1};
    struct iovec text = {message->text, LABEL_BYTES_MAX};
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(sizeof(struct ucred))];
    } control = {0};
    struct msghdr header = {.msg_name = &message->from.address,
                            .msg_namelen = sizeof message->from.address,
                            .msg_iov = &text,
                            .msg_iovlen = 1,
                            .msg_control = &control,
                            .msg_controllen = sizeof control};
    if (recvmsg(fd, &header, 0) < 0)
        return false;
    message->from.length = header.msg_namelen;
    if (control.header.cmsg_type == SCM_CREDENTIALS)
        memcpy(&message->sender, CMSG_DATA(&control.header), sizeof message->sender);
    return true;
}

void mark_socket_open(Session *session)
{
    int fd = open_socket();
    Address address = address_of(gettid());
    if (fd < 0 || bind(fd, (struct sockaddr *)&address.address, address.length) < 0) {
        session_warn(session,
                     "'pagetrace mark' will not work in this run: cannot listen on the socket "
                     "@%s: %s; marks that the program makes itself still do",
                     address.address.sun_path + 1, g_strerror(errno));
        if (fd >= 0)
            close(fd);
        return;
    }
    fcntl(fd, F_SETOWN_EX, &(struct f_owner_ex){F_OWNER_TID, gettid()});
    fcntl(fd, F_SETFL, O_NONBLOCK | O_ASYNC);
    session->mark_fd = fd;
}

void mark_socket_close(Session *session)
{
    if (session->mark_fd >= 0)
        close(session->mark_fd);
    session->mark_fd = -1;
}

static void answer(const Message *request, const char *text)
{
    sendto(request->fd, text, strlen(text), MSG_NOSIGNAL, (struct sockaddr *)&request->from.address,
           request->from.length);
}

static void answer_saved(void *request, bool saved)
{
    answer(request, saved ? ANSWER_SAVED : "the profile could not be written; check its disk");
    g_free(request);
}

void mark_socket_serve(Session *session)
{
    Message request;
    for (int i = 0; i < REQUESTS_PER_TICK && receive(session->mark_fd, &request); i++) {
        if (request.sender.uid != 0 && request.sender.uid != geteuid())
            answer(&request, "it belongs to another user; run this as that user");
        else if (!marks_take(&session->model, request.text))
            answer(&request, "it already has " G_STRINGIFY(MARKS_MAX) " marks, which is the limit");
        else
            recording_save(session, answer_saved, g_memdup2(&request, sizeof request));
    }
}

static bool await_answer(int fd, int tracer, uid_t tracer_uid, GError **error)
{
    for (int seconds = 0; seconds < ANSWER_WAIT_S; seconds++) {
        bool gone = kill(tracer, 0) < 0 && errno == ESRCH;
        poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, gone ? 0 : 1000);
        Message reply;
        if (receive(fd, &reply) && reply.sender.uid == tracer_uid)
            return strcmp(reply.text, ANSWER_SAVED) == 0 || fail(error, "%s", reply.text);
        if (gone)
            return fail(error, "it ended first");
    }
    return fail(error, "pagetrace did not answer within %d s", ANSWER_WAIT_S);
}

static uint64_t read_status_number(int pid, const char *key)
{
    ProcDir dir = procfs_dir(&(Procfs){0}, pid, pid);
    g_autofree char *status = proc_dir_read(&dir, "status", NULL);
    return proc_number(status, key, 10);
}

static bool ask(int pid, const char *label, GError **error)
{
    if (strlen(label) > LABEL_BYTES_MAX)
        return fail(error, "the label is longer than %d bytes; shorten it", LABEL_BYTES_MAX);
    if (!read_status_number(pid, "Pid"))
        return fail(error, "there is no such process");
    int tracer = (int)read_status_number(pid, "TracerPid");
    Address address = address_of(tracer);
    int fd = open_socket();
    bool sent = connect(fd, (struct sockaddr *)&address.address, address.length) == 0 &&
                send(fd, label, strlen(label), 0) >= 0;
    bool marked = sent ? await_answer(fd, tracer, read_status_number(tracer, "Uid"), error)
                       : fail(error, "pagetrace is not recording it; start it under pagetrace, or "
                                     "attach with --pid");
    close(fd);
    return marked;
}

bool tracer_mark(int pid, const char *label, GError **error)
{
    bool marked = ask(pid, label, error);
    g_prefix_error(error, "cannot mark process %d: ", pid);
    return marked;
}
