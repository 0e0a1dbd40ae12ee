#include "symbols/runtimes/perf_map.h"

#include "symbols/elf/file_image.h"

#include <fcntl.h>
#include <unistd.h>

#define LINE_MAX_BYTES 65536 /* longer lines are skipped */

typedef struct {
    uint64_t start, end;
    char *name; /* a GRefString, shared by the pieces of a range that was partly replaced */
} Entry;

struct PerfMap {
    const char *path;
    unsigned owner_uid;
    GTree *entries; /* disjoint Entry keys */
    ino_t inode;
    off_t read_bytes;
    bool in_long_line;
};

/* Overlapping ranges are equal. */
static int compare_ranges(const void *first, const void *second, G_GNUC_UNUSED void *context)
{
    const Entry *a = first, *b = second;
    return (a->start >= b->end) - (a->end <= b->start);
}

static void entry_destroy(void *pointer)
{
    Entry *entry = pointer;
    g_ref_string_release(entry->name);
    g_free(entry);
}

static void insert(PerfMap *map, uint64_t start, uint64_t end, char *name)
{
    if (start >= end)
        return;
    Entry *entry = g_new(Entry, 1);
    *entry = (Entry){start, end, g_ref_string_acquire(name)};
    g_tree_insert(map->entries, entry, entry);
}

static void replace(PerfMap *map, uint64_t start, uint64_t end, const char *name)
{
    for (Entry *old; (old = g_tree_lookup(map->entries, &(Entry){start, end, NULL}));) {
        g_tree_steal(map->entries, old);
        insert(map, old->start, start, old->name);
        insert(map, end, old->end, old->name);
        entry_destroy(old);
    }
    g_autoptr(GRefString) shared = g_ref_string_new(name);
    insert(map, start, end, shared);
}

static void parse_line(PerfMap *map, char *line)
{
    char *after_start, *after_size;
    uint64_t start = g_ascii_strtoull(line, &after_start, 16);
    uint64_t end = start + g_ascii_strtoull(after_start, &after_size, 16);
    if (after_start == line || start >= end || !g_ascii_isspace(*after_size))
        return;
    const char *name = g_strstrip(after_size);
    if (*name)
        replace(map, start, end, name);
}

/* Returns how many bytes it is done with. */
static size_t parse_block(PerfMap *map, char *block, size_t size)
{
    char *line = block;
    for (char *end; (end = memchr(line, '\n', block + size - line)); line = end + 1) {
        *end = '\0';
        if (!map->in_long_line)
            parse_line(map, line);
        map->in_long_line = false;
    }
    if (line > block || size < LINE_MAX_BYTES)
        return line - block;
    map->in_long_line = true;
    return size;
}

static void read_additions(PerfMap *map, int fd, const struct stat *status)
{
    if (status->st_ino != map->inode || status->st_size < map->read_bytes) {
        map->inode = status->st_ino;
        map->read_bytes = 0;
        map->in_long_line = false;
    }
    g_autofree char *block = g_malloc(LINE_MAX_BYTES);
    while (map->read_bytes < status->st_size) {
        ssize_t size = pread(fd, block, LINE_MAX_BYTES, map->read_bytes);
        size_t done = size > 0 ? parse_block(map, block, size) : 0;
        if (!done)
            return;
        map->read_bytes += done;
    }
}

void perf_map_refresh(PerfMap *map)
{
    /* Anyone can put a file or a link in /tmp. */
    struct stat status;
    int fd = open_regular_file(map->path, O_NOFOLLOW, &status);
    if (fd < 0)
        return;
    if (status.st_uid == map->owner_uid || status.st_uid == 0 || status.st_uid == geteuid())
        read_additions(map, fd, &status);
    close(fd);
}

PerfMap *perf_map_create(const char *path, unsigned owner_uid)
{
    PerfMap *map = g_new0(PerfMap, 1);
    map->path = path;
    map->owner_uid = owner_uid;
    map->entries = g_tree_new_full(compare_ranges, NULL, entry_destroy, NULL);
    perf_map_refresh(map);
    return map;
}

void perf_map_destroy(PerfMap *map)
{
    g_tree_unref(map->entries);
    g_free(map);
}

const char *perf_map_find(const PerfMap *map, uint64_t address)
{
    const Entry *entry = g_tree_lookup(map->entries, &(Entry){address, address + 1, NULL});
    return entry ? entry->name : NULL;
}
