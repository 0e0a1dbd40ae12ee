/* The gate's verdict, in each of its formats. A `reason` is safe text (see output/common/text.h).
 */
#pragma once

#include "profile/compare/compare.h"

#include <stdio.h>

void gate_write_text(FILE *out, const Verdict *verdict);

/* GitHub takes 65,536 characters in a comment; this leaves room for a few words around it. */
#define GATE_MARKDOWN_BYTES_MAX 60000
void gate_write_markdown(FILE *out, const Verdict *verdict);
void gate_write_markdown_undecided(FILE *out, const char *reason);

void gate_write_json(FILE *out, const Verdict *verdict);
void gate_write_json_undecided(FILE *out, const char *reason);
