/* What there is to say of threads' stacks in a line or two. */
#pragma once

#include "output/common/text.h"
#include "profile/query/trim.h"

/* The fullest stack, and threads that overflowed. Writes nothing if the profile has no threads. */
void thread_summary_write(FILE *out, const Terminal *terminal, const Profile *profile);

/* "parse_list < parse_value < parse_list ...", or where it happened if no function repeats. Safe
 * text, which the caller frees. */
char *recursion_text(const Profile *profile, Trimmer *trimmer, uint32_t stack);

/* The name of the function that a thread other than main began with: safe text, which the caller
 * frees. `is_telling` is set unless that is unknown or a standard library's. */
char *thread_start_name(const Profile *profile, Trimmer *trimmer, const Thread *thread,
                        bool *is_telling);
