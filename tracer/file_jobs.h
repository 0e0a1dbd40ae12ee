/* Runs work that may wait on a file system, away from the thread that resumes tracees: one of them
 * may be serving that file system. Each job has a thread, so one that is stuck holds up no other.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct FileJobs FileJobs;
typedef struct FileJob FileJob;

FileJobs *file_jobs_create(void);

/* `destroy` gets `data` once the work is done and the job is dropped, on either thread. */
FileJob *file_job_start(FileJobs *jobs, void (*work)(void *data), void *data,
                        GDestroyNotify destroy);
/* Whether it was done by that monotonic time. If not, its end raises SIGIO. */
bool file_job_await(FileJob *job, int64_t until_us);
void file_job_drop(FileJob *job);
