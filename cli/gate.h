/* What `compare` and `check` have in common: options, inputs, output and exit status. */
#pragma once

#include "cli/options.h"
#include "profile/compare/compare.h"

enum { GATE_PASSED, GATE_FAILED, GATE_UNDECIDED };

typedef struct {
    Rules rules;
    unsigned moment, format; /* indexes into the names below */
    unsigned exit_code;      /* of every run; above 255: not given */
} GateOptions;
#define GATE_DEFAULTS ((GateOptions){.rules.scope = SCOPE_DEFAULT, .exit_code = UINT_MAX})

extern const char *const gate_scope_names[], *const gate_moment_names[], *const gate_format_names[];

/* Rows of an option table whose settings start with GateOptions. */
// clang-format off
#define GATE_OPTION_ROWS(default_scope, default_exit_code)                                         \
    {"scope", "tree|largest", "the total of all processes at one time, or the largest one\n"       \
     "(default: " default_scope ")", option_choice, offsetof(GateOptions, rules.scope),            \
     .choices = gate_scope_names},                                                                 \
    {"process", "NAME", "the largest process of this name", option_text,                           \
     .field = offsetof(GateOptions, rules.process)},                                               \
    {"at", "peak|exit", "which moment (default: peak)", option_choice,                             \
     offsetof(GateOptions, moment), .choices = gate_moment_names},                                 \
    {"exit-code", "N", "the exit code of a good run (default: " default_exit_code ")",             \
     option_count, offsetof(GateOptions, exit_code), .max = 255},                                  \
    {"format", "FORMAT", "text (default), markdown or json", option_choice,                        \
     offsetof(GateOptions, format), .choices = gate_format_names}
// clang-format on

#define GATE_OUTRO                                                                                 \
    "Exit status: 0 within limits, 1 beyond them, 2 could not judge (bad input, or a run that\n"   \
    "crashed, was cut short or ended otherwise than expected).\n"

bool gate_parse_quantity(const char *text, Quantity *quantity, GError **error);

/* Loads the operands, judges them and prints the verdict. `base` is NULL for `check`. Returns the
 * exit status. */
int gate_run(GateOptions *options, const char *base, const char *new, GError **error);
