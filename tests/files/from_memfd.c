/* Runs its argument from a memfd. */
#include "tests/fixtures/fixture.h"

#include <sys/sendfile.h>

int main(int count, char **arguments)
{
    int copy = memfd_create("program", MFD_CLOEXEC);
    require(count == 2 && sendfile(copy, open(arguments[1], O_RDONLY), NULL, 64 * MIB) > 0);
    fexecve(copy, arguments + 1, environ);
    return 1;
}
