/* What a traced thread's file descriptor stands for, as far as that decides how long a call on it
 * waits. No file system is asked: its server may be stopped. */
#pragma once

#include "tracer/wakeups/restart.h"

typedef enum {
    DESCRIPTOR_OTHER,
    DESCRIPTOR_FILE,
    DESCRIPTOR_PIPE,
    DESCRIPTOR_TERMINAL,
    DESCRIPTOR_GENERATOR, /* /dev/zero, /dev/urandom and their like */
    DESCRIPTOR_STREAM_SOCKET,
    DESCRIPTOR_OTHER_SOCKET,
} DescriptorKind;

typedef struct {
    DescriptorKind kind;
    bool blocks;
    uint64_t least_read_bytes; /* SO_RCVLOWAT or VMIN */
    /* A socket's. Reading them takes pidfd_getfd, which containers refuse. */
    bool knows_options, is_local;
    uint64_t receive_timeout_us, send_timeout_us; /* 0 for none */
} Descriptor;

Descriptor descriptor_inspect(const Wakeup *thread, uint64_t fd);

static inline bool descriptor_is_socket(const Descriptor *descriptor)
{
    return descriptor->kind >= DESCRIPTOR_STREAM_SOCKET;
}
