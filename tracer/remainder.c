#include "tracer/remainder.h"

#include "tracer/descriptor.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/aio_abi.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

enum { RING_WAITS = 1 }; /* IORING_ENTER_GETEVENTS */

static uint64_t argument(const Transfer *transfer, unsigned index)
{
    return cpu_argument(&transfer->original, index);
}

static uint32_t flags_of(const Transfer *transfer)
{
    unsigned index = transfer->call->flags_argument;
    return index ? argument(transfer, index) : 0;
}

/* 0 for a call that is not only for sockets. */
static uint32_t message_flags(const Transfer *transfer)
{
    long plain = transfer->call->plain_number;
    return plain == SYS_sendto || plain == SYS_recvfrom ? flags_of(transfer) : 0;
}

/* No call moves more. */
static uint64_t most_bytes(void)
{
    return INT_MAX & -getpagesize();
}

static Part same_call(const Transfer *transfer)
{
    Part part = {.number = transfer->call->number, .amount = transfer->goal - transfer->done};
    for (unsigned i = 0; i < G_N_ELEMENTS(part.arguments); i++)
        part.arguments[i] = argument(transfer, i);
    return part;
}

static Range rest_of_vector(int tid, uint64_t address, uint64_t count, uint64_t skip)
{
    for (uint64_t i = 0; i < MIN(count, IOV_MAX); i++, address += sizeof(struct iovec)) {
        uint64_t bytes = stop_peek(tid, address + offsetof(struct iovec, iov_len));
        if (skip < bytes)
            return (Range){stop_peek(tid, address) + skip, stop_peek(tid, address) + bytes};
        skip -= bytes;
    }
    return (Range){0};
}

/* The room for control messages has been overwritten, so a further call could only drop them. */
static Range rest_of_message(int tid, const Transfer *transfer, uint64_t header, uint64_t skip)
{
    if (!transfer->call->sends && stop_peek(tid, header + offsetof(struct msghdr, msg_control)))
        return (Range){0};
    return rest_of_vector(tid, stop_peek(tid, header + offsetof(struct msghdr, msg_iov)),
                          stop_peek(tid, header + offsetof(struct msghdr, msg_iovlen)), skip);
}

static Part plain_call(const Transfer *transfer, Range buffer, uint64_t limit)
{
    uint64_t bytes = MIN(range_bytes(buffer), limit);
    uint32_t flags = message_flags(transfer) & ~(MSG_WAITFORONE | MSG_FASTOPEN);
    return (Part){transfer->call->plain_number,
                  {argument(transfer, 0), buffer.start, bytes, flags},
                  .amount = bytes};
}

static Part next_of_bytes(int tid, const Transfer *transfer)
{
    uint64_t address = argument(transfer, 1), count = argument(transfer, 2), done = transfer->done;
    WorkForm form = transfer->call->work;
    Range rest = form == WORK_VECTOR    ? rest_of_vector(tid, address, count, done)
                 : form == WORK_MESSAGE ? rest_of_message(tid, transfer, address, done)
                                        : (Range){address + MIN(done, count), address + count};
    return plain_call(transfer, rest, transfer->goal - done);
}

static uint64_t goal_of_bytes(const Session *session, const Task *task, const Transfer *transfer)
{
    Descriptor file = descriptor_inspect(session, task, argument(transfer, 0));
    uint32_t flags = message_flags(transfer);
    if (flags & (MSG_DONTWAIT | MSG_OOB | MSG_ERRQUEUE | MSG_ZEROCOPY) ||
        (!flags && flags_of(transfer) & RWF_NOWAIT))
        return 0;
    if (file.kind == DESCRIPTOR_GENERATOR)
        return most_bytes();
    if (transfer->call->sends)
        return file.blocks && file.kind != DESCRIPTOR_FILE && file.kind ? most_bytes() : 0;
    if (!file.blocks || file.kind == DESCRIPTOR_OTHER_SOCKET || (flags & MSG_PEEK && file.is_local))
        return 0;
    return flags & MSG_WAITALL ? most_bytes() : file.least_read_bytes;
}

/* On a stream, the last message that was counted may itself be short. */
static Part next_of_batch(int tid, const Transfer *transfer)
{
    uint64_t next = argument(transfer, 1) + transfer->done * sizeof(struct mmsghdr);
    uint64_t last = next - sizeof(struct mmsghdr);
    uint64_t length_address = last + offsetof(struct mmsghdr, msg_len);
    if (transfer->fills_messages) {
        Range rest = rest_of_message(tid, transfer, last, (uint32_t)stop_peek(tid, length_address));
        Part part = plain_call(transfer, rest, most_bytes());
        part.length_address = length_address;
        if (part.amount)
            return part;
    }
    Part part = same_call(transfer);
    part.arguments[1] = next;
    part.arguments[2] = part.amount;
    return part;
}

/* recvmmsg leaves the time that remains in its last argument. */
static uint64_t goal_of_batch(const Session *session, const Task *task, const Transfer *transfer)
{
    uint64_t left = transfer->call->sends ? 0 : argument(transfer, 4);
    bool timed_out =
        left && !stop_peek(task->tid, left) && !stop_peek(task->tid, left + sizeof(time_t));
    if (timed_out || flags_of(transfer) & (MSG_DONTWAIT | MSG_WAITFORONE | MSG_ERRQUEUE) ||
        !descriptor_inspect(session, task, argument(transfer, 0)).blocks)
        return 0;
    uint32_t count = argument(transfer, 2);
    return transfer->call->sends ? MIN(count, UIO_MAXIOV) : count;
}

static Part next_of_random(int tid G_GNUC_UNUSED, const Transfer *transfer)
{
    Part part = same_call(transfer);
    part.arguments[0] += transfer->done;
    part.arguments[1] = part.amount;
    return part;
}

static uint64_t goal_of_random(const Session *session G_GNUC_UNUSED, const Task *task G_GNUC_UNUSED,
                               const Transfer *transfer)
{
    return MIN(argument(transfer, 1), most_bytes());
}

static unsigned size_argument(const Transfer *transfer)
{
    return transfer->call->work == WORK_SENDFILE ? 3 : 4;
}

/* The kernel has moved the offsets on. A splice that has moved something waits no more for its
 * pipe. */
static Part next_of_copy(int tid G_GNUC_UNUSED, const Transfer *transfer)
{
    Part part = same_call(transfer);
    part.arguments[size_argument(transfer)] = part.amount;
    if (transfer->call->work == WORK_SPLICE)
        part.arguments[5] |= SPLICE_F_NONBLOCK;
    return part;
}

/* Into a pipe, these move only what fits. */
static uint64_t goal_of_copy(const Session *session, const Task *task, const Transfer *transfer)
{
    uint64_t fd = argument(transfer, transfer->call->output_argument);
    Descriptor output = descriptor_inspect(session, task, fd);
    bool takes_all =
        output.kind == DESCRIPTOR_FILE || (output.blocks && output.kind != DESCRIPTOR_PIPE);
    return takes_all ? MIN(argument(transfer, size_argument(transfer)), most_bytes()) : 0;
}

static Part next_of_events(int tid G_GNUC_UNUSED, const Transfer *transfer)
{
    Part part = same_call(transfer);
    part.arguments[1] = part.amount;
    part.arguments[2] -= transfer->done;
    part.arguments[3] += transfer->done * sizeof(struct io_event);
    return part;
}

static uint64_t goal_of_events(const Session *session G_GNUC_UNUSED, const Task *task G_GNUC_UNUSED,
                               const Transfer *transfer)
{
    return argument(transfer, 1);
}

static Part next_of_ring(int tid G_GNUC_UNUSED, const Transfer *transfer)
{
    Part part = same_call(transfer);
    part.arguments[1] = 0;
    part.only_waits = true;
    return part;
}

/* The wait comes after all is submitted, and counts as one more. */
static uint64_t goal_of_ring(const Session *session G_GNUC_UNUSED, const Task *task G_GNUC_UNUSED,
                             const Transfer *transfer)
{
    bool waited = argument(transfer, 3) & RING_WAITS && (uint32_t)argument(transfer, 2) &&
                  transfer->done == (uint32_t)argument(transfer, 1);
    return waited ? transfer->done + 1 : 0;
}

static const struct {
    uint64_t (*goal)(const Session *session, const Task *task, const Transfer *transfer);
    Part (*next)(int tid, const Transfer *transfer);
} forms[WORK_COUNT] = {
    [WORK_BUFFER] = {goal_of_bytes, next_of_bytes},
    [WORK_VECTOR] = {goal_of_bytes, next_of_bytes},
    [WORK_MESSAGE] = {goal_of_bytes, next_of_bytes},
    [WORK_BATCH] = {goal_of_batch, next_of_batch},
    [WORK_RANDOM] = {goal_of_random, next_of_random},
    [WORK_SENDFILE] = {goal_of_copy, next_of_copy},
    [WORK_SPLICE] = {goal_of_copy, next_of_copy},
    [WORK_FILE_RANGE] = {goal_of_copy, next_of_copy},
    [WORK_EVENTS] = {goal_of_events, next_of_events},
    [WORK_RING] = {goal_of_ring, next_of_ring},
};

static DescriptorKind kind_of_first(const Session *session, const Task *task,
                                    const Transfer *transfer)
{
    return descriptor_inspect(session, task, argument(transfer, 0)).kind;
}

/* A result of 0 is the end of the input or of the time, but for a ring. */
bool remainder_set_goal(const Session *session, const Task *task, Transfer *transfer)
{
    WorkForm form = transfer->call->work;
    if (!form || (!transfer->done && form != WORK_RING))
        return false;
    transfer->goal = forms[form].goal(session, task, transfer);
    transfer->fills_messages =
        form == WORK_BATCH &&
        (transfer->call->sends || (flags_of(transfer) & (MSG_WAITALL | MSG_PEEK)) == MSG_WAITALL) &&
        kind_of_first(session, task, transfer) == DESCRIPTOR_STREAM_SOCKET;
    return transfer->goal >= transfer->done;
}

static Part whole_call(const Transfer *transfer)
{
    Part part = same_call(transfer);
    part.starts_over = true;
    return part;
}

bool remainder_next_part(int tid, const Transfer *transfer, Part *part)
{
    if (transfer->done > transfer->goal)
        return false;
    *part = forms[transfer->call->work].next(tid, transfer);
    if (part->amount && message_flags(transfer) & MSG_PEEK)
        *part = whole_call(transfer);
    return part->amount;
}

bool remainder_start_over(const Session *session, const Task *task, const Transfer *transfer,
                          Part *part)
{
    const Interruptible *call = transfer->call;
    *part = whole_call(transfer);
    if (call->work == WORK_RING)
        return !transfer->done;
    bool has_buffers = call->work == WORK_BUFFER || call->work == WORK_VECTOR;
    return call->work == WORK_RANDOM || message_flags(transfer) & MSG_PEEK ||
           (has_buffers && kind_of_first(session, task, transfer) == DESCRIPTOR_GENERATOR);
}
