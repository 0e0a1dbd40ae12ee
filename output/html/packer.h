/* Packs the long arrays of the page's data: trees, activity, and the trimmed stacks, frames and
 * texts that those refer to. Each is a string that the page unpacks only when it needs it;
 * page/data.js gives the layouts. */
#pragma once

#include "profile/query/trim.h"

#include <jansson.h>

typedef struct Packer Packer;

Packer *packer_create(const Profile *profile, Trimmer *trimmer);
void packer_destroy(Packer *packer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Packer, packer_destroy)

/* The tree's number, or null for NULL; and the packed array of StackActivity. */
json_t *packer_add_tree(Packer *packer, const GArray *tree);
json_t *packer_add_activity(Packer *packer, const GArray *calls);

/* Sets the keys "trees", "stacks", "calls", "frames" and "texts" to all that was added. */
void packer_finish(Packer *packer, json_t *data);
