/* Writes to a FIFO without waiting for ever.
 *
 * A program is held at its exit while its profile is written, and the kernel drops every signal to
 * a process that is exiting. So nothing but a time limit can end a wait for a reader. */
#pragma once

#include <stdio.h>

/* NULL, with errno set, if no reader comes soon. Writes fail once the reader has stalled. */
FILE *fifo_open(const char *path);
/* The cause of such a failure, from its errno value. */
const char *fifo_explain(int code);
