/* The supervisor's hold on the standard error that it shares with the program.
 *
 * A pipe's, socket's or terminal's reader must see its end once the program's processes have all
 * closed it. Yet many programs close it just before they exit, when the summary is still to come.
 * So it is let go a moment later, and opened again for each message if it still has a reader. */
#pragma once

#include "tracer/model/tracee.h"

typedef struct ErrorStream ErrorStream;

/* NULL if holding it keeps nobody waiting. The others accept that. */
ErrorStream *error_stream_create(void);
/* At each tick. */
void error_stream_check(ErrorStream *stream, const Model *model);
/* These go around writing to it. */
void error_stream_open(const ErrorStream *stream);
void error_stream_close(const ErrorStream *stream);
/* Points a descriptor at /dev/null. */
void silence_descriptor(int fd);
