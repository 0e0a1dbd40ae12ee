#include "profile/compare/compare.h"

#include "base/error.h"
#include "profile/compare/setup.h"

enum { NOTES_MAX = 20 };

const Quantity quantity_order[QUANTITY_COUNT] = {METRIC_ANON,   METRIC_COMMITTED, METRIC_RESIDENT,
                                                 METRIC_MAPPED, METRIC_HEAP,      QUANTITY_STACK};

void verdict_note(Verdict *verdict, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *note = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (verdict->notes->len < NOTES_MAX &&
        !g_ptr_array_find_with_equal_func(verdict->notes, note, g_str_equal, NULL))
        g_ptr_array_add(verdict->notes, g_steal_pointer(&note));
}

static const Profile *first_profile(const RunSet *set)
{
    return run_set_at(set, 0)->profile;
}

/* Scheduling moves the total of programs that run side by side. Only the base decides: a change
 * that starts more programs is to be charged for them. A mark is a moment of the whole tree. */
static bool wants_largest(const Verdict *verdict)
{
    const RunSet *base = verdict->base;
    if (verdict->rules->scope != SCOPE_DEFAULT)
        return verdict->rules->scope == SCOPE_LARGEST;
    if (!base || base->label || verdict->new->label || verdict->rules->at_exit)
        return false;
    for (unsigned i = 0; i < base->runs->len; i++) {
        if (run_set_at(base, i)->profile->concurrent)
            return true;
    }
    return false;
}

static bool choose_massif_quantity(const Verdict *verdict, unsigned *gated, GError **error)
{
    bool base_is_massif = first_profile(verdict->base)->from_massif;
    const Run *massif = run_set_at(base_is_massif ? verdict->base : verdict->new, 0);
    const Run *other = run_set_at(base_is_massif ? verdict->new : verdict->base, 0);
    Metric metric = massif->profile->unavailable[METRIC_HEAP] ? METRIC_MAPPED : METRIC_HEAP;
    *gated = 1U << metric;
    if (!other->profile->unavailable[metric])
        return true;
    return fail(error,
                "%s and %s measure different things: the first holds only %s, which the "
                "second lacks; %s",
                massif->path, other->path, metric_names[metric],
                other->profile->from_massif ? "record both with the same --pages-as-heap"
                                            : "record it with --heap");
}

static bool choose_quantities(Verdict *verdict, unsigned *gated, GError **error)
{
    *gated = verdict->rules->gated;
    if (!verdict->base)
        return true;
    g_autofree char *machines = setup_machine_difference(verdict->base, verdict->new);
    if (machines)
        verdict_note(verdict, "The machines differ (%s)%s.", machines,
                     *gated ? "" : ", so committed is not gated");
    if (*gated)
        return true;
    if (first_profile(verdict->base)->from_massif || first_profile(verdict->new)->from_massif)
        return choose_massif_quantity(verdict, gated, error);
    *gated = 1U << METRIC_ANON | (machines ? 0 : 1U << METRIC_COMMITTED);
    return true;
}

static uint64_t allowed_growth(const Rules *rules, uint64_t base_bytes)
{
    double share = MIN((double)base_bytes * rules->growth_percent / 100, 0x1p62);
    return MAX((uint64_t)share, rules->growth_bytes);
}

/* Noise moves the median or the minimum; growth moves both. */
static void judge_growth(Verdict *verdict, Quantity quantity)
{
    Finding *finding = &verdict->findings[quantity];
    const Figures *base = &finding->base, *new = &finding->new;
    finding->limit_bytes = allowed_growth(verdict->rules, base->median);
    finding->detectable_bytes = finding->limit_bytes + finding_spread(finding);
    bool median_grew = new->median > base->median + finding->limit_bytes;
    bool min_grew = new->min > base->min + allowed_growth(verdict->rules, base->min);
    finding->failed = median_grew && min_grew;
    if (median_grew && !min_grew)
        verdict_note(verdict,
                     "The median of %s grew beyond the limit but its minimum did not, which is "
                     "taken for noise. More runs would tell.",
                     quantity_name(quantity));
}

static bool judge(Verdict *verdict, Quantity quantity, bool gated, GError **error)
{
    Finding *finding = &verdict->findings[quantity];
    GError **needed = gated ? error : NULL;
    finding->gated = gated;
    if (verdict->base &&
        !run_set_measure(verdict->base, &verdict->reading, quantity, &finding->base, needed) &&
        gated)
        return false;
    if (!run_set_measure(verdict->new, &verdict->reading, quantity, &finding->new, needed) ||
        !gated)
        return !gated;
    if (verdict->base) {
        judge_growth(verdict, quantity);
    } else {
        finding->limit_bytes = verdict->rules->max_bytes[quantity];
        finding->failed = finding->new.max > finding->limit_bytes;
    }
    verdict->failed |= finding->failed;
    return true;
}

static void note_run(Verdict *verdict, const Run *run)
{
    const Profile *profile = run->profile;
    for (unsigned i = 0; i < profile->notes->len; i++)
        verdict_note(verdict, "%s: %s", run->path, (const char *)profile->notes->pdata[i]);
    if (profile->settings.ignore_fns && *profile->settings.ignore_fns) {
        g_autofree char *names = g_strjoinv(", ", profile->settings.ignore_fns);
        verdict_note(verdict, "The figures leave out what these allocate: %s.", names);
    }
    if (profile->settings.touch)
        verdict_note(verdict, "Resident and anon pages are charged to their first touch.");
    if (profile->settings.heap_sample_bytes)
        verdict_note(verdict, "Heap figures marked ≈ are estimates from sampled allocations.");
    if (profile->from_massif)
        verdict_note(verdict, "A Massif file does not say whether its run ended well.");
}

static void note_sides(Verdict *verdict)
{
    if (verdict->base)
        note_run(verdict, run_set_at(verdict->base, 0));
    note_run(verdict, run_set_at(verdict->new, 0));
    if (verdict->reading.without_overhead)
        verdict_note(verdict, "Heap is compared without Massif's allocator overhead and stacks, "
                              "which only one side counts.");
    if (verdict->base && verdict->findings[METRIC_MAPPED].gated &&
        first_profile(verdict->base)->from_massif != first_profile(verdict->new)->from_massif)
        verdict_note(verdict, "Under Valgrind a program maps a little differently; record the base "
                              "with pagetrace for an exact comparison.");
}

static void explain(Verdict *verdict, Metric metric)
{
    Finding *finding = &verdict->findings[metric];
    const Reading *reading = &verdict->reading;
    g_autoptr(Selection) base =
        verdict->base ? run_select(verdict->base, finding->base.median_run, reading, metric, NULL)
                      : NULL;
    const Run *run = base ? finding->new.median_run : finding->new.max_run;
    g_autoptr(Selection) new = run_select(verdict->new, run, reading, metric, NULL);
    StackMatching matching = {.same_build = base && run_sets_are_one(verdict->base, verdict->new),
                              .without_overhead = reading->without_overhead};
    finding->changes = compare_stacks(base, new, matching);
}

Verdict *verdict_create(const RunSet *base, const RunSet *new, const Rules *rules, GError **error)
{
    g_autoptr(Verdict) verdict = g_new0(Verdict, 1);
    *verdict = (Verdict){
        .base = base, .new = new, .rules = rules, .notes = g_ptr_array_new_with_free_func(g_free)};
    verdict->reading = (Reading){
        .at_exit = rules->at_exit, .largest = wants_largest(verdict), .process = rules->process};
    setup_align(base, new, &verdict->reading);
    unsigned gated = 0;
    if (!choose_quantities(verdict, &gated, error) || !setup_check(base, new, gated, error))
        return NULL;
    for (unsigned i = 0; i < QUANTITY_COUNT; i++) {
        if (!judge(verdict, quantity_order[i], gated & 1U << quantity_order[i], error))
            return NULL;
    }
    bool needs_example = base && !verdict->failed;
    for (unsigned i = 0; i < QUANTITY_COUNT; i++) {
        const Finding *finding = &verdict->findings[quantity_order[i]];
        if (quantity_order[i] != QUANTITY_STACK &&
            (finding->failed || (finding->gated && needs_example))) {
            explain(verdict, quantity_order[i]);
            needs_example = false;
        }
    }
    note_sides(verdict);
    return g_steal_pointer(&verdict);
}

void verdict_destroy(Verdict *verdict)
{
    for (Quantity quantity = 0; quantity < QUANTITY_COUNT; quantity++)
        g_clear_pointer(&verdict->findings[quantity].changes, stack_changes_destroy);
    g_strfreev(verdict->reading.alloc_fns);
    g_ptr_array_unref(verdict->notes);
    g_free(verdict);
}
