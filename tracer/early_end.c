#include "tracer/early_end.h"

#include "profile/units.h"
#include "tracer/calls.h"
#include "tracer/error_stream.h"
#include "tracer/mark_socket.h"
#include "tracer/rescue.h"
#include "tracer/residency.h"
#include "tracer/rlimits.h"
#include "tracer/supervisor.h"
#include "tracer/ticker.h"

#include <stdio.h>

enum { LIMITS_EVERY_US = 1000, DETACH_PATIENCE_US = 200 * 1000 };

#define ENDED_EARLY "ended after %s, as pagetrace itself was about to exceed '%s'"

static void note_limit(Session *session, const char *limit)
{
    profile_add_note(session->recorder->facts, "Recording " ENDED_EARLY "; the program went on.",
                     duration_text(session_now_us(session)).text, limit);
}

bool early_end_is_forced(Session *session)
{
    if (!session->started || session->ended)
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
                 duration_text(session_now_us(session)).text, limit);
    return true;
}

static void mark_detached(Session *session)
{
    queue_for_each (image, Image, &session->images) {
        if (image->owner->record->ending.kind == END_RUNNING)
            image->owner->record->ending.kind = END_DETACHED;
    }
}

void early_end_save(Session *session)
{
    session_read_clocks(session);
    queue_for_each (image, Image, &session->images) {
        queue_for_each (task, Task, &image->busy)
            call_abandon(task);
    }
    mark_detached(session);
    residency_take_census(session);
    session_end(session, (Ending){END_DETACHED, 0});
}

static void take_census(void *session)
{
    residency_take_census(session);
}

/* The former scribe and its naming may be stuck. */
static void save_anew(void *data)
{
    Session *session = data;
    Profile *facts = session->recorder->facts;
    bool has_tried = facts->ending.kind != END_RUNNING;
    if (!has_tried) {
        facts->ending.kind = END_DETACHED;
        mark_detached(session);
        note_limit(session, rlimits_memory_name());
    }
    Naming *naming = naming_create(session->modules, true);
    naming_forgo(naming, has_tried ? NAMING_STACKS : NAMING_LINES);
    session->scribe = scribe_create_unthreaded(&session->options->hooks, naming);
    session_save(session, NULL, NULL);
}

/* The message needs no memory. */
void early_end_salvage(Session *session)
{
    const char *limit = rlimits_memory_name();
    rlimits_release_reserve(RESERVE_SAVING);
    rlimits_release_reserve(RESERVE_SALVAGE);
    bool was_recording = session->started && !session->ended;
    session->ended = true;
    session->touch = NULL;
    ticker_stop();
    error_stream_open(session->error_stream);
    if (was_recording)
        rescue_run_briefly(take_census, session);
    bool saved = session->started && rescue_run_briefly(save_anew, session);
    fprintf(stderr, "pagetrace: ran out of memory under '%s', so %s; raise that limit\n", limit,
            saved ? "the profile is incomplete" : "the last profile was not written");
    mark_socket_close(session);
    supervisor_recover(session);
}

static bool any_task(const Session *session, bool (*test)(const Task *task))
{
    GHashTableIter tasks;
    const Task *task;
    g_hash_table_iter_init(&tasks, session->tasks);
    while (g_hash_table_iter_next(&tasks, NULL, (void **)&task)) {
        if (test(task))
            return true;
    }
    return false;
}

static bool is_about_to_stop(const Task *task)
{
    return task->is_seized || task->stops_at_next_call;
}

static bool needs_its_registers_back(const Task *task)
{
    return task->transfer.in_part && !task->transfer.part.starts_over;
}

/* A thread that is let go at the entry of an epoll_wait, or while our interrupt is still to be
 * undone, gets EINTR. So first each is given the time to reach that stop and leave it. */
void early_end_prepare_to_detach(Session *session)
{
    session->mode = MODE_POLLING;
    session->detaching = true;
    while (any_task(session, needs_its_registers_back)) {
        if (!supervisor_step(session))
            return;
    }
    int64_t until_us = g_get_monotonic_time() + DETACH_PATIENCE_US;
    while (any_task(session, is_about_to_stop) && g_get_monotonic_time() < until_us) {
        ticker_wake_soon();
        if (!supervisor_step(session))
            return;
    }
}
