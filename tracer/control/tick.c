#include "tracer/control/tick.h"

#include "tracer/control/mark_socket.h"
#include "tracer/control/recording.h"
#include "tracer/model/residency.h"
#include "tracer/model/snapshots.h"
#include "tracer/self/timer.h"

enum {
    TICK_MIN_US = 2000,
    TICK_MAX_US = G_USEC_PER_SEC,
    TICK_POLLING_MAX_US = 50 * 1000,
};

bool tick_is_due(const Session *session)
{
    return session->phase == RECORDING && session->mode != MODE_DETACHING &&
           (timer_has_rung() || !session->next_tick_us);
}

static void save_if_due(Session *session)
{
    uint64_t every_us = session->model.options->save_every_us;
    if (!every_us || model_now_us(&session->model) < session->next_save_us)
        return;
    session->next_save_us = model_now_us(&session->model) + every_us;
    if (!session->model.changed_since_save || (session->saving && !job_is_done(session->saving)))
        return;
    if (!session->model.census_is_current)
        residency_take_census(&session->model);
    recording_save(session, NULL, NULL);
}

/* As often as the timeline can show, which is ever less often. */
static uint64_t next_delay_us(const Session *session)
{
    const TraceOptions *options = session->model.options;
    uint64_t now_us = model_now_us(&session->model);
    uint64_t longest = session->mode == MODE_POLLING ? TICK_POLLING_MAX_US : TICK_MAX_US;
    uint64_t next_us = now_us + CLAMP(now_us / options->max_snapshots, TICK_MIN_US, longest);
    if (options->save_every_us)
        next_us = MIN(next_us, session->next_save_us);
    if (options->duration_us)
        next_us = MIN(next_us, options->duration_us);
    return next_us > now_us + TICK_MIN_US ? next_us - now_us : TICK_MIN_US;
}

void tick(Session *session)
{
    session_read_clocks(session);
    session->model.sequence++;
    session->model.budget = &session->model.timer_budget;
    model_notify(&session->model, drain, &session->model);
    residency_poll(&session->model);
    snapshots_on_tick(&session->model);
    library_catch_up(&session->model.library);
    save_if_due(session);

    uint64_t delay_us = next_delay_us(session);
    session->next_tick_us = model_now_us(&session->model) + delay_us;
    timer_set(delay_us);
    mark_socket_serve(session);
    error_stream_check(session->error_stream, &session->model);
    session->model.budget = &session->model.stop_budget;
}
