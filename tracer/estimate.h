/* The resident figures between two censuses, of each process and of the tree, from the kernel's
 * counters. The tree's is its last census plus what each process has gained since; what may be
 * shared is kept count of as doubt. */
#pragma once

#include "tracer/session.h"

/* Whether it may share anonymous pages by fork. */
static inline bool image_is_related(const Image *image)
{
    return image->family->members > 1;
}

/* `image` joins the family of `parent`, whose counters have just been entered. */
void estimate_fork(Image *image, Image *parent);
void estimate_end(Image *image);

void estimate_enter_counters(Image *image, Counters counters);
/* `range` is about to lose its pages of files and shared memory. */
void estimate_object_loss(Image *image, Range range);
/* These set Residency.estimate and Residency.own, and keep the tree's sums in step. */
void estimate_set(Image *image, Metric metric, uint64_t bytes);
void estimate_set_own(Image *image, Metric metric, uint64_t bytes);
/* Gives the tree's ledger the estimate that follows from all the above. */
void estimate_tree(Session *session);
