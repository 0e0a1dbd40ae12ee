/* Gives a recorded profile its final stack and kind numbers. */
#pragma once

#include "profile/data/profile.h"

/* Returns the stack in the profile's own table for a recorder's stack. */
typedef uint32_t StackTranslator(void *context, uint32_t stack);

/* Translates every stack, joins what became the same, drops the kinds that nothing refers to, and
 * folds the tail of each periodic tree into the recorder's stack `smaller`. Trees are replaced,
 * not changed, so they may be shared with a running recorder. */
void profile_restack(Profile *profile, StackTranslator *translate, void *context, uint32_t smaller);
