/* Records a process that is already running.
 *
 * It has no filter, and nothing in it depends on us. All tracing is done by one thread, whose end
 * detaches every tracee at once; so does our death. */
#include "base/error.h"
#include "base/units.h"
#include "tracer/control/early_end.h"
#include "tracer/control/mark_socket.h"
#include "tracer/control/recording.h"
#include "tracer/control/supervisor.h"
#include "tracer/control/tracer.h"
#include "tracer/model/lifecycle.h"
#include "tracer/model/residency.h"
#include "tracer/self/setup.h"
#include "tracer/self/timer.h"
#include "tracer/touch/touch.h"

#include <errno.h>
#include <stdlib.h>

enum {
    STOP_COST_US = 20,
    STOP_COST_MAX_US = 1000,
    STOPS_PER_COUNT = 32,
    AFFORDABLE_SHARE = 10, /* one part in this many of the program's time */
    BURST_US = 100 * 1000, /* of stops beyond that, which a start-up may take */
};

typedef struct {
    Session session;
    const TraceOptions *options;
    int pid;
    GError **error;
    bool traced;
    uint64_t counted_stops, counted_us, counted_cpu_us, debt_us;
} Attachment;

/* Returns how many threads were new. One that a seized thread makes is ours already. */
static unsigned seize_threads(Session *session, int *refusal)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/task", session->model.main->pid);
    g_autoptr(GDir) listing = g_dir_open(path, 0, NULL);
    unsigned count = 0;
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        int tid = (int)strtol(name, NULL, 10);
        if (thread_find(session, tid))
            continue;
        if (ptrace(PTRACE_SEIZE, tid, NULL, SUPERVISOR_PTRACE_OPTIONS) < 0) {
            *refusal = errno;
            continue;
        }
        TracedThread *thread = thread_create(session, tid);
        thread->is_seized = true;
        task_join(&thread->task, session->model.main);
        count++;
    }
    return count;
}

/* A server may have replaced its arguments with one title, as in "redis-server *:6379". */
static char **read_command(int pid)
{
    ProcDir dir = procfs_dir(&(Procfs){0}, pid, pid);
    g_auto(GStrv) command = proc_dir_command(&dir, 128 * KIB);
    bool is_title = g_strv_length(command) == 1 && !g_file_test(command[0], G_FILE_TEST_EXISTS);
    return is_title ? g_strsplit(g_strstrip(command[0]), " ", -1) : g_steal_pointer(&command);
}

static bool seize(Attachment *attachment)
{
    Session *session = &attachment->session;
    g_auto(GStrv) command = read_command(attachment->pid);
    if (!recording_prepare(session, attachment->options, attachment->pid, command,
                           attachment->error))
        return false;
    if (session->model.procfs.foreign_levels)
        return fail(attachment->error, "/proc belongs to another pid namespace; mount this one's");
    session->model.attached = true;
    session_set_mode(session, session->model.touch && !attachment->options->keep_stopping &&
                                      !attachment->options->heap
                                  ? MODE_POLLING
                                  : MODE_EVERY_CALL);
    mark_socket_open(session);
    session->model.main->record->command = g_steal_pointer(&command);
    int refusal = ESRCH;
    while (seize_threads(session, &refusal))
        ;
    const Task *first = g_queue_peek_head(&session->model.main->tasks);
    if (!first)
        return setup_explain_refusal(attachment->pid, refusal, true, attachment->error);
    if (!touch_follow_main(&session->model, attachment->error))
        return false;
    recording_start(session);
    tracee_load(&session->model, session->model.main, first->tid, FRAME_BEFORE_ATTACH);
    residency_take_census(&session->model);
    queue_for_each (task, Task, &session->model.main->tasks)
        ptrace(PTRACE_INTERRUPT, task->tid, NULL, NULL);
    return true;
}

/* On a slow or emulated machine our own CPU time shows that stops cost more than is usual. */
static uint64_t cost_since_count_us(Attachment *attachment)
{
    struct timespec cpu = {0};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &cpu);
    uint64_t spent_us =
        cpu.tv_sec * G_USEC_PER_SEC + cpu.tv_nsec / 1000 - attachment->counted_cpu_us;
    attachment->counted_cpu_us += spent_us;
    uint64_t stops = attachment->session.stops - attachment->counted_stops;
    return CLAMP(spent_us, stops * STOP_COST_US, stops * STOP_COST_MAX_US);
}

static void poll_if_stops_cost_too_much(Attachment *attachment)
{
    Session *session = &attachment->session;
    if (session->mode != MODE_EVERY_CALL || attachment->options->keep_stopping ||
        attachment->options->heap || session->stops - attachment->counted_stops < STOPS_PER_COUNT)
        return;
    uint64_t now_us = model_now_us(&session->model);
    attachment->debt_us += cost_since_count_us(attachment);
    attachment->debt_us -=
        MIN(attachment->debt_us, (now_us - attachment->counted_us) / AFFORDABLE_SHARE);
    attachment->counted_stops = session->stops;
    attachment->counted_us = now_us;
    if (attachment->debt_us < BURST_US)
        return;
    session_set_mode(session, MODE_POLLING);
    profile_add_note(session->model.recorder->facts,
                     "After %s, stops would have slowed the process by over a tenth, so totals and "
                     "kinds were polled; mappings made since then are %s. --keep-stopping or "
                     "--touch gives their call stacks.",
                     duration_text(now_us).text, FRAME_UNOBSERVED);
    session_warn(session,
                 "the process makes too many system calls to stop at each; polling instead");
}

static bool is_over(Session *session)
{
    uint64_t duration_us = session->model.options->duration_us;
    return session->phase == AFTER_RECORDING || timer_termination_asked() ||
           early_end_is_forced(session) ||
           (duration_us && g_get_monotonic_time() - session->start_us >= (int64_t)duration_us);
}

static void *trace(void *data)
{
    Attachment *attachment = data;
    Session *session = &attachment->session;
    timer_install();
    timer_catch_termination();
    attachment->traced = seize(attachment);
    while (attachment->traced && !is_over(session) && supervisor_step(session))
        poll_if_stops_cost_too_much(attachment);
    if (attachment->traced)
        early_end_prepare_to_detach(session);
    timer_stop();
    return NULL;
}

bool tracer_attach(const TraceOptions *options, int pid, GError **error)
{
    ProcDir dir = procfs_dir(&(Procfs){0}, pid, pid);
    g_autofree char *status = proc_dir_read(&dir, "status", NULL);
    Attachment attachment = {.options = options, .error = error};
    attachment.pid = (int)proc_number(status, "Tgid", 10) ?: pid;
    if (!setup_prepare_process(error) || !setup_run_tracing_thread(trace, &attachment, error))
        return false;
    Session *session = &attachment.session;
    if (attachment.traced && session->phase != AFTER_RECORDING)
        early_end_save(session);
    return attachment.traced;
}
