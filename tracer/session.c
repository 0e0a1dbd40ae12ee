#include "tracer/session.h"

#include "profile/error.h"
#include "profile/units.h"
#include "tracer/code_files.h"
#include "tracer/error_stream.h"
#include "tracer/mark_socket.h"
#include "tracer/rlimits.h"
#include "tracer/setup.h"
#include "tracer/stack_watch.h"
#include "tracer/ticker.h"
#include "tracer/touch.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

enum { ALLOCATOR_FRAMES = 32, FREE_BUDGET_US = 1500 };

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

bool session_init(Session *session, const TraceOptions *options, int pid, char **command,
                  GError **error)
{
    *session = (Session){.options = options,
                         .instructions_fd = -1,
                         .mark_fd = -1,
                         .launch_fd = -1,
                         .page_bytes = getpagesize(),
                         .stop_budget = {.per_mille = 8},
                         .timer_budget = {.per_mille = 20},
                         .budget = &session->stop_budget};
    if (!setup_check_kernel(error))
        return false;
    if (options->settings.time_unit == TIME_INSTRUCTIONS &&
        !count_instructions(session, pid, error))
        return false;
    if (!touch_begin(session, error))
        return false;
    Books books = {.max_snapshots = options->max_snapshots,
                   .detailed_freq = options->detailed_freq,
                   .peak_inaccuracy_percent = options->peak_inaccuracy_percent,
                   .heap = options->heap};
    session->recorder = recorder_create(describe_run(options, pid, command), books);
    session->tasks = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    waiter_init(&session->waiter, session->tasks,
                session->recorder->facts->machine.cpus > 1 && !rlimits_bound_cpu());
    procfs_init(&session->procfs);
    session->ignored_frames = g_byte_array_new();
    session->modules = module_set_create();
    session->file_systems = g_hash_table_new_full(hash_wide_key, NULL, NULL, g_free);
    session->vdsos = g_hash_table_new(hash_wide_key, NULL);
    session->naming = naming_create(session->modules, options->settings.touch);
    call_stacks_init(&session->stacks, naming_peek_generated, session->naming);
    session->file_jobs = file_jobs_create();
    session->scribe = scribe_create(&options->hooks, session->naming);
    session->warnings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    mark_socket_open(session);
    session->start_us = g_get_monotonic_time();
    return true;
}

void session_start(Session *session)
{
    session->started = true;
    session->start_us = g_get_monotonic_time();
    session->next_save_us = session->options->save_every_us;
    session_read_clocks(session);
}

void session_read_clocks(Session *session)
{
    Books *books = &session->recorder->books;
    books->time_us = g_get_monotonic_time() - session->start_us;
    uint64_t instructions;
    if (session->instructions_fd >= 0 &&
        read(session->instructions_fd, &instructions, sizeof instructions) > 0)
        books->instructions = MAX(books->instructions, instructions);
}

void session_save(Session *session, SaveCallback *done, void *data)
{
    g_autoptr(GArray) live = g_array_new(false, false, sizeof(LiveProcess));
    g_autoptr(GPtrArray) lists = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    queue_for_each (tracee, Tracee, &session->tracees) {
        if (!tracee->record)
            continue;
        LiveProcess process = {tracee->record, tracee->ledger, stack_watch_list(tracee)};
        g_ptr_array_add(lists, process.threads);
        g_array_append_val(live, process);
    }
    if (rlimits_bound_memory() && call_stacks_are_full(&session->stacks))
        profile_add_note(
            session->recorder->facts,
            "'%s' left pagetrace too little memory for all call stacks; later ones are "
            "%s.",
            rlimits_memory_name(), FRAME_NO_STACK);
    Profile *draft = recorder_draft(session->recorder, (LiveProcess *)live->data, live->len);
    scribe_save(session->scribe, draft, &session->stacks, done, data);
    session->changed_since_save = false;
}

void session_end(Session *session, Ending ending)
{
    session->ended = true;
    touch_end(session);
    ticker_stop();
    session->recorder->facts->ending = ending;
    rlimits_release_reserve(RESERVE_SAVING);
    error_stream_open(session->error_stream);
    if (session->started)
        session_save(session, NULL, NULL);
    g_clear_pointer(&session->scribe, scribe_destroy);
    code_files_close_all(session);
    mark_socket_close(session);
}

void session_warn(Session *session, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    const TraceHooks *hooks = &session->options->hooks;
    if (!g_hash_table_add(session->warnings, text) || session->ended)
        return;
    error_stream_open(session->error_stream);
    hooks->warn(hooks->context, text);
    error_stream_close(session->error_stream);
}

void session_lose_metric(Session *session, Metric metric, char *reason)
{
    Profile *facts = session->recorder->facts;
    if (!facts->unavailable[metric])
        facts->unavailable[metric] = profile_intern(facts, reason);
    g_free(reason);
}

/* A caller precedes its callees in the table, so each node is judged once, in order. */
void session_judge_new_stacks(Session *session)
{
    if (!session->options->settings.ignore_fns)
        return;
    const CallStacks *stacks = &session->stacks;
    GByteArray *verdicts = session->ignored_frames;
    while (verdicts->len < stacks->frames->len) {
        const RawFrame *frame = &g_array_index(stacks->frames, RawFrame, verdicts->len);
        uint8_t ignored =
            naming_matches(session->naming, frame, session->options->settings.ignore_fns);
        g_byte_array_append(verdicts, &ignored, 1);
    }
    Books *books = &session->recorder->books;
    while (session->judged_stacks + 1 < stacks->tree.pairs->len) {
        uint32_t stack = ++session->judged_stacks;
        Pair node = pair_table_get(&stacks->tree, stack);
        if (verdicts->data[node.second] || books_ignore(books, node.first))
            g_hash_table_add(books->ignored_stacks, GUINT_TO_POINTER(stack));
    }
}

uint32_t session_intern_stack(Session *session, const Backtrace *backtrace)
{
    uint32_t stack = call_stacks_intern(&session->stacks, backtrace);
    session_judge_new_stacks(session);
    return stack;
}

unsigned session_frame_limit(const Session *session)
{
    return session->options->settings.depth + ALLOCATOR_FRAMES;
}

bool session_can_afford(const Session *session)
{
    const Budget *budget = session->budget;
    return budget->spent_us < FREE_BUDGET_US + session_now_us(session) * budget->per_mille / 1000;
}

void session_spend(Session *session, int64_t since_us)
{
    session->budget->spent_us += g_get_monotonic_time() - since_us;
}
