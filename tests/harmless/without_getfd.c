/* without_getfd PROGRAM...: refuses pidfd_getfd, as Docker's default profile does. */
#include "tests/fixtures/fixture.h"

#include "tests/fixtures/seccomp.h"

int main(int argc, char **argv)
{
    require(argc > 1);
    filter_call(SYS_pidfd_getfd, SECCOMP_RET_ERRNO | EPERM);
    execv(argv[1], argv + 1);
    return 127;
}
