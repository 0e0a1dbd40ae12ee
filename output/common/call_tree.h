/* Stacks merged from the inside out: the root's children are allocation sites, and any other
 * node's children are its callers. */
#pragma once

#include "output/common/stack_rows.h"

typedef struct CallNode {
    const Frame *frame; /* NULL for the root, and for siblings folded together */
    uint32_t folded;    /* how many siblings under the threshold this stands for; else 0 */
    uint64_t bytes, blocks;
    unsigned child_count; /* largest first; less than `bytes` in all where stacks end here */
    struct CallNode *children;
} CallNode;

/* Reorders the rows. What is folded is never expanded, so the cost follows what is shown. */
CallNode call_tree_build(StackRows *rows, double threshold_percent);
void call_tree_deinit(CallNode *node);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CallNode, call_tree_deinit)

static inline double percent_of(uint64_t part, uint64_t whole)
{
    return whole ? 100.0 * (double)part / (double)whole : 0;
}

/* For a comparison function: puts the larger first. */
static inline int larger_first(uint64_t a, uint64_t b)
{
    return (a < b) - (a > b);
}
