/* pagetrace [OPTIONS] PROGRAM, and pagetrace --pid. */
#include "base/error.h"
#include "base/units.h"
#include "cli/commands.h"
#include "cli/options.h"
#include "cli/recording.h"
#include "cli/runs.h"
#include "profile/query/trim.h"

#include <limits.h>
#include <string.h>
#include <unistd.h>

typedef enum { NOT_GIVEN, NO, YES } Answer;

static bool option_answer(const Option *option, const char *text, void *field, GError **error)
{
    bool yes;
    if (!option_flag(option, text, &yes, error))
        return false;
    *(Answer *)field = yes ? YES : NO;
    return true;
}

typedef struct {
    TraceOptions trace;
    const char *output, *massif_output;
    bool quiet;
    Answer heap, pages_as_heap;
    unsigned runs, pid;
    char **program;
} Request;

static const char *const agent_names[] = {"yes", "no", "eager", NULL};

#define AT(member) offsetof(Request, member)

static const Option options[] = {
    {"output", "FILE", "the profile; expands %p, %q{VAR} and %%\n(default: pagetrace.%p.json)",
     option_text, .field = AT(output), .letter = 'o'},
    {"quiet", NULL, "print no summary", option_flag, .field = AT(quiet), .letter = 'q'},
    {"stacks", "[=yes|no]", "account thread stacks (default: no)", option_flag,
     .field = AT(trace.settings.stacks)},
    {"touch", NULL, "charge resident pages to the code that first\ntouched them", option_flag,
     .field = AT(trace.settings.touch)},
    {"heap", "[=yes|no]", "also account malloc's blocks (default: no)", option_answer,
     .field = AT(heap)},
    {"heap-sample", "SIZE", "--heap, estimated from one sample per SIZE\nallocated; try 512K",
     option_size, .field = AT(trace.settings.heap_sample_bytes)},
    {"heap-admin", "BYTES", "the allocator's overhead for each block (8)", option_count,
     .field = AT(trace.heap_admin_bytes), .min = 0, .max = 1024},
    {"agent", "yes|no|eager",
     "place code in the program, so that hot calls do\nnot stop; eager: from their first use (yes)",
     option_choice, .field = AT(trace.agent), .choices = agent_names},
    {"runs", "N", "run N times; -o then names a folder", option_count, .field = AT(runs), .min = 1,
     .max = 1000},
    {"pid", "PID", "attach to a running process", option_count, .field = AT(pid), .min = 1,
     .max = INT_MAX},
    {"duration", "DURATION", "with --pid: detach after this long", option_duration,
     .field = AT(trace.duration_us)},
    {"keep-stopping", NULL, "with --pid: stop at every system call, whatever\nthat costs",
     option_flag, .field = AT(trace.keep_stopping)},
    {"depth", "N", "frames kept below the allocation functions (30)", option_count,
     .field = AT(trace.settings.depth), .min = 1, .max = DEPTH_MAX},
    {"alloc-fn", "NAME", "treat NAME as an allocation function;\nrepeatable, globs allowed",
     option_list, .field = AT(trace.settings.alloc_fns)},
    {"ignore-fn", "NAME", "leave out what NAME and its callees acquire;\nrepeatable, globs allowed",
     option_list, .field = AT(trace.settings.ignore_fns)},
    {"threshold", "PCT", "fold smaller entries when printing (1.0)", option_percent,
     .field = AT(trace.settings.threshold_percent)},
    {"peak-inaccuracy", "PCT", "how far below the resident peak its tree may\nbe taken (1.0)",
     option_percent, .field = AT(trace.peak_inaccuracy_percent)},
    {"exact-commits", NULL, "stop at every small mprotect, not at a sample", option_flag,
     .field = AT(trace.exact_commits)},
    {"residency", "METHOD",
     "the first way to try of finding resident pages:\nscan, pagemap or smaps", option_choice,
     .field = AT(trace.pages_method), .choices = pages_method_names},
    {"time-unit", "ms|B|i", "milliseconds, bytes mapped plus unmapped, or\ninstructions (ms)",
     option_choice, .field = AT(trace.settings.time_unit), .choices = time_unit_names},
    {"detailed-freq", "N", "every Nth snapshot has a tree (10)", option_count,
     .field = AT(trace.detailed_freq), .min = 1, .max = 1000000},
    {"max-snapshots", "N", "how many snapshots to keep (100)", option_count,
     .field = AT(trace.max_snapshots), .min = 10, .max = 1000},
    {"massif-out-file", "FILE", "also write Massif's format", option_text,
     .field = AT(massif_output)},
    {"pages-as-heap", "[=yes|no]",
     "the Massif file holds pages, not the heap (yes,\nunless --heap); no implies --heap",
     option_answer, .field = AT(pages_as_heap)},
    {"trace-children", "[=yes|no]", "account child processes (yes)", option_flag,
     .field = AT(trace.trace_children)},
    {"save-every", "DURATION", "rewrite the profile while the program runs;\n0 for never (10s)",
     option_duration, .field = AT(trace.save_every_us)},
    {0},
};

static const Syntax syntax = {
    .name = "pagetrace",
    .intro = "Example:\n"
             "  pagetrace ./app input.txt           run it, and say which code owns its pages\n"
             "  pagetrace report pagetrace.123.json  the timeline and the call tree\n"
             "\n"
             "Usage:\n"
             "  pagetrace [OPTIONS] [--] PROGRAM [ARG...]\n"
             "  pagetrace [OPTIONS] --pid PID [--duration 30s]\n"
             "  pagetrace report [OPTIONS] PROFILE\n"
             "  pagetrace compare [OPTIONS] BASE NEW\n"
             "  pagetrace check --max METRIC=SIZE PROFILE\n"
             "  pagetrace mark PID LABEL\n",
    .outro = "The exit status is the program's, or 125 (pagetrace failed), 126 (cannot run) or\n"
             "127 (not found). Each subcommand has its own --help.\n",
    .options = options,
    .stop_at_operand = true,
};

static bool check_request(const Request *request, GError **error)
{
    const char *program = request->program[0];
    if (!program && !request->pid)
        return fail(error,
                    "name a program to run, as in 'pagetrace ./app'; see 'pagetrace --help'");
    if (program && request->pid)
        return fail(error, "give either --pid or a program ('%s'), not both", program);
    if (!request->pid && (request->trace.duration_us || request->trace.keep_stopping))
        return fail(error, "--duration and --keep-stopping need --pid");
    if (request->runs && request->pid)
        return fail(error, "--runs needs a program to run, not --pid");
    if (request->runs > 1 && request->massif_output && !strstr(request->massif_output, "%p"))
        return fail(error,
                    "with --runs, --massif-out-file needs %%p, so that each run has its own");
    if (request->heap == NO && request->trace.heap)
        return fail(error, "--heap-sample and --pages-as-heap=no need the heap; drop --heap=no");
    if (request->trace.agent == AGENT_NO && request->trace.heap)
        return fail(error, "the heap is recorded by the agent; drop --agent=no");
    if (request->trace.settings.heap_sample_bytes > GIB)
        return fail(error, "--heap-sample can be at most 1G; try 512K");
    return true;
}

/* Takes over `profile_path`. */
static int record(const Request *request, char *profile_path, bool quiet, GError **error)
{
    int pid = request->pid ? (int)request->pid : getpid();
    bool massif_holds_heap = request->trace.heap && request->pages_as_heap != YES;
    g_auto(Recording) recording = {.profile_path = profile_path,
                                   .massif_metric = massif_holds_heap ? METRIC_HEAP : METRIC_MAPPED,
                                   .quiet = quiet};
    if (request->massif_output &&
        !(recording.massif_path = path_expand(request->massif_output, pid, error)))
        return STATUS_FAILED;
    TraceOptions trace = request->trace;
    if (!recording_connect(&recording, request->program[0], &trace, error))
        return STATUS_FAILED;
    if (!request->pid)
        return tracer_launch(&trace, request->program, error);
    return tracer_attach(&trace, pid, error) && !recording.failed ? 0 : STATUS_FAILED;
}

static int start_run(void *request, const char *path, GError **error)
{
    return record(request, g_strdup(path), true, error);
}

static int carry_out(Request *request, GError **error)
{
    const char *pattern = request->output ?: request->runs ? "pagetrace.%p" : "pagetrace.%p.json";
    g_autofree char *path =
        path_expand(pattern, request->pid ? (int)request->pid : getpid(), error);
    if (!path)
        return STATUS_FAILED;
    if (request->runs > 1 || (request->runs && !g_str_has_suffix(path, ".json")))
        return runs_record(path, request->runs, request->quiet, start_run, request, error);
    return record(request, g_steal_pointer(&path), request->quiet, error);
}

static char *join_options(char **argv, char **operands)
{
    g_autofree char **words = g_new0(char *, operands - argv);
    memcpy(words, argv + 1, (operands - argv - 1) * sizeof *words);
    return words[0] ? g_strjoinv(" ", words) : NULL;
}

int command_record(int argc, char **argv, GError **error)
{
    Request request = {.trace = {.settings = {.depth = 30, .threshold_percent = 1.0},
                                 .max_snapshots = 100,
                                 .detailed_freq = 10,
                                 .peak_inaccuracy_percent = 1.0,
                                 .save_every_us = UINT64_C(10) * G_USEC_PER_SEC,
                                 .heap_admin_bytes = 8,
                                 .trace_children = true}};
    request.program = options_parse(&syntax, argc, argv, &request, error);
    request.trace.heap = request.heap == YES || request.pages_as_heap == NO ||
                         request.trace.settings.heap_sample_bytes;
    int status = STATUS_FAILED;
    if (request.program && check_request(&request, error)) {
        g_autofree char *description = join_options(argv, request.program);
        request.trace.description = description;
        request.trace.settings.without_children = !request.trace.trace_children;
        status = carry_out(&request, error);
    }
    g_strfreev(request.trace.settings.alloc_fns);
    g_strfreev(request.trace.settings.ignore_fns);
    return status;
}
