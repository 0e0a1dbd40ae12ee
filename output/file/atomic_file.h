/* Writes an output path so that a reader sees the earlier file or the whole new one.
 *
 * The text goes to a temporary file beside the target, which is synced and then renamed; a file
 * that cannot be replaced is overwritten from it. Symbolic links are followed where the kernel
 * follows them, and an existing file keeps its mode. A failure leaves the earlier file as it was,
 * and nothing else. Streams (devices, FIFOs, /dev/stdout, /dev/fd/N) are written to directly. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdio.h>

/* Returns false, with errno set, if it could not write. */
typedef bool FileWriter(FILE *out, const void *data);

/* If a FIFO is not read in time (see fifo.h), the error names a new file that has the text. */
bool atomic_file_write(const char *path, FileWriter *writer, const void *data, GError **error);
/* Waits for a FIFO's reader without limit: only for a caller that a signal can end. */
bool atomic_file_write_waiting(const char *path, FileWriter *writer, const void *data,
                               GError **error);

/* Whether atomic_file_write would succeed now. Changes nothing, and does not open a stream. */
bool atomic_file_check(const char *path, GError **error);

/* A second write to a stream follows the first instead of replacing it. */
bool atomic_file_is_stream(const char *path);
