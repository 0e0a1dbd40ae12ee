/* Profiles with known figures, for the page to show. */
#pragma once

#include "profile/data/profile.h"

/* `app --serve`, which forks `helper`. Resident MiB by stack, where mapped adds main;reserve 1024:
 *
 *     snapshot           0    1 "loaded"    2          3 peak    4 exit
 *     seconds            0    1             2          3         4
 *     main;load;parse         40                       40
 *     main;load;index         20                       20
 *     main;serve;parse                      no tree    10
 *     main;serve;reply                                 2         2
 *     [exec]             8    8                        8         8
 *
 * main;serve is the helper's. The heap metric is unavailable. */
Profile *sample_profile(void);

/* Adds `bytes` under "outer;...;inner" to a snapshot's tree and total. */
void sample_add(Profile *profile, Snapshot *snapshot, Metric metric, const char *path,
                uint64_t bytes);
Snapshot *sample_peak(const Profile *profile);
