/* Paths, and numbers packed into bytes. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* What follows the last slash; part of `path`. */
static inline const char *path_last_part(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash && slash[1] ? slash + 1 : path;
}

static inline void varint_append(GString *out, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        g_string_append_c(out, (char)(value | 0x80));
    g_string_append_c(out, (char)value);
}
