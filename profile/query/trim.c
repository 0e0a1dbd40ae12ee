#include "profile/query/trim.h"

#include "profile/query/function_name.h"
#include "profile/query/known_functions.h"
#include "profile/query/origin.h"

#include <string.h>

/* Each number is a node on the way from a stack to its root, or 0. A stack inherits them from its
 * caller, so one pass in table order finds them all. */
typedef struct {
    uint32_t allocator; /* the outermost allocation function */
    uint32_t hidden;    /* this node and its callers are not shown */
    uint32_t unsampled; /* FRAME_UNSAMPLED, which is shown whatever else is cut */
    bool is_cut_short;  /* `hidden` is FRAME_CUT_SHORT, which is shown if the stack reaches it */
    bool in_main;
    bool is_nameless_libc; /* of this node alone */
} Cuts;

struct Trimmer {
    const Profile *profile;
    unsigned depth;
    Cuts *cuts; /* by stack */
};

bool function_matches(const char *glob, const char *function)
{
    if (!function)
        return false;
    g_autofree char *bare = function_bare_name(function);
    g_autofree char *brief = function_short_name(function);
    return g_pattern_match_simple(glob, function) || g_pattern_match_simple(glob, bare) ||
           g_pattern_match_simple(glob, brief);
}

bool function_is_plumbing(const char *function)
{
    Role role = frame_role(&(Frame){.function = function});
    return role != ROLE_ORDINARY && role != ROLE_MAIN;
}

static bool matches_any(char *const *globs, const char *function)
{
    for (; globs && *globs; globs++) {
        if (function_matches(*globs, function))
            return true;
    }
    return false;
}

static bool stack_is_in(const Profile *profile, uint32_t stack, const char *function)
{
    if (!stack)
        return false;
    const Frame *frame = profile_frame(profile, profile_stack(profile, stack).frame);
    return g_strcmp0(frame->function, function) == 0;
}

/* For a stack whose callers are all hidden. */
static bool is_start_up(const Profile *profile, uint32_t stack, Role role)
{
    StackNode node = profile_stack(profile, stack);
    if (role == ROLE_STARTS) /* nameless code where unwinding failed may be anything */
        return profile_frame(profile, node.frame)->function ||
               !stack_is_in(profile, node.caller, FRAME_CUT_SHORT);
    bool is_musl_thread =
        stack_is_in(profile, stack, "start") && stack_is_in(profile, node.caller, "__clone");
    return is_musl_thread || stack_is_in(profile, stack, FRAME_CUT_SHORT) ||
           stack_is_in(profile, stack, FRAME_UNSAMPLED);
}

static Cuts find_cuts(const Trimmer *trimmer, uint32_t stack, Role role)
{
    uint32_t caller = profile_stack(trimmer->profile, stack).caller;
    Cuts cuts = trimmer->cuts[caller];
    if (role == ROLE_INTERRUPTS)
        cuts.allocator = 0;
    if (cuts.allocator)
        return cuts;
    if (!caller && stack_is_in(trimmer->profile, stack, FRAME_UNSAMPLED))
        cuts.unsampled = stack;
    if (role == ROLE_ALLOCATES) {
        cuts.allocator = stack;
    } else if (role == ROLE_MAIN && !cuts.in_main) { /* a script may have a main of its own */
        cuts = (Cuts){.hidden = caller, .unsampled = cuts.unsampled, .in_main = true};
    } else if (role == ROLE_CALLS_MAIN ||
               (cuts.hidden == caller && is_start_up(trimmer->profile, stack, role))) {
        cuts.hidden = stack;
        cuts.is_cut_short = stack_is_in(trimmer->profile, stack, FRAME_CUT_SHORT);
    }
    return cuts;
}

Trimmer *trimmer_create(const Profile *profile, char *const *alloc_fns, unsigned depth)
{
    g_autofree Role *roles = g_new(Role, profile->frames->len);
    for (uint32_t i = 0; i < profile->frames->len; i++) {
        const Frame *frame = profile_frame(profile, i);
        bool is_named = matches_any(alloc_fns, frame->function) ||
                        matches_any(profile->settings.alloc_fns, frame->function);
        roles[i] = is_named ? ROLE_ALLOCATES : frame_role(frame);
    }
    Trimmer *trimmer = g_new(Trimmer, 1);
    *trimmer = (Trimmer){.profile = profile,
                         .depth = CLAMP(depth ? depth : profile->settings.depth, 1, DEPTH_MAX),
                         .cuts = g_new0(Cuts, profile->stacks->len)};
    for (uint32_t stack = 1; stack < profile->stacks->len; stack++) {
        uint32_t frame = profile_stack(profile, stack).frame;
        trimmer->cuts[stack] = find_cuts(trimmer, stack, roles[frame]);
        trimmer->cuts[stack].is_nameless_libc =
            roles[frame] == ROLE_STARTS && !profile_frame(profile, frame)->function;
    }
    return trimmer;
}

void trimmer_destroy(Trimmer *trimmer)
{
    g_free(trimmer->cuts);
    g_free(trimmer);
}

/* A stripped libc has no names for its versions of memset and memcpy. */
static uint32_t skip_nameless_libc(const Trimmer *trimmer, uint32_t stack)
{
    uint32_t at = stack, hidden = trimmer->cuts[stack].hidden;
    while (at != hidden && trimmer->cuts[at].is_nameless_libc)
        at = profile_stack(trimmer->profile, at).caller;
    return at == hidden ? stack : at;
}

const Frame *shown_frame(const Profile *profile, uint32_t id)
{
    static const Frame added[ADDED_COUNT] = {{.function = FRAME_NO_STACK},
                                             {.function = "[beyond --depth]"},
                                             {.function = FRAME_INTERPRETER},
                                             {.function = FRAME_LOADER}};
    return id < profile->frames->len ? profile_frame(profile, id)
                                     : &added[id - profile->frames->len];
}

void trimmer_apply(Trimmer *trimmer, uint32_t stack, ShownStack *shown)
{
    const Profile *profile = trimmer->profile;
    Cuts cuts = trimmer->cuts[stack];
    shown->count = 0;
    shown->is_too_deep = false;
    if (!stack)
        return;
    uint32_t at = cuts.allocator ? profile_stack(profile, cuts.allocator).caller
                                 : skip_nameless_libc(trimmer, stack);
    if (at == cuts.hidden)
        shown->frames[shown->count++] = profile_stack(profile, cuts.allocator ?: stack).frame;
    for (; at != cuts.hidden && shown->count < trimmer->depth;
         at = profile_stack(profile, at).caller)
        shown->frames[shown->count++] = profile_stack(profile, at).frame;
    shown->is_too_deep = at != cuts.hidden;
    if (at == cuts.hidden && at != stack && cuts.is_cut_short)
        shown->frames[shown->count++] = profile_stack(profile, at).frame;
    if (cuts.unsampled && cuts.unsampled != stack)
        shown->frames[shown->count++] = profile_stack(profile, cuts.unsampled).frame;
}

void trimmer_show(Trimmer *trimmer, uint32_t stack, ShownStack *shown)
{
    trimmer_apply(trimmer, stack, shown);
    if (!shown->count)
        shown->frames[shown->count++] = shown_frame_id(trimmer->profile, ADDED_NO_STACK);
}
