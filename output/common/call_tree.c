#include "output/common/call_tree.h"

#include <stdlib.h>

typedef struct {
    const StackRows *rows;
    uint64_t total;
    double threshold_percent;
} Builder;

/* 0 for a row that has ended. */
static uint32_t key_at(const StackRow *row, unsigned level)
{
    return level < row->count ? row->frames[level] + 1 : 0;
}

static int by_frame(const void *a, const void *b, void *level)
{
    return larger_first(key_at(b, *(unsigned *)level), key_at(a, *(unsigned *)level));
}

static int by_size(const void *a, const void *b)
{
    return larger_first(((const CallNode *)a)->bytes, ((const CallNode *)b)->bytes);
}

static void gather_by_frame(StackRow *rows, size_t count, unsigned level)
{
    for (size_t i = 1; i < count; i++) {
        if (key_at(&rows[i], level) != key_at(rows, level)) {
            qsort_r(rows, count, sizeof *rows, by_frame, &level);
            return;
        }
    }
}

static void add_children(const Builder *builder, CallNode *node, StackRow *rows, size_t count,
                         unsigned level)
{
    gather_by_frame(rows, count, level);
    GArray *children = g_array_new(false, false, sizeof(CallNode));
    CallNode small = {0};
    for (size_t start = 0, end = 0; start < count; start = end) {
        uint32_t key = key_at(&rows[start], level);
        CallNode child = {0};
        for (; end < count && key_at(&rows[end], level) == key; end++) {
            child.bytes += rows[end].bytes;
            child.blocks += rows[end].blocks;
        }
        if (key && percent_of(child.bytes, builder->total) < builder->threshold_percent) {
            small.folded++;
            small.bytes += child.bytes;
            small.blocks += child.blocks;
        } else if (key) {
            child.frame = shown_frame(builder->rows->profile, key - 1);
            add_children(builder, &child, rows + start, end - start, level + 1);
            g_array_append_val(children, child);
        }
    }
    if (small.folded)
        g_array_append_val(children, small);
    g_array_sort(children, by_size);
    node->child_count = children->len;
    node->children = (CallNode *)g_array_free(children, false);
}

CallNode call_tree_build(StackRows *rows, double threshold_percent)
{
    CallNode root = {0};
    StackRow *all = (StackRow *)rows->rows->data;
    for (unsigned i = 0; i < rows->rows->len; i++) {
        root.bytes += all[i].bytes;
        root.blocks += all[i].blocks;
    }
    add_children(&(Builder){rows, root.bytes, threshold_percent}, &root, all, rows->rows->len, 0);
    return root;
}

void call_tree_deinit(CallNode *node)
{
    for (unsigned i = 0; i < node->child_count; i++)
        call_tree_deinit(&node->children[i]);
    g_free(node->children);
}
