#include "tracer/file_jobs.h"

#include "tracer/setup.h"

#include <signal.h>
#include <unistd.h>

enum { IDLE_THREADS_MAX = 2 };

struct FileJobs {
    GMutex lock;
    GCond job_done;
    GAsyncQueue *waiting;
    unsigned idle_threads; /* less the jobs that wait for them */
};

struct FileJob {
    FileJobs *jobs;
    void (*work)(void *data);
    void *data;
    GDestroyNotify destroy;
    bool done, raises_signal;
};

FileJobs *file_jobs_create(void)
{
    FileJobs *jobs = g_new0(FileJobs, 1);
    g_mutex_init(&jobs->lock);
    g_cond_init(&jobs->job_done);
    jobs->waiting = g_async_queue_new();
    return jobs;
}

static void destroy_job(void *pointer)
{
    FileJob *job = pointer;
    job->destroy(job->data);
}

void file_job_drop(FileJob *job)
{
    g_atomic_rc_box_release_full(job, destroy_job);
}

/* Returns whether the thread is to stay for another. */
static bool run_next(FileJobs *jobs, bool may_stay)
{
    FileJob *job = g_async_queue_pop(jobs->waiting);
    job->work(job->data);
    g_mutex_lock(&jobs->lock);
    job->done = true;
    bool raises_signal = job->raises_signal;
    bool stays = may_stay && jobs->idle_threads < IDLE_THREADS_MAX;
    jobs->idle_threads += stays;
    g_mutex_unlock(&jobs->lock);
    g_cond_broadcast(&jobs->job_done);
    if (raises_signal)
        kill(getpid(), SIGIO);
    file_job_drop(job);
    return stays;
}

static void *serve(void *jobs)
{
    while (run_next(jobs, true))
        ;
    return NULL;
}

FileJob *file_job_start(FileJobs *jobs, void (*work)(void *data), void *data,
                        GDestroyNotify destroy)
{
    FileJob *job = g_atomic_rc_box_new(FileJob);
    *job = (FileJob){.jobs = jobs, .work = work, .data = data, .destroy = destroy};
    g_mutex_lock(&jobs->lock);
    bool has_thread = jobs->idle_threads > 0;
    jobs->idle_threads -= has_thread;
    g_mutex_unlock(&jobs->lock);
    g_async_queue_push(jobs->waiting, g_atomic_rc_box_acquire(job));
    if (has_thread)
        return job;
    GThread *thread = setup_start_thread("pagetrace-files", serve, jobs);
    if (thread)
        g_thread_unref(thread);
    else
        run_next(jobs, false);
    return job;
}

bool file_job_await(FileJob *job, int64_t until_us)
{
    FileJobs *jobs = job->jobs;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&jobs->lock);
    while (!job->done && until_us && g_cond_wait_until(&jobs->job_done, &jobs->lock, until_us))
        ;
    job->raises_signal = true;
    return job->done;
}
