/* The reader of the agent's ring. Checks are made right, so that the input gets past them. */
#include "tracer/agent/records.h"
#include "tests/fuzz/target.h"
#include "tracer/agent/agent.h"
#include "tracer/model/lifecycle.h"

#include <unistd.h>

/* A model lasts as long as its process, so all inputs share one. */
static Model *shared_model(void)
{
    static const TraceOptions options = {
        .settings.depth = 30, .max_snapshots = 100, .detailed_freq = 10, .heap = true};
    static Model model;
    if (model.main)
        return &model;
    model_init(&model, &options, profile_create(), g_hash_table_new(NULL, NULL));
    model.main = tracee_create(&model, getpid(), NULL);
    agent_start(&model);
    AddressSpace *space = tracee_add_space(&model, model.main, getpid(), NULL);
    model_notify(&model, load, space);
    space->maps_unreadable = true;
    g_queue_push_tail_link(&model.agents->placed, &space->agent->link);
    return &model;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Model *model = shared_model();
    GArray *words = model->main->space->agent->pending;
    g_array_append_vals(words, data, size / sizeof(uint64_t));
    for (unsigned at = 0; at + 2 <= words->len;) {
        Record *record = (Record *)&g_array_index(words, uint64_t, at);
        record->words %= 32;
        if (record->words < 2 || record->words > words->len - at)
            break;
        record->check = record_check(record);
        at += record->words;
    }
    records_apply(model->agents, SIZE_MAX);
    g_assert(words->len == 0);
    return 0;
}
