/* refusing pidfd_getfd|bind PROGRAM...: refuses that call, as a container or sandbox may. */
#include "tests/fixtures/fixture.h"

#include "tests/fixtures/seccomp.h"

int main(int argc, char **argv)
{
    require(argc > 2);
    filter_call(strcmp(argv[1], "bind") == 0 ? SYS_bind : SYS_pidfd_getfd,
                SECCOMP_RET_ERRNO | EPERM);
    execv(argv[2], argv + 2);
    return 127;
}
