/* A list of numbers packed into one string, which a JSON parser reads many times faster than an
 * array. "3 1 2" is plain. After "*4096", each number is a multiple of 4096; after "+", each is the
 * step from the one before. So "*4096 + 1 1 2" holds 4096, 8192 and 16384. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The caller frees the result. */
char *column_pack(const uint64_t *values, size_t count);

size_t column_count(const char *text);
/* False unless `text` is well formed and holds exactly `count` numbers. */
bool column_unpack(const char *text, uint64_t *values, size_t count);
