#include "tracer/control/session.h"

#include "tracer/self/rlimits.h"

#include <unistd.h>

static void thread_destroy(void *pointer)
{
    TracedThread *thread = pointer;
    thread_end_hold(thread);
    g_free(thread);
}

void session_init(Session *session, const TraceOptions *options, Profile *facts)
{
    *session = (Session){.start_us = g_get_monotonic_time(),
                         .instructions_fd = -1,
                         .mark_fd = -1,
                         .launch_fd = -1,
                         .warnings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    model_init(&session->model, options, facts,
               g_hash_table_new_full(NULL, NULL, NULL, thread_destroy));
    waiter_init(&session->waiter, session->model.tasks,
                facts->machine.cpus > 1 && !rlimits_bound_cpu());
}

void session_set_mode(Session *session, Mode mode)
{
    session->mode = mode;
    session->model.polling = mode >= MODE_POLLING;
}

void session_read_clocks(Session *session)
{
    Accounting *accounting = &session->model.recorder->accounting;
    accounting->time_us = g_get_monotonic_time() - session->start_us;
    uint64_t instructions;
    if (session->instructions_fd >= 0 &&
        read(session->instructions_fd, &instructions, sizeof instructions) > 0)
        accounting->instructions = MAX(accounting->instructions, instructions);
}

void session_warn(Session *session, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    const TraceHooks *hooks = &session->model.options->hooks;
    if (!g_hash_table_add(session->warnings, text) || session->phase == AFTER_RECORDING)
        return;
    error_stream_open(session->error_stream);
    hooks->warn(hooks->context, text);
    error_stream_close(session->error_stream);
}

TracedThread *thread_create(Session *session, int tid)
{
    TracedThread *thread = g_new(TracedThread, 1);
    *thread = (TracedThread){.task.tid = tid, .session = session, .held_link.data = thread};
    g_hash_table_insert(session->model.tasks, GINT_TO_POINTER(tid), thread);
    return thread;
}

void thread_hold(TracedThread *thread, Hold hold, const Stop *stop)
{
    stop_consume(stop);
    thread->hold = hold;
    thread->held_at = *stop;
    thread->held_since_us = model_now_us(&thread->session->model);
    g_queue_push_tail_link(&thread->session->held, &thread->held_link);
}

void thread_end_hold(TracedThread *thread)
{
    if (thread->hold)
        g_queue_unlink(&thread->session->held, &thread->held_link);
    thread->hold = HOLD_NONE;
}
