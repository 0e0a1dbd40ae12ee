#include "tracer/kernel/maps.h"

#include "base/units.h"
#include "tracer/kernel/proc.h"

#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>

/* Reads a number that `separator` must follow, or the line's end if that is a space. */
static bool take_number(char **at, int base, char separator, uint64_t *value)
{
    if (!g_ascii_isxdigit(**at))
        return false;
    *value = strtoull(*at, at, base);
    if (**at != separator)
        return separator == ' ' && !**at;
    ++*at;
    return true;
}

static bool parse_heading(char *at, MapsEntry *entry)
{
    *entry = (MapsEntry){0};
    if (!take_number(&at, 16, '-', &entry->range.start) ||
        !take_number(&at, 16, ' ', &entry->range.end) || strnlen(at, 5) < 5)
        return false;
    entry->prot = (at[0] == 'r' ? PROT_READ : 0) | (at[1] == 'w' ? PROT_WRITE : 0) |
                  (at[2] == 'x' ? PROT_EXEC : 0);
    entry->shared = at[3] == 's';
    at += 5;
    uint64_t major, minor;
    if (!take_number(&at, 16, ' ', &entry->offset) || !take_number(&at, 16, ':', &major) ||
        !take_number(&at, 16, ' ', &minor) || !take_number(&at, 10, ' ', &entry->inode))
        return false;
    entry->device = makedev(major, minor);
    entry->name = at + strspn(at, " ");
    return true;
}

static void parse_figure(const char *line, const char *key, uint64_t *bytes)
{
    if (g_str_has_prefix(line, key))
        *bytes = strtoull(line + strlen(key), NULL, 10) * KIB;
}

GArray *maps_parse(char *text)
{
    GArray *entries = g_array_new(false, false, sizeof(MapsEntry));
    MapsEntry *current = NULL;
    uint64_t covered = 0;
    for (char *line; (line = strsep(&text, "\n"));) {
        if (g_ascii_isupper(*line)) {
            if (current) {
                parse_figure(line, "Rss:", &current->resident_bytes);
                parse_figure(line, "Anonymous:", &current->anon_bytes);
            }
            continue;
        }
        current = NULL;
        MapsEntry entry;
        if (!parse_heading(line, &entry) || strcmp(entry.name, "[vsyscall]") == 0)
            continue;
        /* A mapping that grew between two reads of the file can repeat what came before. */
        entry.range.start = MAX(entry.range.start, covered);
        if (!range_bytes(entry.range))
            continue;
        covered = entry.range.end;
        g_array_append_val(entries, entry);
        current = &g_array_index(entries, MapsEntry, entries->len - 1);
    }
    return entries;
}

char *maps_entry_path(const MapsEntry *entry)
{
    GString *path = g_string_new(entry->name);
    g_string_replace(path, "\\012", "\n", 0);
    return proc_trim_path(g_string_free(path, false));
}

/* PROCMAP_QUERY's argument. */
typedef struct {
    uint64_t size, query_flags, address;
    uint64_t start, end, flags, page_bytes, offset, inode;
    uint32_t major, minor, name_size, build_id_size;
    uint64_t name, build_id;
} MappingQuery;

bool maps_query(int maps_fd, uint64_t address, MapsEntry *entry)
{
    enum { FLAGS_PROT = 7, FLAG_SHARED = 8 };
    MappingQuery query = {.size = sizeof query, .address = address};
    if (ioctl(maps_fd, _IOWR('f', 17, MappingQuery), &query) < 0)
        return false;
    *entry = (MapsEntry){.range = {query.start, query.end},
                         .offset = query.offset,
                         .inode = query.inode,
                         .name = "",
                         .prot = query.flags & FLAGS_PROT,
                         .shared = query.flags & FLAG_SHARED};
    return true;
}
