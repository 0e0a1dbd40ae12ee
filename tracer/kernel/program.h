/* The file that a command names, looked at before it runs. */
#pragma once

#include <glib.h>
#include <stdbool.h>

enum { STATUS_FAILED = 125, STATUS_CANNOT_RUN = 126, STATUS_NOT_FOUND = 127 };

/* Searches PATH as a shell does. On failure returns NULL and sets *status to 126 or 127. */
char *program_find(const char *name, int *status, GError **error);
/* Whether it is built with AddressSanitizer or LeakSanitizer. */
bool program_checks_leaks(const char *path);
