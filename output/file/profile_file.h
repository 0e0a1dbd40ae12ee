/* The profile on disk; docs/profile-format.md describes it. */
#pragma once

#include "profile/data/profile.h"

#include <stdio.h>

#define PROFILE_VERSION 1

/* Only reads the profile, and may run on any thread. Returns false if `out` failed. */
bool profile_file_write(FILE *out, const Profile *profile);

/* Reads a profile or a Massif file, also from a pipe ("-" is standard input). Errors name the file.
 * Every index in the result is in range, and every tree adds up to its snapshot's total. */
Profile *profile_file_load(const char *path, GError **error);

/* The same from memory. `text[length]` must be 0. */
Profile *profile_file_parse(const char *text, size_t length, GError **error);
