/* A thread's end of the channel. Nothing here takes a lock, allocates or changes errno. */
#pragma once

#include "tracer/agent/inside/channel.h"

#include <stddef.h>

typedef struct {
    uint64_t generation; /* the process's, when this thread attached */
    Ring *ring;          /* NULL when it could not */
    RingBuffer buffer;
    uint64_t head;
    uint64_t pause_at; /* when `head` gets here, it is time to look at the reader */
} Sender;

typedef struct {
    Channel *channel; /* NULL when there is none, or recording is over */
    /* On a page that fork wipes, so that a child never writes to its parent's ring. */
    _Atomic uint64_t *generation;
} Connection;

extern Connection connection;

/* `path` is the library's own. `custom_entry` is handed to callers of pagetrace.h. */
void sender_connect(const char *path, void *custom_entry);
bool sender_attach(Sender *sender);
/* Returns false if recording is over. `answer` may be NULL. */
bool sender_ask(Sender *sender, Ask ask, uint64_t argument, uint64_t *answer);
bool sender_make_room(Sender *sender, unsigned words);

/* The calls below need this to have returned true. */
static inline bool sender_is_ready(Sender *sender)
{
    if (!connection.channel)
        return false;
    uint64_t generation = atomic_load_explicit(connection.generation, memory_order_relaxed);
    return generation && generation == sender->generation ? sender->ring != NULL
                                                          : sender_attach(sender);
}

static inline void sender_send(Sender *sender, EventType type, const uint64_t *words,
                               unsigned count)
{
    Channel *channel = connection.channel;
    if (!channel ||
        (sender->head + count + 1 > sender->pause_at && !sender_make_room(sender, count + 1)))
        return;
    RingBuffer buffer = sender->buffer;
    uint64_t head = sender->head;
    buffer.words[head++ & buffer.mask] =
        event_header(atomic_fetch_add(&channel->order, 1), type, count + 1);
    for (unsigned i = 0; i < count; i++)
        buffer.words[head++ & buffer.mask] = words[i];
    sender->head = head;
    atomic_store_explicit(&sender->ring->head, head, memory_order_release);
}
