/* Forks with many mappings that no memory limit counts, while its tracer must keep them all. */
#include "tests/fixtures/fixture.h"

static void fork_a_chain(int length)
{
    int pid = length ? fork() : -1;
    if (pid == 0) {
        fork_a_chain(length - 1);
        _exit(0);
    }
    if (length)
        await_success(pid);
    require(munmap(map(PAGE), PAGE) == 0);
}

int main(void)
{
    for (int i = 0; i < 4000; i++)
        map_with(NULL, PAGE, i % 2 ? PROT_READ : PROT_NONE, ANONYMOUS);
    fork_a_chain(60);
    return 7;
}
