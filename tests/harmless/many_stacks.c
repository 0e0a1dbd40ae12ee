/* many_stacks COUNT: maps and unmaps a page from that many different call stacks. It needs little
 * memory or time itself, but its tracer needs ever more. */
#include "tests/fixtures/fixture.h"

static void descend(unsigned path, int depth);

OWN_FRAME void left(unsigned path, int depth)
{
    descend(path, depth);
}

OWN_FRAME void right(unsigned path, int depth)
{
    descend(path, depth);
}

static void descend(unsigned path, int depth)
{
    if (depth == 0)
        require(munmap(map_with(NULL, PAGE, READ_WRITE, ANONYMOUS), PAGE) == 0);
    else
        (path & 1 ? left : right)(path >> 1, depth - 1);
}

int main(int argc, char **argv)
{
    require(argc == 2);
    for (long path = strtol(argv[1], NULL, 10); path > 0; path--)
        descend(path, 90);
    say("done\n");
    return 7;
}
