/* Phases and scopes: what was acquired, released and held while each was open.
 *
 * One phase is open at a time, for the whole tree. Scopes nest, and belong to a thread. */
#pragma once

#include "profile/record/ledger.h"

#define SPAN_NAMES_MAX 1000
#define SCOPE_DEPTH_MAX 64

typedef struct {
    unsigned span; /* index in Spans.spans */
    uint64_t since_us;
    Flow before[METRIC_COUNT];
} OpenSpan;

/* One thread's part. All zero is a valid start. */
typedef struct {
    Flow flow[METRIC_COUNT];
    GArray *open;     /* OpenSpan, outermost first; NULL until the first push */
    uint64_t refused; /* pushes past a limit, whose pops are yet to come */
} Scopes;

typedef struct {
    Ledger *whole;
    GArray *spans; /* Span */
    GHashTable *by_name[2];
    GHashTable *threads; /* the Scopes that have one open */
    bool in_phase;
    OpenSpan phase;
    uint64_t refused, stray_pops, unclosed;
} Spans;

void spans_init(Spans *spans, Ledger *whole);
void spans_deinit(Spans *spans);

/* Names are copied. */
void spans_begin_phase(Spans *spans, const char *name);
void spans_push(Spans *spans, Scopes *scopes, const char *name);
void spans_pop(Spans *spans, Scopes *scopes);
/* With a `sign` of -1 before a thread's events and of 1 after, its scopes count their calls. */
void spans_charge(const Spans *spans, Scopes *scopes, int sign);
/* Closes what the thread left open, and frees its part. */
void spans_end_thread(Spans *spans, Scopes *scopes);

/* Adds the spans so far, open ones included, and notes on any misuse. */
void spans_export(Spans *spans, Profile *profile);
