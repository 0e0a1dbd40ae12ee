/* The text of maps, smaps, status and stat, parts of which the traced program chooses. */
#include "tracer/kernel/proc.h"
#include "tests/fuzz/target.h"
#include "tracer/kernel/maps.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = g_strndup(size ? (const char *)data : "", size);
    proc_bytes(text, "VmRSS");
    proc_number(text, "SigCgt", 16);
    for (unsigned field = 3; field < 60; field += 7)
        proc_stat_field(text, field);

    g_autoptr(GArray) entries = maps_parse(text);
    uint64_t end = 0;
    for (unsigned i = 0; i < entries->len; i++) {
        const MapsEntry *entry = &g_array_index(entries, MapsEntry, i);
        g_assert(end <= entry->range.start && entry->range.start < entry->range.end);
        g_assert(!strchr(entry->name, '\n'));
        end = entry->range.end;
    }
    return 0;
}
