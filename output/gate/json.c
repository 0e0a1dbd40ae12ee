#include "output/common/json_value.h"
#include "output/gate/gate.h"

static json_t *figures_json(const Figures *figures)
{
    if (!figures->runs)
        return json_null();
    return json_pack("{so so so sb}", "median", json_number(figures->median), "min",
                     json_number(figures->min), "max", json_number(figures->max), "estimate",
                     figures->is_estimate);
}

static json_t *change_json(const StackChange *change)
{
    json_t *stack = json_array();
    for (unsigned i = 0; i < change->frame_count; i++) {
        const Frame *frame = &change->frames[i];
        json_array_append_new(stack,
                              json_pack("{so so so so}", "function", json_text(frame->function),
                                        "file", json_text(frame->file), "line",
                                        frame->line ? json_number(frame->line) : json_null(),
                                        "module", json_text(frame->module)));
    }
    return json_pack("{sI so so so so}", "change", (json_int_t)stack_change_bytes(change), "base",
                     json_number(change->base_bytes), "new", json_number(change->new_bytes), "via",
                     json_text(change->via ? change->via->function : NULL), "stack", stack);
}

static json_t *changes_json(const Changes *changes)
{
    json_t *largest = json_array();
    for (unsigned i = 0; i < changes->largest->len; i++)
        json_array_append_new(largest,
                              change_json(&g_array_index(changes->largest, StackChange, i)));
    return json_pack("{so so so}", "count", json_number(changes->count), "bytes",
                     json_number(changes->bytes), "largest", largest);
}

static json_t *finding_json(const Verdict *verdict, const Finding *finding)
{
    json_t *object = json_pack("{sb sb}", "gated", finding->gated, "failed", finding->failed);
    if (verdict->base)
        json_object_set_new(object, "base", figures_json(&finding->base));
    json_object_set_new(object, "new", figures_json(&finding->new));
    if (finding->base.runs && finding->new.runs)
        json_object_set_new(object, "change",
                            json_integer((int64_t)(finding->new.median - finding->base.median)));
    json_object_set_new(object, "spread", json_number(finding_spread(finding)));
    if (finding->gated)
        json_object_set_new(object, verdict->base ? "allowed" : "limit",
                            json_number(finding->limit_bytes));
    if (finding->gated && verdict->base)
        json_object_set_new(object, "detectable", json_number(finding->detectable_bytes));
    if (finding->changes)
        json_object_set_new(object, verdict->base ? "grew" : "held",
                            changes_json(&finding->changes->grew));
    if (finding->changes && verdict->base)
        json_object_set_new(object, "shrank", changes_json(&finding->changes->shrank));
    return object;
}

static json_t *side_json(const RunSet *set)
{
    if (!set)
        return json_null();
    return json_pack("{so so so}", "name", json_text(set->name), "label", json_text(set->label),
                     "runs", json_number(set->runs->len));
}

static void write_root(FILE *out, json_t *root)
{
    json_write(out, root, JSON_INDENT(2));
    json_decref(root);
}

void gate_write_json(FILE *out, const Verdict *verdict)
{
    json_t *metrics = json_object(), *notes = json_array();
    for (unsigned i = 0; i < QUANTITY_COUNT; i++) {
        const Finding *finding = &verdict->findings[quantity_order[i]];
        if (finding->base.runs || finding->new.runs)
            json_object_set_new(metrics, quantity_name(quantity_order[i]),
                                finding_json(verdict, finding));
    }
    for (unsigned i = 0; i < verdict->notes->len; i++)
        json_array_append_new(notes, json_text(verdict->notes->pdata[i]));
    const Reading *reading = &verdict->reading;
    write_root(out,
               json_pack("{ss so so ss so ss so so}", "verdict", verdict->failed ? "fail" : "pass",
                         "base", side_json(verdict->base), "new", side_json(verdict->new), "scope",
                         reading->largest || reading->process ? "largest" : "tree", "process",
                         json_text(reading->process), "at", reading->at_exit ? "exit" : "peak",
                         "metrics", metrics, "notes", notes));
}

void gate_write_json_undecided(FILE *out, const char *reason)
{
    write_root(out,
               json_pack("{ss so}", "verdict", "could not judge", "reason", json_text(reason)));
}
