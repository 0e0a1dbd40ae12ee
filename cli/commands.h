/* The subcommands. Each returns the exit status, and sets *error if there is a line to print. */
#pragma once

#include <glib.h>

typedef int Command(int argc, char **argv, GError **error);

Command command_record;
Command command_report;
Command command_compare;
Command command_check;
Command command_mark;
