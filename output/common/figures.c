#include "output/common/figures.h"

#include "output/common/call_tree.h"
#include "output/common/text.h"

const Snapshot *highest_snapshot(const Profile *profile, const History *history, Metric metric)
{
    if (profile->unavailable[metric])
        return NULL;
    const Snapshot *highest = history_peak(history, metric);
    if (highest)
        return highest;
    for (unsigned i = 0; i < history->snapshots->len; i++) {
        const Snapshot *snapshot = &g_array_index(history->snapshots, Snapshot, i);
        if (!highest || snapshot->totals.bytes[metric] > highest->totals.bytes[metric])
            highest = snapshot;
    }
    return highest;
}

bool metric_is_by_touch(const Profile *profile, Metric metric)
{
    return profile->settings.touch && (metric == METRIC_RESIDENT || metric == METRIC_ANON);
}

bool metric_is_estimate(const Profile *profile, Metric metric)
{
    return metric == METRIC_HEAP && profile->settings.heap_sample_bytes;
}

const char *attribution_text(const Profile *profile, Metric metric)
{
    if (metric == METRIC_HEAP)
        return metric_is_estimate(profile, metric) ? "by allocation, estimated" : "by allocation";
    return metric_is_by_touch(profile, metric) ? "by first touch" : "by mapping";
}

ShortText time_text(const Profile *profile, const Totals *totals)
{
    if (profile->settings.time_unit == TIME_MS)
        return duration_text(totals->time_us ?: totals->time * 1000);
    if (profile->settings.time_unit == TIME_BYTES)
        return size_text(totals->time);
    ShortText result = count_text(totals->time);
    g_strlcat(result.text, " instr", sizeof result.text);
    return result;
}

GPtrArray *caveats_create(const Profile *profile, Metric metric)
{
    GPtrArray *lines = g_ptr_array_new_with_free_func(g_free);
    uint64_t lost = profile->touch_samples_lost, samples = profile->touch_samples + lost;
    if (profile->ignored_bytes[metric])
        g_ptr_array_add(lines, g_strdup_printf("--ignore-fn left out up to %s of %s memory",
                                               size_text(profile->ignored_bytes[metric]).text,
                                               metric_names[metric]));
    if (lost && metric_is_by_touch(profile, metric))
        g_ptr_array_add(lines, g_strdup_printf("%s of %s page-fault samples were lost (%.1f%%)",
                                               count_text(lost).text, count_text(samples).text,
                                               percent_of(lost, samples)));
    if (metric_is_estimate(profile, metric))
        g_ptr_array_add(lines,
                        g_strdup_printf("heap figures are estimates, from one sample per %s",
                                        size_text(profile->settings.heap_sample_bytes).text));
    for (unsigned i = 0; i < profile->notes->len; i++)
        g_ptr_array_add(lines, text_safe(profile->notes->pdata[i]));
    return lines;
}

const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

uint64_t process_total(const Profile *profile)
{
    uint64_t total = 0;
    for (unsigned i = 0; i < profile->processes->len; i++)
        total += ((const Process *)profile->processes->pdata[i])->count;
    return total;
}
