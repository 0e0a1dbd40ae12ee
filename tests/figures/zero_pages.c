/* Reads untouched huge pages, which are all the kernel's one page of zeros. */
#include "tests/fixtures/fixture.h"

OWN_FRAME char *table(void)
{
    char *pages = map_with(NULL, 1024 * MIB, READ_WRITE, ANONYMOUS);
    madvise(pages, 1024 * MIB, MADV_HUGEPAGE);
    return pages + -(uintptr_t)pages % (2 * MIB);
}

int main(int argc, char **argv)
{
    char *pages = table();
    touch(pages + 100 * MIB, 8 * MIB);
    if (!kernel_figure("smaps_rollup", "AnonHugePages:"))
        skip("there are no transparent huge pages");
    for (long long at = 0; at < 1000 * MIB; at += 2 * MIB)
        require(((volatile char *)pages)[at] <= 1);
    if (argc > 1 && strcmp(argv[1], "fork") == 0) {
        int pid = fork();
        if (pid == 0)
            _exit(0);
        await_success(pid);
    }
    expect("resident peak", "main;table", 8 * MIB);
    expect("resident exit", "main;table", 8 * MIB);
    return 0;
}
