/* Gets the library into each program, without a file on disk or a variable that it can see.
 *
 * The library is in a memory file of ours, which the loader opens through /proc. LD_PRELOAD is put
 * on the new stack at each exec, so it does not matter what environment the program was given, and
 * a program that could not load the library is never asked to. */
#pragma once

#include "tracer/agent/inside/channel.h"
#include "tracer/model/address_space.h"

/* How the kernel names the file. Reports know an allocator's module by its last part. */
#define PRELOAD_FILE_NAME "/libpagetrace-heap.so"

typedef struct {
    int fd;
    char path[48];
    Channel *channel;
} Preload;

bool preload_init(Preload *preload, GError **error);
/* At an exec stop. Returns NULL, or why not: words that follow the program's name. */
const char *preload_inject(const Preload *preload, Task *task);
bool preload_write(const Task *task, uint64_t address, const void *bytes, size_t size);
