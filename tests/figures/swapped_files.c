/* A process gives up memory that it shares for as much of its own, which leaves its counters as
 * they were. */
#include "tests/fixtures/fixture.h"

#define BYTES (4 * MIB)

OWN_FRAME char *share(int fd)
{
    require(ftruncate(fd, BYTES) == 0);
    return touch(mmap(NULL, BYTES, READ_WRITE, MAP_SHARED, fd, 0), BYTES);
}

int main(int argc, char **argv)
{
    if (argc > 1) {
        int other = memfd_create("other", 0);
        require(ftruncate(other, BYTES) == 0);
        char *own = mmap(NULL, BYTES, READ_WRITE, MAP_SHARED, other, 0);
        munmap(share(0), BYTES);
        munmap(touch(own, BYTES), BYTES);
        return 0;
    }
    int fd = memfd_create("common", 0);
    share(fd);
    int pid = fork();
    if (pid == 0)
        _exit(dup2(fd, 0) || execl(argv[0], argv[0], "child", NULL));
    await_success(pid);
    expect_near("anon peak", "", 2 * BYTES, 2 * BYTES / 20);
    return 0;
}
