/* A perf map gives the same names whether it is read at once or while it grows. */
#include "symbols/runtimes/perf_map.h"

#include "tests/fuzz/target.h"

#include <glib.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *path = NULL;
    int fd = g_file_open_tmp("pagetrace-fuzz-XXXXXX", &path, NULL);
    ssize_t written = write(fd, data, size / 2);
    PerfMap *grown = perf_map_create(path, getuid());
    written += write(fd, data + size / 2, size - size / 2);
    perf_map_refresh(grown);
    PerfMap *whole = perf_map_create(path, getuid());
    close(fd);
    unlink(path);
    g_assert(written == (ssize_t)size);

    for (int step = -64; step < 256; step++) {
        uint64_t address = (int64_t)step * 17;
        g_assert_cmpstr(perf_map_find(grown, address), ==, perf_map_find(whole, address));
    }
    perf_map_destroy(whole);
    perf_map_destroy(grown);
    return 0;
}
