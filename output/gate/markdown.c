#include "output/common/text.h"
#include "output/gate/gate.h"
#include "output/gate/wording.h"

#include <string.h>

enum { STACKS_SHOWN = 16, CODE_CHARACTERS_MAX = 300 };

/* Only a code span keeps GitHub and GitLab from making links, mentions and emoji of a text. It
 * needs a longer run of backticks than any inside it. A table splits its cells at bars before it
 * looks at spans, and renderers disagree on escapes there, so bars become a look-alike. */
static void append_code(GString *out, const char *safe)
{
    bool is_long = g_utf8_strlen(safe, -1) > CODE_CHARACTERS_MAX;
    g_autofree char *kept = is_long ? g_utf8_substring(safe, 0, CODE_CHARACTERS_MAX) : NULL;
    g_autoptr(GString) text = g_string_new(kept ?: safe);
    g_string_append(text, is_long ? "…" : "");
    g_string_replace(text, "|", "∣", 0);
    g_autoptr(GString) fence = g_string_new("`");
    while (strstr(text->str, fence->str))
        g_string_append_c(fence, '`');
    const char *padding = fence->len > 1 ? " " : "";
    g_string_append_printf(out, "%s%s%s%s%s", fence->str, padding, text->str, padding, fence->str);
}

static void append_heading(GString *out, const Verdict *verdict)
{
    g_autofree char *headline = gate_headline(verdict);
    g_string_append_printf(out, "### %s: %s\n\n",
                           verdict->failed ? "❌ Memory gate failed" : "✅ Memory gate passed",
                           headline);
    if (verdict->base) {
        g_autofree char *base = gate_side(verdict->base);
        append_code(out, base);
        g_string_append(out, " → ");
    }
    g_autofree char *new = gate_side(verdict->new), *subject = gate_subject(verdict);
    append_code(out, new);
    g_string_append(out, ", ");
    if (verdict->reading.process)
        append_code(out, subject);
    else
        g_string_append(out, subject);
    g_string_append(out, "\n\n");
}

static void append_table(GString *out, const Verdict *verdict)
{
    g_autoptr(GPtrArray) rows = gate_table(verdict);
    for (unsigned r = 0; r < rows->len; r++) {
        const GPtrArray *row = rows->pdata[r];
        bool failed = g_str_equal(row->pdata[row->len - 1], GATE_CELL_FAILED);
        for (unsigned c = 0; c < row->len; c++) {
            const char *cell = row->pdata[c], *bold = failed && *cell ? "**" : "";
            g_string_append_printf(out, "| %s%s%s ", bold, cell, bold);
        }
        g_string_append(out, "|\n");
        for (unsigned c = 0; r == 0 && c < row->len; c++)
            g_string_append(out, c == 0 ? "| --- " : c < row->len - 1 ? "| ---: " : "| --- |\n");
    }
    if (gate_table_legend(verdict)) {
        g_autofree char *legend = g_strdelimit(g_strdup(gate_table_legend(verdict)), "\n", ' ');
        g_string_append_printf(out, "\n<sub>%s</sub>\n", legend);
    }
}

static void append_stacks(GString *out, const Verdict *verdict, const StackList *list, bool is_open)
{
    g_string_append_printf(out, "\n<details%s><summary>%s</summary>\n\n", is_open ? " open" : "",
                           list->title);
    g_string_append(out, verdict->base ? "| change | base | new | call stack |\n"
                                         "| ---: | ---: | ---: | --- |\n"
                                       : "| size | call stack |\n| ---: | --- |\n");
    for (unsigned i = 0; i < list->count; i++) {
        const StackChange *change = &list->changes[i];
        g_string_append_printf(out, "| %s | ",
                               gate_change_text(verdict, stack_change_bytes(change)).text);
        if (verdict->base)
            g_string_append_printf(out, "%s | %s | ", size_text(change->base_bytes).text,
                                   size_text(change->new_bytes).text);
        g_autofree char *stack = gate_stack_text(change);
        append_code(out, stack);
        g_string_append(out, " |\n");
    }
    g_autofree char *rest = gate_rest_text(list);
    if (list->rest_count)
        g_string_append_printf(out, "| %s | %s%s |\n",
                               gate_change_text(verdict, list->rest_bytes).text,
                               verdict->base ? "| | " : "", rest);
    g_string_append(out, "\n</details>\n");
}

static void append_notes(GString *out, const Verdict *verdict)
{
    for (unsigned i = 0; i < verdict->notes->len; i++) {
        g_autofree char *note = text_safe(verdict->notes->pdata[i]);
        g_string_append(out, i ? "- " : "\n- ");
        bool is_prose =
            strlen(note) <= CODE_CHARACTERS_MAX && !strpbrk(note, "\\`*_[]<>&|#@:/!$~=");
        if (is_prose && g_ascii_isalpha(*note))
            g_string_append(out, note);
        else
            append_code(out, note);
        g_string_append_c(out, '\n');
    }
}

void gate_write_markdown(FILE *out, const Verdict *verdict)
{
    static const char left_out[] = "\nMore call stacks are in the text and JSON formats.\n";
    g_autoptr(GString) text = g_string_new(NULL);
    append_heading(text, verdict);
    append_table(text, verdict);
    append_notes(text, verdict);
    g_autoptr(GArray) lists = gate_stack_lists(verdict, STACKS_SHOWN);
    for (unsigned i = 0; i < lists->len; i++) {
        size_t length = text->len;
        append_stacks(text, verdict, &g_array_index(lists, StackList, i),
                      verdict->failed && i == 0);
        if (text->len + sizeof left_out > GATE_MARKDOWN_BYTES_MAX) {
            g_string_append(g_string_truncate(text, length), left_out);
            break;
        }
    }
    fputs(text->str, out);
}

void gate_write_markdown_undecided(FILE *out, const char *reason)
{
    g_autoptr(GString) text = g_string_new("### ⚠️ Memory gate could not judge\n\n");
    append_code(text, reason);
    fprintf(out, "%s\n", text->str);
}
