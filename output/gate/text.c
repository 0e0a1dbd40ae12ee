#include "output/common/table.h"
#include "output/gate/gate.h"
#include "output/gate/wording.h"

#include <string.h>

enum { STACKS_SHOWN = 10, LOG_WIDTH = 200 };

static void write_headline(FILE *out, const Terminal *terminal, const Verdict *verdict)
{
    g_autofree char *headline = gate_headline(verdict);
    fprintf(out, "%s%s%s:%s %s\n", terminal->bold,
            verdict->failed ? terminal->red : terminal->green, verdict->failed ? "FAIL" : "PASS",
            terminal->reset, headline);
    g_autofree char *base = verdict->base ? gate_side(verdict->base) : NULL;
    g_autofree char *new = gate_side(verdict->new), *subject = gate_subject(verdict);
    fprintf(out, "%s%s%s%s, %s%s\n\n", terminal->dim, base ?: "", base ? " -> " : "", new, subject,
            terminal->reset);
}

static void write_table(FILE *out, const Terminal *terminal, const Verdict *verdict)
{
    g_autoptr(GPtrArray) rows = gate_table(verdict);
    unsigned last = ((const GPtrArray *)rows->pdata[0])->len - 1;
    table_write(out, terminal, rows, 1 | 1U << last, GATE_CELL_FAILED);
    if (gate_table_legend(verdict))
        fprintf(out, "\n%s%s%s\n", terminal->dim, gate_table_legend(verdict), terminal->reset);
}

static void write_stacks(FILE *out, const Terminal *terminal, const Verdict *verdict,
                         const StackList *list)
{
    fprintf(out, "\n%s%s:%s\n", terminal->bold, list->title, terminal->reset);
    for (unsigned i = 0; i < list->count; i++) {
        const StackChange *change = &list->changes[i];
        g_autoptr(GString) line = g_string_new(NULL);
        g_string_printf(line, "  %9s  ",
                        gate_change_text(verdict, stack_change_bytes(change)).text);
        if (verdict->base)
            g_string_append_printf(line, "%8s -> %-8s  ", size_text(change->base_bytes).text,
                                   size_text(change->new_bytes).text);
        g_autofree char *stack = gate_stack_text(change);
        g_string_append(line, stack);
        g_autofree char *fitted =
            text_fit(line->str, terminal->is_tty ? terminal->width : LOG_WIDTH);
        fprintf(out, "%s\n", fitted);
    }
    g_autofree char *rest = gate_rest_text(list);
    if (list->rest_count)
        fprintf(out, "%s  %9s  %*s%s%s\n", terminal->dim,
                gate_change_text(verdict, list->rest_bytes).text, verdict->base ? 22 : 0, "", rest,
                terminal->reset);
}

void gate_write_text(FILE *out, const Verdict *verdict)
{
    Terminal terminal = terminal_of(out);
    write_headline(out, &terminal, verdict);
    write_table(out, &terminal, verdict);
    g_autoptr(GArray) lists = gate_stack_lists(verdict, STACKS_SHOWN);
    for (unsigned i = 0; i < lists->len; i++)
        write_stacks(out, &terminal, verdict, &g_array_index(lists, StackList, i));
    for (unsigned i = 0; i < verdict->notes->len; i++) {
        g_autofree char *note = text_safe(verdict->notes->pdata[i]);
        fprintf(out, "%s%sNote:%s %s\n", i ? "" : "\n", terminal.yellow, terminal.reset, note);
    }
}
