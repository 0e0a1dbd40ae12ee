/* A non-dumpable process forks three children. The argument says who then writes. */
#include "tests/fixtures/fixture.h"

#include <sys/prctl.h>

enum { CHILDREN = 3 };

OWN_FRAME void work(char *inherited)
{
    touch(inherited, 8 * MIB);
    touch(map(4 * MIB), 4 * MIB);
}

int main(int argc, char **argv)
{
    int ready[2], hold[2], pids[CHILDREN];
    require(argc == 2 && prctl(PR_SET_DUMPABLE, 0) == 0 && pipe(ready) == 0 && pipe(hold) == 0);
    char *pages = touch(map(48 * MIB), 48 * MIB), byte = 0;
    int children_write = strcmp(argv[1], "children") == 0;
    for (int i = 0; i < CHILDREN; i++) {
        if ((pids[i] = fork()) == 0) {
            if (children_write)
                work(pages);
            close(hold[1]);
            _exit(write(ready[1], &byte, 1) < 0 || read(hold[0], &byte, 1) < 0);
        }
        require(read(ready[0], &byte, 1) == 1);
    }
    long long bytes = 48 * MIB + (children_write ? 12 * MIB * CHILDREN : 0);
    if (strcmp(argv[1], "parent") == 0) {
        work(pages);
        bytes += 12 * MIB;
    }
    close(hold[1]);
    for (int i = 0; i < CHILDREN; i++)
        await_success(pids[i]);
    expect_near("anon peak", "", bytes, bytes / 20);
    return 0;
}
