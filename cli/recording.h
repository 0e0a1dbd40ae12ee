/* One recording's files and summary. */
#pragma once

#include "tracer/control/tracer.h"

typedef struct {
    char *profile_path, *massif_path; /* owned; the second may be NULL */
    Metric massif_metric;
    bool quiet;
    bool failed; /* the latest save did */
    _Atomic bool has_ended;
    int kept_fds[3];
} Recording;

void recording_deinit(Recording *recording);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Recording, recording_deinit)

/* Expands %p, %q{VAR} and %%. */
char *path_expand(const char *pattern, int pid, GError **error);

/* Checks that the files can be written, and makes `options` save to them. `program` is the one
 * that will run, or NULL. */
bool recording_connect(Recording *recording, const char *program, TraceOptions *options,
                       GError **error);
