/* Maps the same memory three times: "alone", with an "idle" child, or with a "twin". */
#include "tests/fixtures/fixture.h"

OWN_FRAME void views(int fd)
{
    for (int i = 0; i < 3; i++)
        touch(mmap(NULL, 10 * MIB, READ_WRITE, MAP_SHARED, fd, 0), 10 * MIB);
}

int main(int argc, char **argv)
{
    int fd = memfd_create("views", 0), ready[2], hold[2];
    require(argc == 2 && ftruncate(fd, 10 * MIB) == 0 && pipe(ready) == 0 && pipe(hold) == 0);
    char byte = 0;
    if (strcmp(argv[1], "alone") != 0) {
        if (fork() == 0) {
            if (strcmp(argv[1], "twin") == 0)
                views(fd);
            close(hold[1]);
            _exit(write(ready[1], &byte, 1) < 0 || read(hold[0], &byte, 1) < 0);
        }
        require(read(ready[0], &byte, 1) == 1);
    }
    views(fd);
    expect("resident exit", "views", 30 * MIB);
    expect("anon peak", "views", 30 * MIB);
    return 0;
}
