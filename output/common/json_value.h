/* Our values as Jansson's. Each function returns a new reference. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

json_t *json_text(const char *text); /* made valid UTF-8; NULL gives null */
json_t *json_take_text(char *text);  /* the same, and frees `text` */
json_t *json_words(char *const *words);
json_t *json_number(uint64_t value); /* at most INT64_MAX */

/* With a final newline. Returns false if `out` failed. */
bool json_write(FILE *out, const json_t *root, size_t flags);
