/* Which call stacks grew and which shrank between two trees, which may be from different builds. */
#pragma once

#include "profile/query/selection.h"

#define CHANGES_KEPT 50

typedef struct {
    uint64_t base_bytes, new_bytes;
    /* Innermost first, without a standard library's own. A frame that stands for a whole module has
     * no function and no offset. A line is 0 where the stack stands for several. Strings are those
     * of the profiles. */
    Frame *frames;
    unsigned frame_count;
    const Frame
        *via; /* the library function that frames[0] called, if always the same; else NULL */
} StackChange;

/* The changes in one direction. */
typedef struct {
    GArray *largest;       /* StackChange, largest first, at most CHANGES_KEPT */
    uint64_t count, bytes; /* of all of them */
} Changes;

typedef struct {
    Changes grew, shrank;
} StackChanges;

typedef struct {
    bool same_build;       /* stacks that differ are different, never inlined differently */
    bool without_overhead; /* leave out what a Massif file counts beside its tree */
} StackMatching;

/* Without a base, every stack has grown from nothing. */
StackChanges *compare_stacks(const Selection *base, const Selection *new, StackMatching matching);
void stack_changes_destroy(StackChanges *changes);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StackChanges, stack_changes_destroy)

static inline int64_t stack_change_bytes(const StackChange *change)
{
    return (int64_t)(change->new_bytes - change->base_bytes);
}
