#include "tracer/kernel/mounts.h"

#include <stdlib.h>
#include <string.h>
#include <sys/sysmacros.h>

/* `tail` is "TYPE SOURCE OPTIONS". */
static FileSystem parse_file_system(const char *tail)
{
    FileSystem system = {
        .shmem = g_str_has_prefix(tail, "tmpfs ") || g_str_has_prefix(tail, "devtmpfs "),
        .served = g_str_has_prefix(tail, "fuse"),
    };
    const char *option = g_str_has_prefix(tail, "hugetlbfs ") ? strstr(tail, "pagesize=") : NULL;
    if (option) {
        char *unit;
        uint64_t count = strtoull(option + strlen("pagesize="), &unit, 10);
        system.huge_shift = g_bit_storage(count) - 1 + (*unit == 'K' ? 10 : 20);
    }
    return system;
}

/* A line is "ID PARENT MAJOR:MINOR ... - TYPE SOURCE OPTIONS", with spaces in paths escaped. */
static bool find_in(const ProcDir *dir, const char *device, FileSystem *system)
{
    g_autofree char *table = proc_dir_read(dir, "mountinfo", NULL);
    for (char *rest = table, *line; (line = strsep(&rest, "\n"));) {
        strsep(&line, " ");
        strsep(&line, " ");
        const char *tail = line && g_str_has_prefix(line, device) ? strstr(line, " - ") : NULL;
        if (tail) {
            *system = parse_file_system(tail + strlen(" - "));
            return true;
        }
    }
    return false;
}

bool mounts_find(const ProcDir *dir, uint64_t device, FileSystem *system)
{
    g_autofree char *number = g_strdup_printf("%u:%u ", major(device), minor(device));
    return find_in(dir, number, system) || find_in(&(ProcDir){"/proc/self"}, number, system);
}
