/* pagetrace mark PID LABEL. */
#include "base/error.h"
#include "cli/commands.h"
#include "cli/options.h"
#include "tracer/control/tracer.h"

#include <limits.h>

static const Syntax syntax = {
    .name = "pagetrace mark",
    .intro = "Example:\n"
             "  pagetrace mark 2840 before; ./load-test; pagetrace mark 2840 after\n"
             "  pagetrace compare pagetrace.2840.json@before pagetrace.2840.json@after\n"
             "\n"
             "Usage: pagetrace mark PID LABEL\n"
             "Takes a labelled snapshot of a program that pagetrace is recording, and returns\n"
             "once its profile is saved.\n",
    .options = (const Option[]){{0}},
};

static bool mark(char **operands, GError **error)
{
    if (g_strv_length(operands) != 2 || !*operands[1])
        return fail(error, "give a process id and a label, as in 'pagetrace mark 2840 warm'");
    unsigned pid = 0;
    return option_count(&(Option){.min = 1, .max = INT_MAX}, operands[0], &pid, error) &&
           tracer_mark((int)pid, operands[1], error);
}

int command_mark(int argc, char **argv, GError **error)
{
    char **operands = options_parse(&syntax, argc, argv, NULL, error);
    return operands && mark(operands, error) ? 0 : STATUS_FAILED;
}
