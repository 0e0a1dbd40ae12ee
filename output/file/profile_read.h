/* Turns a parsed profile file into a Profile, trusting nothing in it. */
#pragma once

#include "profile/data/profile.h"

#include <jansson.h>

/* Checks the version, every type, every index and every tree's sum. */
Profile *profile_read(json_t *root, GError **error);
