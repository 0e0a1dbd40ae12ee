/* twin_peaks anon|file KIB KIB PIECE_KIB: a peak, then a higher one that is released in pieces. */
#include "tests/fixtures/fixture.h"

OWN_FRAME char *fill(const char *kind, long long bytes)
{
    if (strcmp(kind, "anon") == 0)
        return touch(map(bytes), bytes);
    int fd = open("data", O_RDWR | O_CREAT, 0600);
    require(ftruncate(fd, bytes) == 0);
    char *pages = mmap(NULL, bytes, PROT_READ, MAP_SHARED, fd, 0);
    for (long long at = 0; at < bytes; at += PAGE)
        require(!((volatile char *)pages)[at]);
    return pages;
}

int main(int argc, char **argv)
{
    require(argc == 5);
    long long first = strtoll(argv[2], NULL, 10) * KIB, second = strtoll(argv[3], NULL, 10) * KIB;
    long long piece = strtoll(argv[4], NULL, 10) * KIB;
    munmap(fill(argv[1], first), first);
    char *pages = fill(argv[1], second);
    expect_resident_peak();
    for (long long at = 0; at < second; at += piece)
        munmap(pages + at, piece);
    return 0;
}
