#include "base/error.h"
#include "cli/commands.h"
#include "cli/options.h"
#include "output/export/formats.h"
#include "output/file/atomic_file.h"
#include "output/file/profile_file.h"
#include "output/html/html.h"
#include "output/views/views.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { STATUS_FAILED = 125 };

typedef struct {
    const char *name;
    bool (*write)(FILE *out, const Selection *selection);
    bool (*write_view)(FILE *out, const Selection *selection, View *view);
    bool prefers_mapped, is_binary;
} Format;

static const Format formats[] = {
    {"text", .write_view = text_report_write},
    {"json", .write_view = json_report_write},
    {"html", .write = html_write},
    {"folded", .write = folded_write},
    {"massif", .write = massif_write, .prefers_mapped = true},
    {"pprof", .write = pprof_write, .is_binary = true},
    {"callgrind", .write = callgrind_write},
    {"github-benchmark", .write = benchmark_write_github},
    {"bencher", .write = benchmark_write_bencher},
    {"bencher-v0", .write = benchmark_write_bencher_v0},
};

typedef struct {
    const char *name;
    View *show;
    const char *at;     /* unless --at says otherwise */
    bool has_no_stacks; /* so it works for a process whose history was not kept */
} ViewChoice;

static const ViewChoice views[] = {
    {"tree", .show = view_tree},
    {"sites", .show = view_sites},
    {"leaks", .show = view_leaks, .at = "exit"},
    {"sizes", .show = view_sizes},
    {"graph", .show = view_graph},
    {"kinds", .show = view_kinds},
    {"phases", .show = view_phases},
    {"threads", .show = view_threads, .has_no_stacks = true},
    {"processes", .show = view_processes, .has_no_stacks = true},
};

typedef struct {
    Query query;
    unsigned view, format;
    const char *output;
    const Selection *selection;
} Request;

/* Both tables' rows start with their name. */
static bool choose_row(const void *rows, size_t count, size_t row_size, const char *text,
                       void *field, GError **error)
{
    g_autofree const char **names = g_new0(const char *, count + 1);
    for (size_t i = 0; i < count; i++)
        memcpy(&names[i], (const char *)rows + i * row_size, sizeof *names);
    return option_choice(&(Option){.choices = names}, text, field, error);
}

static bool option_view(const Option *option G_GNUC_UNUSED, const char *text, void *field,
                        GError **error)
{
    return choose_row(views, G_N_ELEMENTS(views), sizeof *views, text, field, error);
}

static bool option_format(const Option *option G_GNUC_UNUSED, const char *text, void *field,
                          GError **error)
{
    return choose_row(formats, G_N_ELEMENTS(formats), sizeof *formats, text, field, error);
}

static const Option options[] = {
    {"metric", "METRIC",
     "resident (default), anon, committed, mapped\n(default for massif) or heap", option_choice,
     .field = offsetof(Request, query.metric), .choices = metric_names},
    {"at", "MOMENT", "peak (default), exit (default for leaks), or a\nsnapshot's number or label",
     option_text, .field = offsetof(Request, query.at)},
    {"process", "PID|NAME", "one process, instead of the whole tree", option_text,
     .field = offsetof(Request, query.process)},
    {"view", "VIEW", "one of the views below; default: tree", option_view,
     .field = offsetof(Request, view)},
    {"format", "FORMAT",
     "text (default), json, html, folded, massif, pprof,\ncallgrind, github-benchmark, bencher or "
     "bencher-v0",
     option_format, .field = offsetof(Request, format)},
    {"output", "FILE", "write there instead of to standard output", option_text,
     .field = offsetof(Request, output), .letter = 'o'},
    {"threshold", "PCT", "fold smaller entries; default: as recorded", option_percent,
     .field = offsetof(Request, query.threshold_percent)},
    {"depth", "N", "frames to show; default: as recorded", option_count,
     .field = offsetof(Request, query.depth), .min = 1, .max = DEPTH_MAX},
    {"alloc-fn", "NAME", "charge what NAME allocates to its callers;\nrepeatable, globs allowed",
     option_list, .field = offsetof(Request, query.alloc_fns)},
    {0},
};

static const Syntax syntax = {
    .name = "pagetrace report",
    .intro = "Example: pagetrace report --view sites pagetrace.2840.json\n\n"
             "Usage: pagetrace report [OPTIONS] PROFILE\n\n"
             "Shows who owns the memory in a profile, or in a Massif file.\n",
    .outro = "Views, as text or json:\n"
             "  tree       memory over time, then the call tree\n"
             "  sites      calls and bytes acquired, released and held, by direct caller\n"
             "  leaks      what the program acquired and still held at exit\n"
             "  sizes      acquisitions and releases by size\n"
             "  graph      each function's own and inclusive bytes, callers and callees\n"
             "  kinds      heap, anonymous mappings, stacks, shared memory, each file\n"
             "  phases     each phase and scope that the program marked\n"
             "  threads    stack use by start function (record with --stacks)\n"
             "  processes  peaks by command\n",
    .options = options,
};

static bool write_report(FILE *out, const void *data)
{
    const Request *request = data;
    const Format *format = &formats[request->format];
    if (format->write)
        return format->write(out, request->selection);
    return format->write_view(out, request->selection, views[request->view].show);
}

static bool is_same_file(const char *input, const char *output)
{
    struct stat a, b;
    return stat(strcmp(input, "-") == 0 ? "/dev/stdin" : input, &a) == 0 && S_ISREG(a.st_mode) &&
           stat(output, &b) == 0 && a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

static bool check_request(const Request *request, char **operands, GError **error)
{
    const Format *format = &formats[request->format];
    if (!operands[0] || operands[1])
        return fail(error, "report takes one profile; see 'pagetrace report --help'");
    if (request->view && !format->write_view)
        return fail(error, "--view %s comes as text or json, not as %s", views[request->view].name,
                    format->name);
    if (!request->output && format->is_binary && isatty(STDOUT_FILENO))
        return fail(error, "%s is a binary format; name a file with -o", format->name);
    if (is_same_file(operands[0], request->output ?: "/dev/stdout"))
        return fail(error, "the report would overwrite the profile; write it to another file");
    return !request->output || atomic_file_check(request->output, error);
}

static bool report(Request *request, const char *path, GError **error)
{
    g_autoptr(Profile) profile = profile_file_load(path, error);
    if (!profile)
        return false;
    Query query = request->query;
    query.at = query.at ?: views[request->view].at;
    query.needs_no_history = views[request->view].has_no_stacks;
    if (query.metric == METRIC_COUNT && formats[request->format].prefers_mapped &&
        !profile->unavailable[METRIC_MAPPED])
        query.metric = METRIC_MAPPED;
    g_autoptr(Selection) selection = selection_create(profile, &query, error);
    if (!selection)
        return false;
    request->selection = selection;
    if (request->output)
        return atomic_file_write_waiting(request->output, write_report, request, error);
    return (write_report(stdout, request) && fflush(stdout) == 0) ||
           fail(error, "cannot write the report: %s", g_strerror(errno));
}

int command_report(int argc, char **argv, GError **error)
{
    Request request = {.query = QUERY_DEFAULTS};
    char **operands = options_parse(&syntax, argc, argv, &request, error);
    if (g_strcmp0(request.output, "-") == 0)
        request.output = NULL;
    signal(SIGXFSZ, SIG_IGN); /* a file size limit is then an error like a full disk */
    bool done = operands && check_request(&request, operands, error) &&
                report(&request, operands[0], error);
    g_strfreev(request.query.alloc_fns);
    return done ? 0 : STATUS_FAILED;
}
