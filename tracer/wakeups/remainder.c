#include "tracer/wakeups/remainder.h"

#include "tracer/wakeups/descriptor.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/aio_abi.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

enum { RING_WAITS = 1 }; /* IORING_ENTER_GETEVENTS */

static uint64_t argument(const PartialIo *io, unsigned index)
{
    return cpu_argument(&io->original, index);
}

static uint32_t flags_of(const PartialIo *io)
{
    unsigned index = io->call->flags_argument;
    return index ? argument(io, index) : 0;
}

/* 0 for a call that is not only for sockets. */
static uint32_t message_flags(const PartialIo *io)
{
    long plain = io->call->plain_number;
    return plain == SYS_sendto || plain == SYS_recvfrom ? flags_of(io) : 0;
}

/* No call moves more. */
static uint64_t most_bytes(void)
{
    return INT_MAX & -getpagesize();
}

static Part same_call(const PartialIo *io)
{
    Part part = {.number = io->call->number, .amount = io->goal - io->done};
    for (unsigned i = 0; i < G_N_ELEMENTS(part.arguments); i++)
        part.arguments[i] = argument(io, i);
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
static Range rest_of_message(int tid, const PartialIo *io, uint64_t header, uint64_t skip)
{
    if (!io->call->sends && stop_peek(tid, header + offsetof(struct msghdr, msg_control)))
        return (Range){0};
    return rest_of_vector(tid, stop_peek(tid, header + offsetof(struct msghdr, msg_iov)),
                          stop_peek(tid, header + offsetof(struct msghdr, msg_iovlen)), skip);
}

static Part plain_call(const PartialIo *io, Range buffer, uint64_t limit)
{
    uint64_t bytes = MIN(range_bytes(buffer), limit);
    uint32_t flags = message_flags(io) & ~(MSG_WAITFORONE | MSG_FASTOPEN);
    return (Part){
        io->call->plain_number, {argument(io, 0), buffer.start, bytes, flags}, .amount = bytes};
}

static Part next_of_bytes(int tid, const PartialIo *io)
{
    uint64_t address = argument(io, 1), count = argument(io, 2), done = io->done;
    WorkForm form = io->call->work;
    Range rest = form == WORK_VECTOR    ? rest_of_vector(tid, address, count, done)
                 : form == WORK_MESSAGE ? rest_of_message(tid, io, address, done)
                                        : (Range){address + MIN(done, count), address + count};
    return plain_call(io, rest, io->goal - done);
}

static uint64_t goal_of_bytes(const Wakeup *thread, const PartialIo *io)
{
    Descriptor file = descriptor_inspect(thread, argument(io, 0));
    uint32_t flags = message_flags(io);
    if (flags & (MSG_DONTWAIT | MSG_OOB | MSG_ERRQUEUE | MSG_ZEROCOPY) ||
        (!flags && flags_of(io) & RWF_NOWAIT))
        return 0;
    if (file.kind == DESCRIPTOR_GENERATOR)
        return most_bytes();
    if (io->call->sends)
        return file.blocks && file.kind != DESCRIPTOR_FILE && file.kind ? most_bytes() : 0;
    if (!file.blocks || file.kind == DESCRIPTOR_OTHER_SOCKET || (flags & MSG_PEEK && file.is_local))
        return 0;
    return flags & MSG_WAITALL ? most_bytes() : file.least_read_bytes;
}

/* On a stream, the last message that was counted may itself be short. */
static Part next_of_batch(int tid, const PartialIo *io)
{
    uint64_t next = argument(io, 1) + io->done * sizeof(struct mmsghdr);
    uint64_t last = next - sizeof(struct mmsghdr);
    uint64_t length_address = last + offsetof(struct mmsghdr, msg_len);
    if (io->fills_messages) {
        Range rest = rest_of_message(tid, io, last, (uint32_t)stop_peek(tid, length_address));
        Part part = plain_call(io, rest, most_bytes());
        part.length_address = length_address;
        if (part.amount)
            return part;
    }
    Part part = same_call(io);
    part.arguments[1] = next;
    part.arguments[2] = part.amount;
    return part;
}

/* recvmmsg leaves the time that remains in its last argument. */
static uint64_t goal_of_batch(const Wakeup *thread, const PartialIo *io)
{
    uint64_t left = io->call->sends ? 0 : argument(io, 4);
    bool timed_out =
        left && !stop_peek(thread->tid, left) && !stop_peek(thread->tid, left + sizeof(time_t));
    if (timed_out || flags_of(io) & (MSG_DONTWAIT | MSG_WAITFORONE | MSG_ERRQUEUE) ||
        !descriptor_inspect(thread, argument(io, 0)).blocks)
        return 0;
    uint32_t count = argument(io, 2);
    return io->call->sends ? MIN(count, UIO_MAXIOV) : count;
}

static Part next_of_random(int tid G_GNUC_UNUSED, const PartialIo *io)
{
    Part part = same_call(io);
    part.arguments[0] += io->done;
    part.arguments[1] = part.amount;
    return part;
}

static uint64_t goal_of_random(const Wakeup *thread G_GNUC_UNUSED, const PartialIo *io)
{
    return MIN(argument(io, 1), most_bytes());
}

static unsigned size_argument(const PartialIo *io)
{
    return io->call->work == WORK_SENDFILE ? 3 : 4;
}

/* The kernel has moved the offsets on. A splice that has moved something waits no more for its
 * pipe. */
static Part next_of_copy(int tid G_GNUC_UNUSED, const PartialIo *io)
{
    Part part = same_call(io);
    part.arguments[size_argument(io)] = part.amount;
    if (io->call->work == WORK_SPLICE)
        part.arguments[5] |= SPLICE_F_NONBLOCK;
    return part;
}

/* Into a pipe, these move only what fits. */
static uint64_t goal_of_copy(const Wakeup *thread, const PartialIo *io)
{
    uint64_t fd = argument(io, io->call->output_argument);
    Descriptor output = descriptor_inspect(thread, fd);
    bool takes_all =
        output.kind == DESCRIPTOR_FILE || (output.blocks && output.kind != DESCRIPTOR_PIPE);
    return takes_all ? MIN(argument(io, size_argument(io)), most_bytes()) : 0;
}

static Part next_of_events(int tid G_GNUC_UNUSED, const PartialIo *io)
{
    Part part = same_call(io);
    part.arguments[1] = part.amount;
    part.arguments[2] -= io->done;
    part.arguments[3] += io->done * sizeof(struct io_event);
    return part;
}

static uint64_t goal_of_events(const Wakeup *thread G_GNUC_UNUSED, const PartialIo *io)
{
    return argument(io, 1);
}

static Part next_of_ring(int tid G_GNUC_UNUSED, const PartialIo *io)
{
    Part part = same_call(io);
    part.arguments[1] = 0;
    part.only_waits = true;
    return part;
}

/* The wait comes after all is submitted, and counts as one more. */
static uint64_t goal_of_ring(const Wakeup *thread G_GNUC_UNUSED, const PartialIo *io)
{
    bool waited = argument(io, 3) & RING_WAITS && (uint32_t)argument(io, 2) &&
                  io->done == (uint32_t)argument(io, 1);
    return waited ? io->done + 1 : 0;
}

static const struct {
    uint64_t (*goal)(const Wakeup *thread, const PartialIo *io);
    Part (*next)(int tid, const PartialIo *io);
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

static DescriptorKind kind_of_first(const Wakeup *thread, const PartialIo *io)
{
    return descriptor_inspect(thread, argument(io, 0)).kind;
}

/* A result of 0 is the end of the input or of the time, but for a ring. */
bool remainder_set_goal(const Wakeup *thread, PartialIo *io)
{
    WorkForm form = io->call->work;
    if (!form || (!io->done && form != WORK_RING))
        return false;
    io->goal = forms[form].goal(thread, io);
    io->fills_messages =
        form == WORK_BATCH &&
        (io->call->sends || (flags_of(io) & (MSG_WAITALL | MSG_PEEK)) == MSG_WAITALL) &&
        kind_of_first(thread, io) == DESCRIPTOR_STREAM_SOCKET;
    return io->goal >= io->done;
}

static Part whole_call(const PartialIo *io)
{
    Part part = same_call(io);
    part.starts_over = true;
    return part;
}

bool remainder_next_part(int tid, const PartialIo *io, Part *part)
{
    if (io->done > io->goal)
        return false;
    *part = forms[io->call->work].next(tid, io);
    if (part->amount && message_flags(io) & MSG_PEEK)
        *part = whole_call(io);
    return part->amount;
}

bool remainder_start_over(const Wakeup *thread, const PartialIo *io, Part *part)
{
    const Interruptible *call = io->call;
    *part = whole_call(io);
    if (call->work == WORK_RING)
        return !io->done;
    bool has_buffers = call->work == WORK_BUFFER || call->work == WORK_VECTOR;
    return call->work == WORK_RANDOM || message_flags(io) & MSG_PEEK ||
           (has_buffers && kind_of_first(thread, io) == DESCRIPTOR_GENERATOR);
}
