/* Words for terminals and line-based formats. Every `char *` returned is the caller's to free. */
#pragma once

#include "base/strings.h"
#include "profile/data/profile.h"

#include <stdio.h>

/* The escape sequences are all empty where there is no colour. */
typedef struct {
    unsigned width; /* the terminal's, else COLUMNS, else 100 */
    bool is_tty;
    const char *bold, *dim, *red, *green, *yellow, *cyan, *reset;
} Terminal;

/* Colour needs a terminal that is not dumb, and no NO_COLOR. */
Terminal terminal_of(FILE *out);

/* Text from the traced program, with all that could break a line, command a terminal or reorder
 * what it shows spelled out, as in "\n" and "\x1b". */
char *text_safe(const char *text);
void text_append_safe(GString *out, const char *text);

/* One line on stderr, under our name. */
void print_message(const char *text);

/* These take safe text. The width is in terminal columns. */
unsigned text_width(const char *text);
char *text_fit(const char *text, unsigned width); /* ends in "…" if it had to be cut */

/* The rest return safe text. */
char *frame_name(const Frame *frame); /* "fn", or "libfoo.so+0x1a2b" */
/* The name without parameters and template arguments. */
char *frame_short_name(const Frame *frame);
/* That, then " (file.c:12)" or " (libfoo.so)". */
char *frame_short_label(const Frame *frame);
char *command_text(char *const *command); /* words joined by spaces; `command` may be NULL */
char *ending_text(Ending ending);         /* "exited 0", "was killed by SIGSEGV" */
