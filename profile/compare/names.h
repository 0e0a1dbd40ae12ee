/* Numbers the frames of two profiles so that the same code gets the same number in both, whatever
 * its address, line, folder, signature, compiler suffix or Rust hash. */
#pragma once

#include "profile/data/profile.h"

typedef struct {
    uint32_t id;
    uint32_t leaf;   /* the id of the name without its namespace, which inlined calls may lack */
    bool by_module;  /* the id stands for the frame's whole module */
    bool is_library; /* see ORIGIN_LIBRARY */
} CodeName;

/* Fills names[i] with a new array, indexed by frame, for profiles[i]. profiles[0] may be NULL. */
void compare_name_frames(const Profile *const profiles[2], CodeName *names[2]);
