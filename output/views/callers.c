/* Draws a tree of callers:
 *
 *    408 MiB  62.2%  make_string (str.c:115) < create_object (object.c:10)
 *    300 MiB  45.7%  ├─ set_command (set.c:31) < dispatch (server.c:80)
 *                    │  < main (server.c:12)
 *    108 MiB  16.5%  └─ load (load.c:7) < main (server.c:9)
 */
#include "output/common/call_tree.h"
#include "output/common/figures.h"
#include "output/views/report.h"

#include <inttypes.h>

enum { BYTES_WIDTH = 10, PERCENT_WIDTH = 7, BLOCKS_WIDTH = 12, TEXT_WIDTH_MIN = 30 };

typedef struct {
    Report *report;
    uint64_t total;
    bool has_blocks;
    GString *branches; /* the lines that pass by on their way to later siblings */
    GHashTable *words; /* by frame */
} Drawing;

/* A frame's label, or its JSON members. */
static const char *frame_words(const Drawing *drawing, const Frame *frame)
{
    char *words = g_hash_table_lookup(drawing->words, frame);
    if (words)
        return words;
    json_auto_t *object = drawing->report->is_json ? frame_json(frame) : NULL;
    words = object ? json_dumps(object, JSON_EMBED) : frame_short_label(frame);
    g_hash_table_insert(drawing->words, (void *)frame, words);
    return words;
}

static bool has_one_caller(const CallNode *node)
{
    return node->child_count == 1 && node->children[0].bytes == node->bytes;
}

static char *node_label(const Drawing *drawing, const CallNode *node, bool is_site)
{
    if (node->frame)
        return g_strdup(frame_words(drawing, node->frame));
    return g_strdup_printf("%s %s%s under %g%%", count_text(node->folded).text,
                           is_site ? "place" : "caller", plural(node->folded),
                           drawing->report->selection->threshold_percent);
}

static int figures_width(const Drawing *drawing)
{
    return BYTES_WIDTH + PERCENT_WIDTH + (drawing->has_blocks ? BLOCKS_WIDTH : 0) + 2;
}

static void draw_figures(const Drawing *drawing, const CallNode *node, const char *style)
{
    FILE *out = drawing->report->out;
    fprintf(out, "%s%*s%*.1f%%", style, BYTES_WIDTH, size_text(node->bytes).text, PERCENT_WIDTH - 1,
            percent_of(node->bytes, drawing->total));
    if (drawing->has_blocks)
        fprintf(out, "%*s", BLOCKS_WIDTH, count_text(node->blocks).text);
    fprintf(out, "%s  ", drawing->report->terminal.reset);
}

/* The node and the callers that share all of its bytes, wrapped. Returns the last of them. */
static const CallNode *draw_chain(const Drawing *drawing, const CallNode *node, const char *style,
                                  bool is_site)
{
    const Terminal *terminal = &drawing->report->terminal;
    FILE *out = drawing->report->out;
    int indent = figures_width(drawing) + (int)text_width(drawing->branches->str);
    unsigned room = MAX((int)terminal->width - indent, TEXT_WIDTH_MIN), used = 0;
    for (;; node = node->children) {
        g_autofree char *label = node_label(drawing, node, is_site && !used);
        unsigned count = 1;
        for (; has_one_caller(node) && node->children->frame == node->frame; node = node->children)
            count++;
        g_autofree char *whole = count > 1 ? g_strdup_printf("%s ×%u", label, count) : NULL;
        g_autofree char *text = text_fit(whole ?: label, terminal->is_tty ? room - 2 : UINT_MAX);
        if (!used) {
            fprintf(out, "%s%s%s", style, text, terminal->reset);
        } else if (used + 3 + text_width(text) <= room) {
            fprintf(out, " %s<%s %s", terminal->dim, terminal->reset, text);
            used += 3;
        } else {
            fprintf(out, "\n%*s%s%s<%s %s", figures_width(drawing), "", terminal->dim,
                    drawing->branches->str, terminal->reset, text);
            used = 2;
        }
        used += MAX(text_width(text), 1);
        if (!has_one_caller(node))
            return node;
    }
}

static void draw_children(const Drawing *drawing, const CallNode *parent, bool is_root);

static void draw_node(const Drawing *drawing, const CallNode *node, bool is_site, bool is_last)
{
    const Terminal *terminal = &drawing->report->terminal;
    FILE *out = drawing->report->out;
    const char *style = node->folded ? terminal->dim : is_site ? terminal->bold : "";
    draw_figures(drawing, node, style);
    if (!is_site)
        fprintf(out, "%s%s%s%s", terminal->dim, drawing->branches->str, is_last ? "└─ " : "├─ ",
                terminal->reset);
    size_t length = drawing->branches->len;
    g_string_append(drawing->branches, is_site ? "" : is_last ? "   " : "│  ");
    node = draw_chain(drawing, node, style, is_site);
    fputc('\n', out);
    draw_children(drawing, node, false);
    g_string_truncate(drawing->branches, length);
}

/* What was folded comes last, whatever its size. */
static void draw_children(const Drawing *drawing, const CallNode *parent, bool is_root)
{
    const CallNode *folded = NULL;
    for (unsigned i = 0; i < parent->child_count; i++) {
        const CallNode *child = &parent->children[i];
        if (child->folded)
            folded = child;
        else
            draw_node(drawing, child, is_root, !folded && i + 1 == parent->child_count);
    }
    if (folded)
        draw_node(drawing, folded, is_root, true);
}

/* A tree with no threshold has millions of nodes, too many to hold as Jansson's values. */
static void write_json(const Drawing *drawing, const CallNode *node)
{
    FILE *out = drawing->report->out;
    fputc('{', out);
    if (node->frame)
        fprintf(out, "%s, ", frame_words(drawing, node->frame));
    if (node->folded)
        fprintf(out, "\"folded\": %u, ", node->folded);
    if (drawing->has_blocks)
        fprintf(out, "\"blocks\": %" PRIu64 ", ", node->blocks);
    fprintf(out, "\"bytes\": %" PRIu64 ", \"children\": [", node->bytes);
    for (unsigned i = 0; i < node->child_count; i++) {
        fputs(i ? ", " : "", out);
        write_json(drawing, &node->children[i]);
    }
    fputs("]}", out);
}

void report_tree(Report *report, const char *key, const GArray *tree)
{
    g_auto(StackRows) rows;
    stack_rows_init(&rows, report->selection, SAME_LINE);
    stack_rows_load(&rows, tree);
    g_auto(CallNode) root = call_tree_build(&rows, report->selection->threshold_percent);
    g_autoptr(GString) branches = g_string_new(NULL);
    g_autoptr(GHashTable) words = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    Drawing drawing = {report, root.bytes, root.blocks, branches, words};
    if (report->is_json) {
        report_key(report, key);
        write_json(&drawing, &root);
    } else if (root.child_count) {
        fprintf(report->out, "%s%*s%*s%*s  place < its callers%s\n", report->terminal.dim,
                BYTES_WIDTH, "size", PERCENT_WIDTH, "share", root.blocks ? BLOCKS_WIDTH : 0,
                root.blocks ? "blocks" : "", report->terminal.reset);
        draw_children(&drawing, &root, true);
    }
}
