/* Maps a file while the process that serves it is stopped: FILE SERVER_PID. */
#include "tests/fixtures/fixture.h"

int main(int count, char **arguments)
{
    require(count == 3);
    int fd = open(arguments[1], O_RDONLY), server = (int)strtol(arguments[2], NULL, 10);
    require(kill(server, SIGSTOP) == 0);
    require(mmap(NULL, MIB, PROT_READ, MAP_PRIVATE, fd, 0) != MAP_FAILED);
    require(mmap(NULL, MIB, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0) != MAP_FAILED);
    expect_kernel_totals();
    require(kill(server, SIGCONT) == 0);
    _exit(0);
}
