#include "cli/commands.h"
#include "output/common/text.h"

#include <string.h>

static const struct {
    const char *name;
    Command *run;
} subcommands[] = {
    {"report", command_report},
    {"compare", command_compare},
    {"check", command_check},
    {"mark", command_mark},
};

static int dispatch(int argc, char **argv, GError **error)
{
    for (size_t i = 0; argc > 1 && i < G_N_ELEMENTS(subcommands); i++) {
        if (strcmp(argv[1], subcommands[i].name) == 0)
            return subcommands[i].run(argc - 1, argv + 1, error);
    }
    return command_record(argc, argv, error);
}

int main(int argc, char **argv)
{
    g_autoptr(GError) error = NULL;
    int status = dispatch(argc, argv, &error);
    if (error)
        print_message(error->message);
    return status;
}
