/* A process of 100 MiB ends. Then, until the input ends, three at a time read one 40 MiB file. It
 * is a memfd, whose pages reclaim leaves alone. */
#include "tests/fixtures/fixture.h"

#include <poll.h>

#define FILE_BYTES (40 * MIB)

OWN_FRAME char *read_all(int fd)
{
    char *pages = mmap(NULL, FILE_BYTES, PROT_READ, MAP_SHARED, fd, 0);
    for (long long at = 0; at < FILE_BYTES; at += PAGE)
        require(!((volatile char *)pages)[at]);
    return pages;
}

int main(void)
{
    int fd = memfd_create("data", 0), pid = fork();
    if (pid == 0)
        _exit(!touch(map(100 * MIB), 100 * MIB));
    await_success(pid);
    require(ftruncate(fd, FILE_BYTES) == 0);
    read_all(fd);
    say("steady\n");
    require(await_input());
    while (poll(&(struct pollfd){0, POLLIN, 0}, 1, 0) == 0) {
        for (int i = 0; i < 3; i++) {
            if (fork() == 0)
                _exit(!read_all(fd) || usleep(20000));
        }
        while (wait(NULL) > 0)
            ;
    }
    return 0;
}
