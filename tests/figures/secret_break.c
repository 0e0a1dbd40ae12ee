/* The child of a non-dumpable process, whose maps cannot be read, moves its break. */
#include "tests/fixtures/fixture.h"

#include <sys/prctl.h>

int main(void)
{
    sbrk(MIB);
    require(prctl(PR_SET_DUMPABLE, 0) == 0);
    int pid = fork();
    if (pid == 0) {
        sbrk(16 * MIB);
        sbrk(-16 * MIB);
        _exit(0);
    }
    await_success(pid);
    expect("mapped peak", "", 2 * kernel_figure("status", "VmSize:") + 16 * MIB);
    expect("mapped peak", "[unobserved]", 0);
    return 0;
}
