/* A borrowed run of bytes from a file that may be damaged: every access is checked. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

typedef struct {
    const uint8_t *data;
    size_t size;
} Bytes;

/* What follows `offset`; empty if that is past the end. */
static inline Bytes bytes_from(Bytes bytes, uint64_t offset)
{
    return offset < bytes.size ? (Bytes){bytes.data + offset, bytes.size - offset} : (Bytes){0};
}

/* Empty unless all of it is there. */
static inline Bytes bytes_slice(Bytes bytes, uint64_t offset, uint64_t size)
{
    Bytes rest = bytes_from(bytes, offset);
    return size <= rest.size ? (Bytes){rest.data, size} : (Bytes){0};
}

/* A little-endian integer of up to 8 bytes; 0 past the end. */
static inline uint64_t bytes_integer(Bytes bytes, uint64_t offset, size_t size)
{
    uint64_t value = 0;
    Bytes field = bytes_slice(bytes, offset, size);
    if (field.size)
        memcpy(&value, field.data, field.size);
    return value;
}

/* NULL unless it ends within the bytes. */
static inline const char *bytes_string(Bytes bytes, uint64_t offset)
{
    Bytes rest = bytes_from(bytes, offset);
    return rest.size && memchr(rest.data, 0, rest.size) ? (const char *)rest.data : NULL;
}

static inline bool bytes_start_with(Bytes bytes, Bytes prefix)
{
    return prefix.size && bytes.size >= prefix.size &&
           !memcmp(bytes.data, prefix.data, prefix.size);
}

static inline bool bytes_equal(Bytes a, Bytes b)
{
    return a.size == b.size && (!a.size || bytes_start_with(a, b));
}

#define BYTES_LITERAL(text)                                                                        \
    {                                                                                              \
        (const uint8_t *)(text), sizeof(text) - 1                                                  \
    }
