/* Runs work that may wait on a file system, away from the thread that resumes tracees: one of them
 * may be serving that file system.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct Workers Workers;
typedef struct Job Job;

/* `in_order`: one job at a time. Otherwise each has a thread, and one that is stuck holds up none.
 */
Workers *workers_create(bool in_order);

/* `destroy`, if any, gets `data` once the work is done and the job is dropped, on either thread. */
Job *job_start(Workers *workers, void (*work)(void *data), void *data, GDestroyNotify destroy);
/* Whether it was done by that monotonic time. If not, its end raises SIGIO. */
bool job_await(Job *job, int64_t until_us);
bool job_is_done(const Job *job);
void job_drop(Job *job);
