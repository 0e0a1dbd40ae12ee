#include "tracer/agent/inside/sender.h"

#include "include/pagetrace.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

enum { LARGEST_PAGE_BYTES = 1 << 16 };

Connection connection;
static Channel *mapped_channel;
static void *block_events_custom;
static _Atomic uint64_t generations;
static char room_for_a_page[2 * LARGEST_PAGE_BYTES];

/* The descriptor is closed again at once, so the program can do as it likes with its own. */
static void *map_channel(const char *path)
{
    long fd = syscall(SYS_openat, AT_FDCWD, path, O_RDWR | O_CLOEXEC);
    if (fd < 0)
        return MAP_FAILED;
    long address = syscall(SYS_mmap, NULL, sizeof(Channel), PROT_READ | PROT_WRITE, MAP_SHARED, fd,
                           (long)CHANNEL_OFFSET);
    syscall(SYS_close, fd);
    return (void *)address;
}

void sender_connect(const char *path, void *custom_entry)
{
    int saved_errno = errno;
    char *page = room_for_a_page + (-(uintptr_t)room_for_a_page & (LARGEST_PAGE_BYTES - 1));
    bool wipes = syscall(SYS_madvise, page, (long)LARGEST_PAGE_BYTES, MADV_WIPEONFORK) == 0;
    void *channel = wipes ? map_channel(path) : MAP_FAILED;
    if (channel != MAP_FAILED) {
        syscall(SYS_madvise, channel, sizeof(Channel), MADV_DONTDUMP);
        block_events_custom = custom_entry;
        connection.generation = (_Atomic uint64_t *)page;
        connection.channel = mapped_channel = channel;
    }
    errno = saved_errno;
}

bool sender_ask(Sender *sender, Ask ask, uint64_t argument, uint64_t *answer)
{
    Ring *ring = sender->ring;
    int saved_errno = errno;
    ring->answered = false;
    if (connection.channel)
        syscall(SYS_madvise, 0L, 0L, (long)MADV_DONTNEED, (long)PAGETRACE_REQUEST + ask,
                ring - mapped_channel->rings, argument);
    errno = saved_errno;
    if (!ring->answered) {
        mapped_channel->unanswered = true;
        connection.channel = NULL;
        return false;
    }
    if (answer)
        *answer = ring->answer;
    return true;
}

static unsigned claim_ring(Channel *channel)
{
    unsigned index = 0;
    while (index < RING_COUNT &&
           (channel->claimed[index] || atomic_exchange(&channel->claimed[index], true)))
        index++;
    return index;
}

bool sender_attach(Sender *sender)
{
    Channel *channel = mapped_channel;
    uint64_t wiped = 0;
    atomic_compare_exchange_strong(connection.generation, &wiped, ++generations);
    *sender = (Sender){.generation = *connection.generation};
    unsigned index = claim_ring(channel);
    if (index == RING_COUNT) {
        channel->ran_out = true;
        return false;
    }
    sender->ring = &channel->rings[index];
    sender->buffer = channel_buffer(channel, index);
    sender->pause_at = sender->buffer.mask / 4;
    if (sender_ask(sender, ASK_ATTACH, (uintptr_t)block_events_custom, NULL))
        return true;
    sender->ring = NULL;
    channel->claimed[index] = false;
    return false;
}

/* The supervisor is woken at each quarter of the ring, and reads while the thread writes on. */
bool sender_make_room(Sender *sender, unsigned words)
{
    uint64_t capacity = sender->buffer.mask + 1, stride = capacity / 4;
    uint64_t wanted = sender->head + (words > stride ? words : stride);
    uint64_t tail = sender->ring->tail;
    if (sender->head - tail >= stride / 2 || wanted > tail + capacity) {
        Ask ask = wanted > tail + capacity ? ASK_DRAIN_NOW : ASK_DRAIN_SOON;
        if (!sender_ask(sender, ask, 0, NULL) || wanted > sender->ring->tail + capacity)
            return false;
    }
    sender->pause_at = wanted;
    return true;
}
