/* Records a program: the tracer's face towards the command line. */
#pragma once

#include "tracer/kernel/program.h"
#include "tracer/model/options.h"

/* Becomes the program, under a supervisor. Returns only on failure, with the exit status. */
int tracer_launch(const TraceOptions *options, char **argv, GError **error);
/* Returns when the process has ended, the time is up, or a signal asks us to end. */
bool tracer_attach(const TraceOptions *options, int pid, GError **error);
/* Has the supervisor of `pid` take a labelled snapshot, and waits until it is saved. */
bool tracer_mark(int pid, const char *label, GError **error);
