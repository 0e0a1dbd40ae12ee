/* Cuts recorded stacks down to the frames that a report shows: from the caller of the outermost
 * allocation function, out to main or the thread's start function, and at most `depth` of them. */
#pragma once

#include "profile/data/profile.h"

#define DEPTH_MAX 200

typedef struct Trimmer Trimmer;

/* `alloc_fns` (globs, may be NULL) add to the built-in ones and to those in the profile's
 * settings. A `depth` of 0 means the recorded one. The profile must outlive the trimmer. */
Trimmer *trimmer_create(const Profile *profile, char *const *alloc_fns, unsigned depth);
void trimmer_destroy(Trimmer *trimmer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Trimmer, trimmer_destroy)

/* Reports show pseudo-frames of their own, which are numbered after the profile's. */
typedef enum { ADDED_NO_STACK, ADDED_TOO_DEEP, ADDED_INTERPRETER, ADDED_LOADER, ADDED_COUNT } Added;
#define FRAME_LOADER "[loader]"

static inline uint32_t shown_frame_id(const Profile *profile, Added added)
{
    return profile->frames->len + added;
}

const Frame *shown_frame(const Profile *profile, uint32_t id);

typedef struct {
    unsigned count;
    bool is_too_deep; /* outer frames were left out for the depth */
    uint32_t
        frames[DEPTH_MAX + 2]; /* for shown_frame; innermost first. Pseudo-frames add no depth. */
} ShownStack;

/* At least one frame is left of any stack but stack 0. */
void trimmer_apply(Trimmer *trimmer, uint32_t stack, ShownStack *shown);
/* The same, but stack 0 gives FRAME_NO_STACK. */
void trimmer_show(Trimmer *trimmer, uint32_t stack, ShownStack *shown);

/* Whether `function` is a built-in allocation function, or start-up code outside main or a thread's
 * start function. The recorder spares itself the debug information of such frames. */
bool function_is_plumbing(const char *function);

/* Whether a demangled name matches a glob, with or without its parameter list. */
bool function_matches(const char *glob, const char *function);
