/* Fills and frees a large block, a few times. */
#include "tests/fixtures/fixture.h"

int main(void)
{
    for (int i = 0; i < 4; i++)
        munmap(touch(map(64 * MIB), 64 * MIB), 64 * MIB);
    return 0;
}
