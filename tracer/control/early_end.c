#include "tracer/control/early_end.h"

#include "base/units.h"
#include "tracer/agent/agent.h"
#include "tracer/control/mark_socket.h"
#include "tracer/control/recording.h"
#include "tracer/control/supervisor.h"
#include "tracer/model/in_flight.h"
#include "tracer/model/residency.h"
#include "tracer/self/rescue.h"
#include "tracer/self/rlimits.h"
#include "tracer/self/timer.h"

#include <stdio.h>

enum { LIMITS_EVERY_US = 1000, DETACH_PATIENCE_US = 200 * 1000 };

#define ENDED_EARLY "ended after %s, as pagetrace itself was about to exceed '%s'"

static void note_limit(Session *session, const char *limit)
{
    profile_add_note(session->model.recorder->facts,
                     "Recording " ENDED_EARLY "; the program went on.",
                     duration_text(model_now_us(&session->model)).text, limit);
}

bool early_end_is_forced(Session *session)
{
    if (session->phase != RECORDING)
        return false;
    uint64_t now_us = g_get_monotonic_time();
    if (now_us < session->next_limits_us)
        return false;
    session->next_limits_us = now_us + LIMITS_EVERY_US;
    const char *limit = rlimits_reached();
    if (!limit)
        return false;
    rlimits_release_reserve(RESERVE_SAVING);
    note_limit(session, limit);
    session_warn(session, "recording " ENDED_EARLY "; raise that to record it all",
                 duration_text(model_now_us(&session->model)).text, limit);
    return true;
}

static void mark_detached(Session *session)
{
    queue_for_each (space, AddressSpace, &session->model.spaces) {
        if (space->owner->record->ending.kind == END_RUNNING)
            space->owner->record->ending.kind = END_DETACHED;
    }
}

void early_end_save(Session *session)
{
    session_read_clocks(session);
    queue_for_each (space, AddressSpace, &session->model.spaces) {
        queue_for_each (task, Task, &space->busy)
            task_end_call(task);
    }
    mark_detached(session);
    residency_take_census(&session->model);
    session->model.recorder->facts->ending.kind = END_DETACHED;
    supervisor_finish(session, 0);
}

static void take_census(void *model)
{
    residency_take_census(model);
}

/* The thread that saves, and its naming, may be stuck. */
static void save_anew(void *data)
{
    Session *session = data;
    Profile *facts = session->model.recorder->facts;
    bool has_tried = facts->ending.kind != END_RUNNING;
    if (!has_tried) {
        facts->ending.kind = END_DETACHED;
        mark_detached(session);
        note_limit(session, rlimits_memory_name());
    }
    Naming *naming = naming_create(session->model.library.modules, true);
    naming_forgo(naming, has_tried ? NAMING_STACKS : NAMING_LINES);
    recording_save_now(session, naming);
}

/* The message needs no memory. */
void early_end_salvage(Session *session)
{
    const char *limit = rlimits_memory_name();
    rlimits_release_reserve(RESERVE_SAVING);
    rlimits_release_reserve(RESERVE_SALVAGE);
    Phase phase = session->phase;
    session->phase = AFTER_RECORDING;
    session->model.features[0] = NULL;
    timer_stop();
    error_stream_open(session->error_stream);
    if (phase == RECORDING)
        rescue_run_briefly(take_census, &session->model);
    bool saved = phase != BEFORE_RECORDING && rescue_run_briefly(save_anew, session);
    fprintf(stderr, "pagetrace: ran out of memory under '%s', so %s; raise that limit\n", limit,
            saved ? "the profile is incomplete" : "the last profile was not written");
    mark_socket_close(session);
    supervisor_recover(session);
}

static bool any_thread(const Session *session, bool (*test)(const TracedThread *thread))
{
    GHashTableIter tasks;
    const TracedThread *thread;
    g_hash_table_iter_init(&tasks, session->model.tasks);
    while (g_hash_table_iter_next(&tasks, NULL, (void **)&thread)) {
        if (test(thread))
            return true;
    }
    return false;
}

static bool is_about_to_stop(const TracedThread *thread)
{
    return thread->is_seized || thread->task.is_interrupted || thread->stops_at_next_call;
}

static bool needs_its_registers_back(const TracedThread *thread)
{
    return thread->wakeup.io.in_part && !thread->wakeup.io.part.starts_over;
}

/* A thread that is let go at the entry of an epoll_wait, or while our interrupt is still to be
 * undone, gets EINTR. So first each is given the time to reach that stop and leave it. */
void early_end_prepare_to_detach(Session *session)
{
    session_set_mode(session, MODE_DETACHING);
    if (session->model.features[0])
        agent_before_detach(&session->model);
    while (any_thread(session, needs_its_registers_back)) {
        if (!supervisor_step(session))
            return;
    }
    int64_t until_us = g_get_monotonic_time() + DETACH_PATIENCE_US;
    while (any_thread(session, is_about_to_stop) && g_get_monotonic_time() < until_us) {
        timer_wake_soon();
        if (!supervisor_step(session))
            return;
    }
}
