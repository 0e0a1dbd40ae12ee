/* Facts that the summary and the reports both state, worded once. */
#pragma once

#include "base/units.h"
#include "profile/data/profile.h"

/* The metric's peak, or the highest snapshot where none is marked. NULL if the metric is
 * unavailable. */
const Snapshot *highest_snapshot(const Profile *profile, const History *history, Metric metric);

bool metric_is_by_touch(const Profile *profile, Metric metric);
bool metric_is_estimate(const Profile *profile, Metric metric);
/* Whom a metric's bytes are charged to: "by first touch". */
const char *attribution_text(const Profile *profile, Metric metric);

/* A snapshot's `time`, in the profile's unit. */
ShortText time_text(const Profile *profile, const Totals *totals);

/* What a reader should know before trusting a metric's figures: the recorder's notes, ignored
 * bytes, lost samples. One safe line each. */
GPtrArray *caveats_create(const Profile *profile, Metric metric);

/* "s", unless the count is 1. */
const char *plural(uint64_t count);
uint64_t process_total(const Profile *profile);
