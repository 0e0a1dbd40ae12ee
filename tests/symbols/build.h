/* Builds this folder's fixtures into the scratch folder, since each test needs its own toolchain.
 */
#pragma once

#include "tests/support/run.h"

/* Runs a shell command in the scratch folder, with $F set to the fixtures' folder. */
const char *shell(const char *format, ...) G_GNUC_PRINTF(1, 2);
/* The line of a fixture that has the comment "line: LABEL". */
unsigned line_labelled(const char *fixture_name, const char *label);
/* In the file `p`. `bytes` is a format for printf(1). */
void overwrite_section(const char *section, unsigned offset, const char *bytes);
