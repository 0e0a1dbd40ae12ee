#include "base/error.h"
#include "base/units.h"
#include "cli/commands.h"
#include "cli/gate.h"

/* Of two limits for one metric, both must hold. */
static bool option_limit(const Option *option G_GNUC_UNUSED, const char *text, void *field,
                         GError **error)
{
    Rules *rules = field;
    g_auto(GStrv) parts = g_strsplit(text, "=", 2);
    if (g_strv_length(parts) != 2)
        return fail(error, "'%s' is not METRIC=SIZE; write it like anon=512M", text);
    Quantity quantity = 0;
    uint64_t bytes = 0;
    if (!gate_parse_quantity(parts[0], &quantity, error) || !size_parse(parts[1], &bytes, error))
        return false;
    if (!(rules->gated & 1U << quantity) || bytes < rules->max_bytes[quantity])
        rules->max_bytes[quantity] = bytes;
    rules->gated |= 1U << quantity;
    return true;
}

static const Option rows[] = {
    {"max", "METRIC=SIZE",
     "a limit for anon, committed, resident, mapped, heap, or stack\n"
     "(the deepest thread's; record with --stacks); repeatable",
     option_limit, .field = offsetof(GateOptions, rules)},
    GATE_OPTION_ROWS("tree", "0"),
    {0},
};

static const Syntax syntax = {
    .name = "pagetrace check",
    .intro =
        "Example:\n"
        "  pagetrace -o app.json ./app\n"
        "  pagetrace check --max anon=512M app.json\n"
        "\n"
        "Usage: pagetrace check --max METRIC=SIZE [--max ...] [OPTIONS] PROFILE\n"
        "\n"
        "Fails if memory use is beyond a limit, and names the call stacks that hold the most.\n"
        "PROFILE is a profile, a Massif file, PROFILE@LABEL for a mark, or a folder of\n"
        "repeated runs, every one of which must keep within the limits.\n",
    .outro = GATE_OUTRO,
    .options = rows,
};

int command_check(int argc, char **argv, GError **error)
{
    GateOptions options = GATE_DEFAULTS;
    char **operands = options_parse(&syntax, argc, argv, &options, error);
    if (!operands)
        return GATE_UNDECIDED;
    if (!options.rules.gated || g_strv_length(operands) != 1) {
        fail(error, "check takes a limit and one profile, as in "
                    "'pagetrace check --max anon=512M app.json'");
        return GATE_UNDECIDED;
    }
    return gate_run(&options, NULL, operands[0], error);
}
