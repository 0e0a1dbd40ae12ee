#include "cli/gate.h"

#include "base/error.h"
#include "cli/gate_endings.h"
#include "cli/gate_input.h"
#include "output/common/text.h"
#include "output/gate/gate.h"

#include <errno.h>

const char *const gate_scope_names[] = {"tree", "largest", NULL};
const char *const gate_moment_names[] = {"peak", "exit", NULL};
const char *const gate_format_names[] = {"text", "markdown", "json", NULL};

/* In the order of their names. */
static const struct {
    void (*write_verdict)(FILE *out, const Verdict *verdict);
    void (*write_undecided)(FILE *out, const char *reason); /* beside the line on stderr */
} formats[] = {
    {gate_write_text, NULL},
    {gate_write_markdown, gate_write_markdown_undecided},
    {gate_write_json, gate_write_json_undecided},
};

bool gate_parse_quantity(const char *text, Quantity *quantity, GError **error)
{
    const char *names[QUANTITY_COUNT + 1] = {0};
    for (Quantity each = 0; each < QUANTITY_COUNT; each++)
        names[each] = quantity_name(each);
    return option_choice(&(Option){.choices = names}, text, quantity, error);
}

static bool judge(const GateOptions *options, RunSet *base, RunSet *new, bool *failed,
                  GError **error)
{
    if (options->rules.process && options->rules.scope == SCOPE_TREE)
        return fail(error, "--process picks one process and --scope tree all of them; give one");
    g_autoptr(GPtrArray) notes = g_ptr_array_new_with_free_func(g_free);
    Expectation expected = {.process = options->rules.process,
                            .exit_code = options->exit_code > 255 ? -1 : (int)options->exit_code};
    if (!gate_load(base, new, error) || !gate_check_endings(base, new, expected, notes, error))
        return false;
    g_autoptr(Verdict) verdict = verdict_create(base, new, &options->rules, error);
    if (!verdict)
        return false;
    for (unsigned i = 0; i < notes->len; i++)
        verdict_note(verdict, "%s", (char *)notes->pdata[i]);
    formats[options->format].write_verdict(stdout, verdict);
    *failed = verdict->failed;
    return true;
}

int gate_run(GateOptions *options, const char *base, const char *new, GError **error)
{
    options->rules.at_exit = g_str_equal(gate_moment_names[options->moment], "exit");
    g_autoptr(RunSet) base_runs = base ? run_set_create(base) : NULL;
    g_autoptr(RunSet) new_runs = run_set_create(new);
    g_autoptr(GError) reason = NULL;
    bool failed = false;
    if (!judge(options, base_runs, new_runs, &failed, &reason)) {
        g_autofree char *line = text_safe(reason->message);
        if (formats[options->format].write_undecided)
            formats[options->format].write_undecided(stdout, line);
        fail(error, "could not judge: %s", line);
        return GATE_UNDECIDED;
    }
    if (fflush(stdout) != 0 || ferror(stdout)) {
        fail(error, "cannot write the verdict: %s", g_strerror(errno));
        return GATE_UNDECIDED;
    }
    return failed ? GATE_FAILED : GATE_PASSED;
}
