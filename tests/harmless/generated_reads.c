/* Calls that never sleep, but look for signals as they go, are whole. */
#include "tests/harmless/fire.h"

#include <sys/random.h>
#include <sys/sendfile.h>
#include <sys/uio.h>

#define BYTES (16 * MIB)

static char data[BYTES + 1];

static void read_in_every_way(const char *path)
{
    int fd = open(path, O_RDONLY);
    struct iovec parts[] = {{data, 5 * MIB}, {data, 0}, {data + 5 * MIB, BYTES - 5 * MIB}};
    open_fire();
    for (int way = 0; way < 5; way++) {
        memset(data, 'x', sizeof data);
        ssize_t got = way == 0   ? read(fd, data, BYTES)
                      : way == 1 ? pread(fd, data, BYTES, 7)
                      : way == 2 ? readv(fd, parts, 3)
                      : way == 3 ? preadv(fd, parts, 3, 7)
                                 : preadv2(fd, parts, 3, -1, 0);
        require(got == BYTES && data[BYTES] == 'x' && !memmem(data, BYTES, "xxxxxxxx", 8));
    }
}

static void zero(void)
{
    read_in_every_way("/dev/zero");
}

static void urandom(void)
{
    read_in_every_way("/dev/urandom");
    require(write(open("/dev/urandom", O_WRONLY), data, 4 * MIB) == 4 * MIB);
}

static void random_bytes(void)
{
    memset(data, 'x', sizeof data);
    open_fire();
    require(syscall(SYS_getrandom, data, BYTES, 0) == BYTES);
    require(data[BYTES] == 'x' && !memmem(data, BYTES, "xxxxxxxx", 8));
}

static void file_to_file(void)
{
    int from = memfd_create("from", 0), to = memfd_create("to", 0);
    for (long long i = 0; i < BYTES; i++)
        data[i] = (char)(i % 251);
    require(write(from, data, BYTES) == BYTES);
    open_fire();
    off_t offset = 0;
    require(sendfile(to, from, &offset, 2 * BYTES) == BYTES && offset == BYTES);
    require(copy_file_range(from, &(off_t){0}, to, NULL, BYTES, 0) == BYTES);
    char *copies = mmap(NULL, 2 * BYTES, PROT_READ, MAP_SHARED, to, 0);
    require(!memcmp(copies, data, BYTES) && !memcmp(copies + BYTES, data, BYTES));
}

/* For attaching to: reads until its input ends. */
static int read_on(void)
{
    int fd = open("/dev/urandom", O_RDONLY);
    fcntl(0, F_SETFL, O_NONBLOCK);
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    say("reading\n");
    do
        require(read(fd, data, BYTES) == BYTES);
    while (read(0, data, 1) < 0);
    return 0;
}

int main(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], "on") == 0)
        return read_on();
    return run_cases((Case[]){{"zero", zero},
                              {"urandom", urandom},
                              {"getrandom", random_bytes},
                              {"file_to_file", file_to_file},
                              {0}},
                     argv + 1);
}
