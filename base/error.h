/* User errors: one line that gives the cause and the remedy. cli/ prints it, once. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Sets *error and returns false, so that a caller can `return fail(...)`. */
bool fail(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);
