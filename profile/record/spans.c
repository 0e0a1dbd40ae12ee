#include "profile/record/spans.h"

#include <inttypes.h>
#include <string.h>

void spans_init(Spans *spans, Ledger *whole)
{
    *spans = (Spans){.whole = whole};
    spans->spans = g_array_new(false, true, sizeof(Span));
    for (size_t i = 0; i < G_N_ELEMENTS(spans->by_name); i++)
        spans->by_name[i] = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    spans->threads = g_hash_table_new(NULL, NULL);
}

void spans_deinit(Spans *spans)
{
    g_array_unref(spans->spans);
    for (size_t i = 0; i < G_N_ELEMENTS(spans->by_name); i++)
        g_hash_table_unref(spans->by_name[i]);
    g_hash_table_unref(spans->threads);
}

static void read_whole_flow(const Spans *spans, Flow flow[METRIC_COUNT])
{
    for (Metric metric = 0; metric < METRIC_COUNT; metric++) {
        const PeakTracker *tracker = spans->whole->trackers[metric];
        flow[metric] = tracker ? tracker->flow : (Flow){0};
    }
}

/* Credits an open span with all that happened since it was last brought up to date. */
static void update(Spans *spans, OpenSpan *open, const Flow now[METRIC_COUNT])
{
    Span *span = &g_array_index(spans->spans, Span, open->span);
    for (Metric metric = 0; metric < METRIC_COUNT; metric++) {
        const Flow *before = &open->before[metric];
        flow_add(&span->flow[metric], (Flow){now[metric].acquisitions - before->acquisitions,
                                             now[metric].acquired_bytes - before->acquired_bytes,
                                             now[metric].releases - before->releases,
                                             now[metric].released_bytes - before->released_bytes});
        span->peak[metric] = MAX(span->peak[metric], spans->whole->recent[metric]);
    }
    span->duration_us += spans->whole->accounting->time_us - open->since_us;
    open->since_us = spans->whole->accounting->time_us;
    memcpy(open->before, now, sizeof open->before);
}

/* A scope inside one of the same name is already counted by the outer one. */
static bool is_reentered(const GArray *open, unsigned index)
{
    for (unsigned i = 0; i < index; i++) {
        if (g_array_index(open, OpenSpan, i).span == g_array_index(open, OpenSpan, index).span)
            return true;
    }
    return false;
}

/* Comes before any span opens or closes, so that no event in between has to visit them. */
static void update_all(Spans *spans)
{
    ledger_settle(spans->whole);
    Flow flow[METRIC_COUNT];
    read_whole_flow(spans, flow);
    if (spans->in_phase)
        update(spans, &spans->phase, flow);
    GHashTableIter threads;
    Scopes *scopes;
    g_hash_table_iter_init(&threads, spans->threads);
    while (g_hash_table_iter_next(&threads, (void **)&scopes, NULL)) {
        for (unsigned i = 0; i < scopes->open->len; i++) {
            if (!is_reentered(scopes->open, i))
                update(spans, &g_array_index(scopes->open, OpenSpan, i), scopes->flow);
        }
    }
    memcpy(spans->whole->recent, spans->whole->totals.bytes, sizeof spans->whole->recent);
}

static bool open_span(Spans *spans, const char *name, bool is_scope, OpenSpan *open)
{
    uint64_t now_us = spans->whole->accounting->time_us;
    void *index;
    if (!g_hash_table_lookup_extended(spans->by_name[is_scope], name, NULL, &index)) {
        if (spans->spans->len == SPAN_NAMES_MAX) {
            spans->refused++;
            return false;
        }
        char *copy = g_strdup(name);
        index = GUINT_TO_POINTER(spans->spans->len);
        g_hash_table_insert(spans->by_name[is_scope], copy, index);
        Span span = {.name = copy, .is_scope = is_scope, .start_us = now_us};
        g_array_append_val(spans->spans, span);
    }
    *open = (OpenSpan){.span = GPOINTER_TO_UINT(index), .since_us = now_us};
    g_array_index(spans->spans, Span, open->span).entries++;
    return true;
}

void spans_begin_phase(Spans *spans, const char *name)
{
    update_all(spans);
    spans->in_phase = open_span(spans, name, false, &spans->phase);
    read_whole_flow(spans, spans->phase.before);
}

void spans_push(Spans *spans, Scopes *scopes, const char *name)
{
    if (!scopes->open)
        scopes->open = g_array_new(false, false, sizeof(OpenSpan));
    OpenSpan open;
    if (scopes->refused || scopes->open->len == SCOPE_DEPTH_MAX) {
        spans->refused++;
        scopes->refused++;
        return;
    }
    update_all(spans);
    if (!open_span(spans, name, true, &open)) {
        scopes->refused++;
        return;
    }
    memcpy(open.before, scopes->flow, sizeof open.before);
    g_array_append_val(scopes->open, open);
    g_hash_table_add(spans->threads, scopes);
}

void spans_pop(Spans *spans, Scopes *scopes)
{
    if (scopes->refused) {
        scopes->refused--;
    } else if (!scopes->open || scopes->open->len == 0) {
        spans->stray_pops++;
    } else {
        update_all(spans);
        g_array_set_size(scopes->open, scopes->open->len - 1);
        if (scopes->open->len == 0)
            g_hash_table_remove(spans->threads, scopes);
    }
}

void spans_charge(const Spans *spans, Scopes *scopes, int sign)
{
    for (Metric metric = 0; scopes->open && metric < METRIC_COUNT; metric++) {
        const PeakTracker *tracker = spans->whole->trackers[metric];
        Flow all = tracker ? tracker->flow : (Flow){0};
        flow_add(&scopes->flow[metric], (Flow){sign * all.acquisitions, sign * all.acquired_bytes,
                                               sign * all.releases, sign * all.released_bytes});
    }
}

void spans_end_thread(Spans *spans, Scopes *scopes)
{
    if (scopes->open && scopes->open->len) {
        update_all(spans);
        spans->unclosed += scopes->open->len;
        g_hash_table_remove(spans->threads, scopes);
    }
    g_clear_pointer(&scopes->open, g_array_unref);
    scopes->refused = 0;
}

void spans_export(Spans *spans, Profile *profile)
{
    update_all(spans);
    for (unsigned i = 0; i < spans->spans->len; i++) {
        Span span = g_array_index(spans->spans, Span, i);
        span.name = profile_intern(profile, span.name);
        for_each_measured (metric) {
            uint64_t peak = spans->whole->peaks[metric].totals.bytes[metric];
            span.peak[metric] = MIN(span.peak[metric], peak);
        }
        g_array_append_val(profile->spans, span);
    }
    if (spans->stray_pops || spans->unclosed)
        profile_add_note(profile,
                         "Unbalanced scopes: %" PRIu64 " popped without a push, %" PRIu64
                         " never popped.",
                         spans->stray_pops, spans->unclosed);
    if (spans->refused)
        profile_add_note(profile,
                         "%" PRIu64 " phases or scopes were not recorded: the limits are %d names "
                         "and %d nested scopes.",
                         spans->refused, SPAN_NAMES_MAX, SCOPE_DEPTH_MAX);
}
