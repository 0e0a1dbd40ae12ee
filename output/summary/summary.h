/* What a recording prints at its end: how much memory, and whose, on one screen. */
#pragma once

#include "profile/data/profile.h"

#include <stdio.h>

/* `profile_path` is for the closing hint, and may be NULL. */
void summary_write(FILE *out, const Profile *profile, const char *profile_path);
