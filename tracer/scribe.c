#include "tracer/scribe.h"

#include "tracer/setup.h"

struct Scribe {
    const TraceHooks *hooks;
    Naming *naming;
    GAsyncQueue *jobs;
    GThread *thread; /* NULL until there is work, and when none can be started */
    bool is_unthreaded;
    int will_prepare, saves_pending;
};

/* Without a draft, the frames are to be prepared. */
typedef struct {
    bool ends;
    GArray *nodes;
    Profile *draft;
    uint32_t smaller;
    SaveCallback *done;
    void *data;
} Job;

static void run_job(Scribe *scribe, Job *job)
{
    if (job->draft) {
        naming_apply(scribe->naming, job->draft, job->nodes, job->smaller);
        bool saved = scribe->hooks->save(scribe->hooks->context, job->draft);
        if (job->done)
            job->done(job->data, saved);
        profile_destroy(job->draft);
        g_array_unref(job->nodes);
        g_atomic_int_add(&scribe->saves_pending, -1);
    } else {
        g_atomic_int_set(&scribe->will_prepare, false);
        naming_catch_up(scribe->naming, false);
    }
    g_free(job);
}

static void *work(void *data)
{
    Scribe *scribe = data;
    Job *job;
    while (!(job = g_async_queue_pop(scribe->jobs))->ends)
        run_job(scribe, job);
    return NULL;
}

static void submit(Scribe *scribe, Job job)
{
    if (!scribe->thread && !scribe->is_unthreaded)
        scribe->thread = setup_start_thread("pagetrace-names", work, scribe);
    if (scribe->thread)
        g_async_queue_push(scribe->jobs, g_memdup2(&job, sizeof job));
    else
        run_job(scribe, g_memdup2(&job, sizeof job));
}

Scribe *scribe_create(const TraceHooks *hooks, Naming *naming)
{
    Scribe *scribe = g_new0(Scribe, 1);
    *scribe = (Scribe){.hooks = hooks, .naming = naming, .jobs = g_async_queue_new()};
    return scribe;
}

Scribe *scribe_create_unthreaded(const TraceHooks *hooks, Naming *naming)
{
    Scribe *scribe = scribe_create(hooks, naming);
    scribe->is_unthreaded = true;
    return scribe;
}

void scribe_destroy(Scribe *scribe)
{
    Job end = {.ends = true};
    if (scribe->thread) {
        g_async_queue_push(scribe->jobs, &end);
        g_thread_join(scribe->thread);
    }
    g_async_queue_unref(scribe->jobs);
    g_free(scribe);
}

void scribe_prepare(Scribe *scribe, const CallStacks *stacks)
{
    if (naming_take_frames(scribe->naming, stacks) &&
        g_atomic_int_compare_and_exchange(&scribe->will_prepare, false, true))
        submit(scribe, (Job){0});
}

void scribe_save(Scribe *scribe, Profile *draft, CallStacks *stacks, SaveCallback *done, void *data)
{
    uint32_t smaller = call_stacks_pseudo(stacks, FRAME_SMALLER);
    g_atomic_int_inc(&scribe->saves_pending);
    naming_take_frames(scribe->naming, stacks);
    submit(scribe, (Job){false, g_array_copy(stacks->tree.pairs), draft, smaller, done, data});
}

bool scribe_is_saving(const Scribe *scribe)
{
    return g_atomic_int_get(&scribe->saves_pending) > 0;
}
