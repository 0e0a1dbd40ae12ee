/* Too large to be copied for being small. */
#include "tests/fixtures/fixture.h"

const char ballast[3 * MIB] = {1};

OWN_FRAME void culprit(void)
{
    map(8 * MIB);
}

int main(void)
{
    culprit();
    expect("mapped peak", "main;culprit", 8 * MIB);
    return 0;
}
