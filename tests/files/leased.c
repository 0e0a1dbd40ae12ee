/* Maps a leased file as code, at once and by mprotect. Breaking the lease would kill it. */
#include "tests/fixtures/fixture.h"

int main(void)
{
    int fd = open("leased", O_RDWR | O_CREAT, 0600);
    require(ftruncate(fd, MIB) == 0);
    if (fcntl(fd, F_SETLEASE, F_WRLCK) < 0)
        skip("this file system gives no leases");
    require(mmap(NULL, MIB, PROT_READ | PROT_EXEC, MAP_SHARED, fd, 0) != MAP_FAILED);
    require(mprotect(mmap(NULL, MIB, PROT_READ, MAP_PRIVATE, fd, 0), MIB, PROT_EXEC) == 0);
    map(MIB);
    require(fcntl(fd, F_GETLEASE) == F_WRLCK);
    finish();
}
