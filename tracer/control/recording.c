#include "tracer/control/recording.h"

#include "base/error.h"
#include "tracer/agent/agent.h"
#include "tracer/self/rlimits.h"
#include "tracer/self/setup.h"
#include "tracer/self/timer.h"
#include "tracer/thread_stacks/thread_stacks.h"
#include "tracer/touch/touch.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

static const char *read_thp_mode(Profile *facts)
{
    g_autofree char *text =
        proc_dir_read(&(ProcDir){"/sys/kernel/mm/transparent_hugepage"}, "enabled", NULL);
    char *chosen = text ? strchr(text, '[') : NULL;
    if (!chosen)
        return NULL;
    chosen[strcspn(chosen, "]")] = '\0';
    return profile_intern(facts, chosen + 1);
}

static void describe_machine(Profile *facts, int pid)
{
    cpu_set_t cpus;
    struct rlimit stack = {0};
    struct utsname system = {0};
    prlimit(pid, RLIMIT_STACK, NULL, &stack);
    uname(&system);
    facts->machine = (Machine){
        .cpus = sched_getaffinity(pid, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus) : 0,
        .ram_bytes = (uint64_t)sysconf(_SC_PHYS_PAGES) * getpagesize(),
        .page_bytes = getpagesize(),
        .stack_limit_bytes = stack.rlim_cur == RLIM_INFINITY ? 0 : stack.rlim_cur,
        .thp = read_thp_mode(facts),
        .kernel = profile_intern(facts, system.release),
        .architecture = profile_intern(facts, system.machine),
    };
}

static Profile *describe_run(const TraceOptions *options, int pid, char **command)
{
    Profile *facts = profile_create();
    facts->command = g_new0(char *, g_strv_length(command) + 1);
    for (size_t i = 0; command[i]; i++)
        facts->command[i] = g_utf8_make_valid(command[i], -1);
    facts->description = profile_intern(facts, options->description);
    facts->settings = options->settings;
    facts->settings.alloc_fns = g_strdupv(options->settings.alloc_fns);
    facts->settings.ignore_fns = g_strdupv(options->settings.ignore_fns);
    if (!options->heap)
        facts->unavailable[METRIC_HEAP] = HEAP_NOT_ASKED_FOR;
    describe_machine(facts, pid);
    return facts;
}

static bool count_instructions(Session *session, int pid, GError **error)
{
    struct perf_event_attr event = {.type = PERF_TYPE_HARDWARE,
                                    .size = sizeof event,
                                    .config = PERF_COUNT_HW_INSTRUCTIONS,
                                    .inherit = true,
                                    .exclude_kernel = true,
                                    .exclude_hv = true};
    session->instructions_fd =
        (int)syscall(SYS_perf_event_open, &event, pid, -1, -1, PERF_FLAG_FD_CLOEXEC);
    if (session->instructions_fd >= 0)
        return true;
    bool refused = errno == EACCES || errno == EPERM;
    return fail(error, "--time-unit=i needs a hardware instruction counter, %s; use ms or B",
                refused ? "which kernel.perf_event_paranoid or a seccomp profile refuses"
                        : "which this machine lacks");
}

bool recording_prepare(Session *session, const TraceOptions *options, int pid, char **command,
                       GError **error)
{
    session_init(session, options, describe_run(options, pid, command));
    Model *model = &session->model;
    model->main = tracee_create(model, pid, NULL);
    agent_start(model);
    model_add_feature(model, &thread_stacks_feature);
    return setup_check_kernel(error) &&
           (options->settings.time_unit != TIME_INSTRUCTIONS ||
            count_instructions(session, pid, error)) &&
           touch_begin(model, error);
}

void recording_start(Session *session)
{
    session->phase = RECORDING;
    session->start_us = g_get_monotonic_time();
    session->next_save_us = session->model.options->save_every_us;
    session_read_clocks(session);
}

typedef struct {
    const TraceHooks *hooks;
    Naming *naming;
    Profile *draft;
    GArray *nodes;
    uint32_t smaller;
    SaveCallback *done;
    void *data;
} Save;

static void write_profile(void *pointer)
{
    Save *save = pointer;
    g_autoptr(Profile) draft = save->draft;
    g_autoptr(GArray) nodes = save->nodes;
    naming_apply(save->naming, draft, nodes, save->smaller);
    bool saved = save->hooks->save(save->hooks->context, draft);
    if (save->done)
        save->done(save->data, saved);
}

static Save draft_profile(Model *model, Naming *naming)
{
    g_autoptr(GArray) live = g_array_new(false, false, sizeof(LiveProcess));
    g_autoptr(GPtrArray) lists = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    queue_for_each (tracee, Tracee, &model->tracees) {
        if (!tracee->record)
            continue;
        LiveProcess process = {tracee->record, tracee->ledger, thread_stacks_list(tracee)};
        g_ptr_array_add(lists, process.threads);
        g_array_append_val(live, process);
    }
    if (rlimits_bound_memory() && call_stacks_are_full(&model->library.call_stacks))
        profile_add_note(
            model->recorder->facts,
            "'%s' left pagetrace too little memory for all call stacks; later ones are "
            "%s.",
            rlimits_memory_name(), FRAME_NO_STACK);
    CallStacks *stacks = &model->library.call_stacks;
    Save save = {&model->options->hooks, naming,
                 .smaller = call_stacks_pseudo(stacks, FRAME_SMALLER)};
    save.draft = recorder_draft(model->recorder, (LiveProcess *)live->data, live->len);
    save.nodes = g_array_copy(stacks->tree.pairs);
    naming_take_frames(naming, stacks);
    model->changed_since_save = false;
    return save;
}

void recording_save(Session *session, SaveCallback *done, void *data)
{
    Library *library = &session->model.library;
    Save save = draft_profile(&session->model, library->naming);
    save.done = done;
    save.data = data;
    g_clear_pointer(&session->saving, job_drop);
    session->saving =
        job_start(library->namer, write_profile, g_memdup2(&save, sizeof save), g_free);
}

void recording_save_now(Session *session, Naming *naming)
{
    Save save = draft_profile(&session->model, naming);
    write_profile(&save);
}

void recording_end(Session *session)
{
    bool was_recording = session->phase == RECORDING;
    session->phase = AFTER_RECORDING;
    model_notify(&session->model, end, &session->model);
    timer_stop();
    rlimits_release_reserve(RESERVE_SAVING);
    error_stream_open(session->error_stream);
    if (was_recording)
        recording_save(session, NULL, NULL);
}
