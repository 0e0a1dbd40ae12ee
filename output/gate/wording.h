/* What the text and the Markdown verdict both say. Every `char *` returned is safe text, and the
 * caller's to free. */
#pragma once

#include "base/units.h"
#include "profile/compare/compare.h"

/* "anon grew by 10.0 MiB (+10.0%); 5.0 MiB is allowed". Holds nothing from the traced program. */
char *gate_headline(const Verdict *verdict);
/* "peak of the whole process tree". */
char *gate_subject(const Verdict *verdict);
/* "base (5 runs)". */
char *gate_side(const RunSet *set);

/* Rows of cells (GPtrArray of char *), the headings first. The first and last columns are words,
 * the rest figures. The last cell of a row is GATE_CELL_FAILED, GATE_CELL_PASSED or empty. */
GPtrArray *gate_table(const Verdict *verdict);
#define GATE_CELL_FAILED "FAIL"
#define GATE_CELL_PASSED "ok"
/* Explains the columns that repeated runs add; NULL without them. Not to be freed. */
const char *gate_table_legend(const Verdict *verdict);

/* A titled list of the changes that are worth a line, and what it leaves out. */
typedef struct {
    char *title;
    const StackChange *changes;
    unsigned count;
    uint64_t rest_count;
    int64_t rest_bytes;
} StackList;

/* StackList, none of them empty. */
GArray *gate_stack_lists(const Verdict *verdict, unsigned count_max);

/* With a sign, if there is a base. */
ShortText gate_change_text(const Verdict *verdict, int64_t bytes);
/* "fn (file.c:12) < caller < main". */
char *gate_stack_text(const StackChange *change);
/* "41 other stacks". */
char *gate_rest_text(const StackList *list);
