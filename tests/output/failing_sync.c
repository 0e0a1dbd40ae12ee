/* failing_sync PROGRAM...: runs a program as if its disk lost what was written. */
#include "tests/fixtures/fixture.h"

#include "tests/fixtures/seccomp.h"

int main(int argc, char **argv)
{
    require(argc > 1);
    filter_call(SYS_fsync, SECCOMP_RET_ERRNO | EIO);
    execvp(argv[1], argv + 1);
    return 127;
}
