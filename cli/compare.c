#include "base/error.h"
#include "base/units.h"
#include "cli/commands.h"
#include "cli/gate.h"

#include <string.h>

typedef struct {
    GateOptions gate;
    bool has_growth;
} CompareOptions;

static bool option_growth(const Option *option G_GNUC_UNUSED, const char *text, void *field,
                          GError **error)
{
    CompareOptions *options = field;
    options->has_growth = true;
    if (strchr(text, '%'))
        return percent_parse(text, &options->gate.rules.growth_percent, error);
    return size_parse(text, &options->gate.rules.growth_bytes, error);
}

static bool option_quantity(const Option *option G_GNUC_UNUSED, const char *text, void *field,
                            GError **error)
{
    Quantity quantity = 0;
    if (!gate_parse_quantity(text, &quantity, error))
        return false;
    *(unsigned *)field |= 1U << quantity;
    return true;
}

static const Option rows[] = {
    {"max-growth", "PCT%|SIZE",
     "allowed growth; given both ways, it fails only beyond both\n(default: 5% and 1M)",
     option_growth, .field = 0},
    {"metric", "METRIC",
     "what is gated: anon, committed, resident, mapped, heap or stack;\n"
     "repeatable (default: anon and committed, or what a Massif file holds)",
     option_quantity, .field = offsetof(GateOptions, rules.gated)},
    GATE_OPTION_ROWS("largest if the base ran several programs at once", "that of the base"),
    {0},
};

static const Syntax syntax = {
    .name = "pagetrace compare",
    .intro = "Example:\n"
             "  pagetrace --runs 5 -o base ./app-old\n"
             "  pagetrace --runs 5 -o new ./app\n"
             "  pagetrace compare base new\n"
             "\n"
             "Usage: pagetrace compare [OPTIONS] BASE NEW\n"
             "\n"
             "Fails if memory use grew, and names the call stacks that did. BASE and NEW are each\n"
             "a profile, a Massif file, PROFILE@LABEL for a mark, or a folder of repeated runs.\n"
             "Repeated runs fail only when both their median and their minimum grew.\n",
    .outro = GATE_OUTRO,
    .options = rows,
};

int command_compare(int argc, char **argv, GError **error)
{
    CompareOptions options = {.gate = GATE_DEFAULTS};
    char **operands = options_parse(&syntax, argc, argv, &options, error);
    if (!operands)
        return GATE_UNDECIDED;
    if (g_strv_length(operands) != 2) {
        fail(error, "compare takes two profiles, BASE and NEW; see 'pagetrace compare --help'");
        return GATE_UNDECIDED;
    }
    if (!options.has_growth) {
        options.gate.rules.growth_percent = 5;
        options.gate.rules.growth_bytes = MIB;
    }
    return gate_run(&options.gate, operands[0], operands[1], error);
}
