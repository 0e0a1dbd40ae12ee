#include "output/summary/summary.h"

#include "output/common/call_tree.h"
#include "output/common/figures.h"
#include "output/summary/places.h"
#include "output/summary/thread_summary.h"
#include "output/summary/timeline.h"

#include <string.h>

enum { PLACES_MAX = 6, NOTES_MAX = 4, SPARK_WIDTH_MAX = 20, SPARK_WIDTH_MIN = 8 };
enum { PLACE_COLUMN = 18 };
#define POOL_HINT_BYTES (32 * MIB)

typedef struct {
    FILE *out;
    Terminal terminal;
    const Profile *profile;
} Summary;

static const Snapshot *peak_of(const Summary *summary, Metric metric)
{
    return highest_snapshot(summary->profile, summary->profile->history, metric);
}

static void write_title(const Summary *summary)
{
    const Profile *profile = summary->profile;
    g_autofree char *name = text_safe(process_name(&(Process){.command = profile->command}));
    g_autofree char *brief = text_fit(name, 32);
    g_autofree char *ending = ending_text(profile->ending);
    fprintf(summary->out, "pagetrace: %s %s%s%s after %s", brief,
            profile->ending.kind == END_SIGNALED ? summary->terminal.red : "", ending,
            summary->terminal.reset, duration_text(profile->duration_us).text);
    if (process_total(profile) > 1)
        fprintf(summary->out, " (%s processes)", count_text(process_total(profile)).text);
    fputc('\n', summary->out);
}

static void write_headline(const Summary *summary, const Selection *selection)
{
    const Terminal *terminal = &summary->terminal;
    const Totals *totals = &selection->snapshot->totals;
    uint64_t bytes = totals->bytes[selection->metric], anon = totals->bytes[METRIC_ANON];
    g_autofree char *peak =
        g_strdup_printf("Peak %s  %s", metric_names[selection->metric], size_text(bytes).text);
    g_autoptr(GString) rest = g_string_new(NULL);
    g_string_printf(rest, " at %s", duration_text(totals->time_us).text);
    if (selection->metric == METRIC_RESIDENT && !summary->profile->unavailable[METRIC_ANON])
        g_string_append_printf(rest, "   anonymous %s, files %s", size_text(anon).text,
                               size_text(bytes - MIN(anon, bytes)).text);
    fprintf(summary->out, "%s%s%s%s", terminal->bold, peak, terminal->reset, rest->str);
    int room = (int)terminal->width - (int)(strlen(peak) + rest->len) - 3;
    if (room >= SPARK_WIDTH_MIN) {
        g_autofree char *spark =
            timeline_spark(selection->history, selection->metric, MIN(room, SPARK_WIDTH_MAX));
        fprintf(summary->out, "   %s%s%s", terminal->cyan, g_strchomp(spark), terminal->reset);
    }
    fputc('\n', summary->out);
}

static void write_places(const Summary *summary, const Selection *selection)
{
    g_autoptr(GArray) places =
        places_find(selection, PLACES_MAX, summary->terminal.width - PLACE_COLUMN);
    uint64_t total = selection->snapshot->totals.bytes[selection->metric];
    for (unsigned i = 0; i < places->len; i++) {
        const Place *place = &g_array_index(places, Place, i);
        fprintf(summary->out, "%11s %3.0f%%  %s\n", size_text(place->bytes).text,
                percent_of(place->bytes, total), place->text);
    }
    if (metric_is_by_touch(summary->profile, selection->metric))
        fputs("Pages are charged by first touch\n", summary->out);
}

/* Whether two anonymous shares hold most of a sizeable peak, as an allocator's pools do. */
static bool looks_pooled(const Selection *selection)
{
    uint64_t total = selection->snapshot->totals.bytes[selection->metric], first = 0, second = 0;
    for (unsigned i = 0; i < selection->tree->len; i++) {
        const Share *share = &g_array_index(selection->tree, Share, i);
        KindClass class = g_array_index(selection->profile->kinds, Kind, share->kind).class;
        if (class != KIND_ANONYMOUS && class != KIND_NAMED)
            continue;
        second = MAX(second, MIN(first, share->bytes));
        first = MAX(first, share->bytes);
    }
    return selection->metric == METRIC_RESIDENT && !selection->profile->settings.touch &&
           total >= POOL_HINT_BYTES && first + second > total / 2;
}

static void write_heap(const Summary *summary, const Snapshot *moment)
{
    const Snapshot *peak = peak_of(summary, METRIC_HEAP);
    if (!peak)
        return;
    const char *about = metric_is_estimate(summary->profile, METRIC_HEAP) ? "about " : "";
    const uint64_t *bytes = moment->totals.bytes;
    fprintf(summary->out, "Heap in use then: %s%s", about, size_text(bytes[METRIC_HEAP]).text);
    if (!summary->profile->unavailable[METRIC_ANON])
        fprintf(summary->out, " against %s anonymous", size_text(bytes[METRIC_ANON]).text);
    fprintf(summary->out, "; at its own peak %s%s\n", about,
            size_text(peak->totals.bytes[METRIC_HEAP]).text);
}

static void write_outside_resident(const Summary *summary)
{
    const GArray *snapshots = summary->profile->history->snapshots;
    uint64_t swap = 0, hugetlb = 0;
    for (unsigned i = 0; i < snapshots->len; i++) {
        swap = MAX(swap, g_array_index(snapshots, Snapshot, i).totals.swap_bytes);
        hugetlb = MAX(hugetlb, g_array_index(snapshots, Snapshot, i).totals.hugetlb_bytes);
    }
    if (swap)
        fprintf(summary->out, "Swapped out, and not counted as resident: up to %s\n",
                size_text(swap).text);
    if (hugetlb)
        fprintf(summary->out,
                "In hugetlb pages, which the kernel does not count as resident: up to %s\n",
                size_text(hugetlb).text);
}

static void write_address_space(const Summary *summary)
{
    const char *lead = "Address space, not RAM: ";
    static const Metric metrics[] = {METRIC_COMMITTED, METRIC_MAPPED};
    for (size_t i = 0; i < G_N_ELEMENTS(metrics); i++) {
        const Snapshot *peak = peak_of(summary, metrics[i]);
        if (!peak)
            continue;
        fprintf(summary->out, "%s%s %s", lead, metric_names[metrics[i]],
                size_text(peak->totals.bytes[metrics[i]]).text);
        lead = ", ";
    }
    if (*lead == ',')
        fputc('\n', summary->out);
}

static void write_unavailable(const Summary *summary)
{
    const Profile *profile = summary->profile;
    for (Metric metric = 0; metric < METRIC_COUNT; metric++) {
        if (!profile->unavailable[metric] ||
            strcmp(profile->unavailable[metric], HEAP_NOT_ASKED_FOR) == 0)
            continue;
        g_autofree char *reason = text_safe(profile->unavailable[metric]);
        fprintf(summary->out, "%s%s is unavailable:%s %s\n", summary->terminal.yellow,
                metric_names[metric], summary->terminal.reset, reason);
    }
}

static void write_notes(const Summary *summary, Metric metric)
{
    g_autoptr(GPtrArray) notes = caveats_create(summary->profile, metric);
    for (unsigned i = 0; i < MIN(notes->len, NOTES_MAX); i++) {
        g_autofree char *note = text_fit(notes->pdata[i], 3 * summary->terminal.width);
        fprintf(summary->out, "%sNote:%s %s\n", summary->terminal.yellow, summary->terminal.reset,
                note);
    }
    if (notes->len > NOTES_MAX)
        fprintf(summary->out, "The report has %u more note%s\n", notes->len - NOTES_MAX,
                plural(notes->len - NOTES_MAX));
}

static void write_hint(const Summary *summary, const char *path)
{
    g_autofree char *safe = text_safe(path);
    bool is_plain = !safe[strspn(safe, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "/._-+,:@%=")];
    g_autofree char *quoted = is_plain ? NULL : g_shell_quote(safe);
    fprintf(summary->out, "More: pagetrace report %s%s\n", *safe == '-' ? "./" : "",
            quoted ?: safe);
}

void summary_write(FILE *out, const Profile *profile, const char *profile_path)
{
    Summary summary = {out, terminal_of(out), profile};
    g_autoptr(Selection) selection = selection_create(profile, &QUERY_DEFAULTS, NULL);
    write_title(&summary);
    if (selection) {
        write_headline(&summary, selection);
        write_places(&summary, selection);
        write_heap(&summary, selection->snapshot);
    }
    write_outside_resident(&summary);
    write_address_space(&summary);
    thread_summary_write(out, &summary.terminal, profile);
    write_unavailable(&summary);
    write_notes(&summary, selection ? selection->metric : METRIC_MAPPED);
    if (selection && looks_pooled(selection))
        fputs("One or two places mapped most of this; for a pool, --touch shows who fills it\n",
              out);
    if (profile_path)
        write_hint(&summary, profile_path);
    fflush(out);
}
