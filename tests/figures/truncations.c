/* A peak of shared memory that ends by the kind of truncation that the argument names. */
#include "tests/fixtures/fixture.h"

#include <linux/openat2.h>

#define SPIKE_BYTES (32 * MIB)

OWN_FRAME void spike(int fd)
{
    touch(mmap(NULL, SPIKE_BYTES, READ_WRITE, MAP_SHARED, fd, 0), SPIKE_BYTES);
}

static long cut(const char *how, const char *path)
{
    if (strcmp(how, "open") == 0)
        return open(path, O_WRONLY | O_TRUNC);
    if (strcmp(how, "creat") == 0)
        return creat(path, 0600);
    if (strcmp(how, "openat2") != 0)
        return truncate(path, 0);
    struct open_how request = {.flags = O_WRONLY | O_TRUNC};
    long fd = syscall(SYS_openat2, AT_FDCWD, path, &request, sizeof request);
    return fd < 0 && errno == ENOSYS ? truncate(path, 0) : fd;
}

int main(int argc, char **argv)
{
    int fd = memfd_create("spike", 0), go[2], pid = 0;
    require(argc == 2 && ftruncate(fd, SPIKE_BYTES) == 0 && pipe(go) == 0);
    char path[32], byte = 0;
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    if (strcmp(argv[1], "child") == 0 && (pid = fork()) == 0)
        _exit(read(go[0], &byte, 1) != 1 || cut("open", path) < 0);
    spike(fd);
    require(pid ? write(go[1], &byte, 1) == 1 : cut(argv[1], path) >= 0);
    if (pid)
        await_success(pid);
    expect("anon peak", "main;spike", SPIKE_BYTES);
    return 0;
}
