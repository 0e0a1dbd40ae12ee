#include "tracer/self/workers.h"

#include "tracer/self/setup.h"

#include <signal.h>
#include <unistd.h>

enum { IDLE_THREADS_MAX = 2 };

struct Workers {
    GMutex lock;
    GCond job_done;
    GAsyncQueue *waiting;
    bool in_order, has_thread;
    unsigned idle_threads; /* less the jobs that wait for them */
};

struct Job {
    Workers *workers;
    void (*work)(void *data);
    void *data;
    GDestroyNotify destroy;
    _Atomic bool done;
    bool raises_signal;
};

Workers *workers_create(bool in_order)
{
    Workers *workers = g_new0(Workers, 1);
    g_mutex_init(&workers->lock);
    g_cond_init(&workers->job_done);
    workers->waiting = g_async_queue_new();
    workers->in_order = in_order;
    return workers;
}

static void destroy_job(void *pointer)
{
    Job *job = pointer;
    if (job->destroy)
        job->destroy(job->data);
}

void job_drop(Job *job)
{
    g_atomic_rc_box_release_full(job, destroy_job);
}

/* Returns whether the thread is to stay for another. */
static bool run_next(Workers *workers, bool may_stay)
{
    Job *job = g_async_queue_pop(workers->waiting);
    job->work(job->data);
    g_mutex_lock(&workers->lock);
    job->done = true;
    bool raises_signal = job->raises_signal;
    bool stays = may_stay && (workers->in_order || workers->idle_threads < IDLE_THREADS_MAX);
    workers->idle_threads += stays;
    g_mutex_unlock(&workers->lock);
    g_cond_broadcast(&workers->job_done);
    if (raises_signal)
        kill(getpid(), SIGIO);
    job_drop(job);
    return stays;
}

static void *serve(void *workers)
{
    while (run_next(workers, true))
        ;
    return NULL;
}

Job *job_start(Workers *workers, void (*work)(void *data), void *data, GDestroyNotify destroy)
{
    Job *job = g_atomic_rc_box_new(Job);
    *job = (Job){.workers = workers, .work = work, .data = data, .destroy = destroy};
    g_mutex_lock(&workers->lock);
    bool has_thread = workers->idle_threads > 0;
    workers->idle_threads -= has_thread;
    g_mutex_unlock(&workers->lock);
    g_async_queue_push(workers->waiting, g_atomic_rc_box_acquire(job));
    if (has_thread || (workers->in_order && workers->has_thread))
        return job;
    GThread *thread = setup_start_thread("pagetrace-work", serve, workers);
    workers->has_thread = thread;
    if (thread)
        g_thread_unref(thread);
    else
        run_next(workers, false);
    return job;
}

bool job_is_done(const Job *job)
{
    return job->done;
}

bool job_await(Job *job, int64_t until_us)
{
    Workers *workers = job->workers;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&workers->lock);
    while (!job->done && until_us &&
           g_cond_wait_until(&workers->job_done, &workers->lock, until_us))
        ;
    job->raises_signal = true;
    return job->done;
}
