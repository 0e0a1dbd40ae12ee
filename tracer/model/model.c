#include "tracer/model/model.h"

#include <unistd.h>

enum { FREE_BUDGET_US = 1500 };

void model_init(Model *model, const TraceOptions *options, Profile *facts, GHashTable *tasks)
{
    Accounting accounting = {.max_snapshots = options->max_snapshots,
                             .detailed_freq = options->detailed_freq,
                             .peak_inaccuracy_percent = options->peak_inaccuracy_percent,
                             .heap = options->heap};
    *model = (Model){.options = options,
                     .page_bytes = getpagesize(),
                     .recorder = recorder_create(facts, accounting),
                     .tasks = tasks,
                     .stop_budget = {.per_mille = 8},
                     .timer_budget = {.per_mille = 20},
                     .budget = &model->stop_budget};
    procfs_init(&model->procfs);
    library_init(&model->library, options->settings.touch);
}

void model_add_feature(Model *model, const Feature *feature)
{
    model->features[g_strv_length((char **)model->features)] = feature;
}

void model_lose_metric(Model *model, Metric metric, char *reason)
{
    Profile *facts = model->recorder->facts;
    if (!facts->unavailable[metric])
        facts->unavailable[metric] = profile_intern(facts, reason);
    g_free(reason);
}

bool model_can_afford(const Model *model)
{
    const Budget *budget = model->budget;
    return budget->spent_us < FREE_BUDGET_US + model_now_us(model) * budget->per_mille / 1000;
}

void model_spend(Model *model, int64_t since_us)
{
    model->budget->spent_us += g_get_monotonic_time() - since_us;
}
