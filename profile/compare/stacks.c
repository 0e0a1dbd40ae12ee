/* Stacks with the same names are one entry. Inlining and tail calls take frames out, so what is
 * `f < main` and `g < main` in one build can be plain `main` in the other:
 *
 *     f < main   10 -> 0       Entries that one build alone has, and that a shorter entry makes up
 *     g < main   20 -> 0       for, are folded into it: main, 31 -> 31.
 *     main        1 -> 31
 */
#include "profile/compare/stacks.h"

#include "base/hash.h"
#include "profile/compare/names.h"

#include <stdlib.h>
#include <string.h>

enum {
    BASE,
    NEW,
    /* Only this many of the largest changes each way take others in, which keeps time linear. */
    HOSTS_MAX = 256,
    /* The outer end of a deep stack depends on how many frames came before it. */
    MATCHED_DEPTH = 12,
};

typedef struct Entry Entry;
struct Entry {
    uint64_t bytes[2];
    uint64_t hash;
    uint32_t stack; /* the first one on the shown side */
    int shown_side;
    unsigned count;
    /* On the shown side, a bit for each of the innermost frames whose line is not always the same.
     */
    uint64_t several_lines;
    const Frame *via;
    Entry *next_guest;
    uint32_t names[]; /* CodeName.id, innermost first, without repeats in a row */
};

typedef struct {
    const Selection *sides[2];
    CodeName *names[2];
    GArray *leaves;     /* uint32_t: CodeName.leaf by CodeName.id */
    GPtrArray *entries; /* owns them */
    GHashTable *by_names;
} Diff;

static int64_t entry_change(const Entry *entry)
{
    return (int64_t)(entry->bytes[NEW] - entry->bytes[BASE]);
}

static unsigned entry_hash(const void *entry)
{
    return ((const Entry *)entry)->hash >> 32;
}

static int entry_equal(const void *left, const void *right)
{
    const Entry *a = left, *b = right;
    return a->count == b->count && memcmp(a->names, b->names, a->count * sizeof *a->names) == 0;
}

/* Largest change first. The hash settles ties the same way on every run. */
static int entry_order(const void *left, const void *right)
{
    const Entry *a = *(Entry *const *)left, *b = *(Entry *const *)right;
    int64_t size_a = llabs(entry_change(a)), size_b = llabs(entry_change(b));
    if (size_a != size_b)
        return size_a > size_b ? -1 : 1;
    return COMPARE(a->hash, b->hash);
}

/* The frames that identify a stack. How a standard library gets its memory changes with the
 * compiler and its flags, so those frames count only where there are no others. Returns the last
 * one before the first frame that is kept, or NULL. */
static const Frame *reduce(const Diff *diff, int side, uint32_t stack, ShownStack *shown)
{
    const CodeName *names = diff->names[side];
    trimmer_apply(diff->sides[side]->trimmer, stack, shown);
    unsigned site = 0, count = 0;
    while (site < shown->count && names[shown->frames[site]].is_library)
        site++;
    bool keeps_library = site == shown->count;
    const Frame *via = site > 0 && !keeps_library
                           ? profile_frame(diff->sides[side]->profile, shown->frames[site - 1])
                           : NULL;
    for (unsigned i = 0; i < shown->count; i++) {
        CodeName name = names[shown->frames[i]];
        bool repeats = count > 0 && name.id == names[shown->frames[count - 1]].id;
        if (!repeats && (keeps_library || !name.is_library))
            shown->frames[count++] = shown->frames[i];
    }
    shown->count = count;
    return via;
}

static Entry *find_entry(Diff *diff, const CodeName *names, const ShownStack *shown, Entry *probe)
{
    *probe = (Entry){0};
    for (unsigned i = 0; i < shown->count; i++) {
        uint32_t id = probe->names[probe->count++] = names[shown->frames[i]].id;
        probe->hash = hash_mix(probe->hash, id);
    }
    Entry *entry = g_hash_table_lookup(diff->by_names, probe);
    if (!entry) {
        entry = g_memdup2(probe, sizeof *probe + probe->count * sizeof *probe->names);
        g_ptr_array_add(diff->entries, entry);
        g_hash_table_add(diff->by_names, entry);
    }
    return entry;
}

static bool is_overhead(const Frame *frame)
{
    return g_strcmp0(frame->function, FRAME_MASSIF_EXTRA) == 0 ||
           g_strcmp0(frame->function, FRAME_MASSIF_STACKS) == 0;
}

/* `other` has the same names as `stack`. */
static uint64_t lines_that_differ(const Diff *diff, int side, uint32_t stack,
                                  const ShownStack *other)
{
    const Profile *profile = diff->sides[side]->profile;
    ShownStack shown;
    reduce(diff, side, stack, &shown);
    uint64_t bits = 0;
    for (unsigned i = 0; i < MIN(MIN(shown.count, other->count), 64); i++) {
        if (profile_frame(profile, shown.frames[i])->line !=
            profile_frame(profile, other->frames[i])->line)
            bits |= UINT64_C(1) << i;
    }
    return bits;
}

static void add_tree(Diff *diff, int side, bool without_overhead)
{
    const Selection *selection = diff->sides[side];
    ShownStack shown;
    g_autofree Entry *probe = g_malloc(sizeof *probe + sizeof shown.frames);
    for (unsigned i = 0; i < selection->tree->len; i++) {
        Share share = g_array_index(selection->tree, Share, i);
        const Frame *via = reduce(diff, side, share.stack, &shown);
        const Frame *inner =
            shown.count ? profile_frame(selection->profile, shown.frames[0]) : NULL;
        if (!share.bytes || (without_overhead && inner && is_overhead(inner)))
            continue;
        Entry *entry = find_entry(diff, diff->names[side], &shown, probe);
        if (!entry->bytes[side]) {
            entry->stack = share.stack;
            entry->several_lines = 0;
            entry->via = via;
        } else if (entry->stack != share.stack) {
            entry->several_lines |= lines_that_differ(diff, side, entry->stack, &shown);
            if (!via || (entry->via && entry->via->function != via->function))
                entry->via = NULL;
        }
        entry->bytes[side] += share.bytes;
        entry->shown_side = side;
    }
    for (uint32_t i = 0; i < selection->profile->frames->len; i++) {
        CodeName name = diff->names[side][i];
        g_array_set_size(diff->leaves, MAX(diff->leaves->len, name.id + 1));
        g_array_index(diff->leaves, uint32_t, name.id) = name.leaf;
    }
}

static uint32_t leaf_of(const Diff *diff, uint32_t id)
{
    return g_array_index(diff->leaves, uint32_t, id);
}

/* A bit for each of the first `depth` names: a quick way to rule most pairs out. */
static uint64_t name_bits(const Diff *diff, const Entry *entry, unsigned depth)
{
    uint64_t bits = 0;
    for (unsigned i = 0; i < MIN(entry->count, depth); i++)
        bits |= UINT64_C(1) << leaf_of(diff, entry->names[i]) % 64;
    return bits;
}

/* How many of the host's frames the guest has in the same order; 0 if it lacks one that counts. */
static unsigned frames_in_common(const Diff *diff, const Entry *host, const Entry *guest)
{
    unsigned found = 0;
    for (unsigned i = 0; i < guest->count && found < host->count; i++) {
        uint32_t a = host->names[found], b = guest->names[i];
        found += a == b || leaf_of(diff, a) == b || leaf_of(diff, b) == a;
    }
    return found >= MIN(host->count, MATCHED_DEPTH) ? found : 0;
}

static void absorb(Entry *host, Entry *guest)
{
    for (int side = BASE; side <= NEW; side++) {
        host->bytes[side] += guest->bytes[side];
        guest->bytes[side] = 0;
    }
}

/* Folds the guests in if they explain most of the host's change. If one of them is all that the
 * rest leave unexplained, that one is a real change, and keeps its name. */
static void settle_host(Entry *host, Entry *guests)
{
    int64_t net = entry_change(host);
    unsigned count = 0;
    for (Entry *guest = guests; guest; guest = guest->next_guest, count++)
        net += entry_change(guest);
    Entry *real = NULL;
    int64_t miss = llabs(net) / 20;
    for (Entry *guest = guests; guest && count > 1; guest = guest->next_guest) {
        if (llabs(net - entry_change(guest)) < miss) {
            real = guest;
            miss = llabs(net - entry_change(guest));
        }
    }
    if (!guests || (real ? miss : llabs(net)) > llabs(entry_change(host)) / 2)
        return;
    /* A lone guest's longer stack says more, unless the host had memory of its own. */
    if (count == 1 && !(host->bytes[BASE] && host->bytes[NEW]) && guests->count > host->count) {
        absorb(guests, host);
        return;
    }
    for (Entry *guest = guests; guest; guest = guest->next_guest) {
        if (guest != real)
            absorb(host, guest);
    }
}

/* The entries that changed in this direction (1 or -1), largest first. */
static GPtrArray *sorted_changes(const Diff *diff, int direction)
{
    GPtrArray *changed = g_ptr_array_new();
    for (unsigned i = 0; i < diff->entries->len; i++) {
        if (entry_change(diff->entries->pdata[i]) * direction > 0)
            g_ptr_array_add(changed, diff->entries->pdata[i]);
    }
    g_ptr_array_sort(changed, entry_order);
    return changed;
}

/* Guests are the entries that only `guest_side` has. */
static void fold_guests(Diff *diff, int guest_side)
{
    g_autoptr(GPtrArray) hosts = sorted_changes(diff, guest_side == BASE ? 1 : -1);
    unsigned host_count = MIN(hosts->len, HOSTS_MAX);
    uint64_t host_bits[HOSTS_MAX];
    Entry *guests[HOSTS_MAX] = {0};
    for (unsigned i = 0; i < host_count; i++)
        host_bits[i] = name_bits(diff, hosts->pdata[i], MATCHED_DEPTH);
    for (unsigned e = 0; e < diff->entries->len; e++) {
        Entry *guest = diff->entries->pdata[e];
        if (!guest->bytes[guest_side] || guest->bytes[!guest_side])
            continue;
        uint64_t bits = name_bits(diff, guest, guest->count);
        unsigned best = 0, most = 0;
        for (unsigned i = 0; i < host_count; i++) {
            unsigned common =
                host_bits[i] & ~bits ? 0 : frames_in_common(diff, hosts->pdata[i], guest);
            if (common > most) {
                most = common;
                best = i;
            }
        }
        if (most) {
            guest->next_guest = guests[best];
            guests[best] = guest;
        }
    }
    for (unsigned i = 0; i < host_count; i++)
        settle_host(hosts->pdata[i], guests[i]);
}

static StackChange describe(const Diff *diff, const Entry *entry)
{
    int side = entry->shown_side;
    ShownStack shown;
    reduce(diff, side, entry->stack, &shown);
    StackChange change = {.base_bytes = entry->bytes[BASE],
                          .new_bytes = entry->bytes[NEW],
                          .via = entry->via,
                          .frames = g_new(Frame, shown.count + 1)};
    for (unsigned i = 0; i < shown.count; i++) {
        Frame frame = *profile_frame(diff->sides[side]->profile, shown.frames[i]);
        if (diff->names[side][shown.frames[i]].by_module)
            frame = (Frame){.module = frame.module};
        if (i >= 64 || entry->several_lines >> i & 1)
            frame.line = 0;
        change.frames[change.frame_count++] = frame;
    }
    if (!change.frame_count)
        change.frames[change.frame_count++] = (Frame){.function = FRAME_NO_STACK};
    return change;
}

static void stack_change_deinit(StackChange *change)
{
    g_free(change->frames);
}

static Changes list_changes(const Diff *diff, int direction)
{
    g_autoptr(GPtrArray) changed = sorted_changes(diff, direction);
    Changes changes = {g_array_new(false, false, sizeof(StackChange)), changed->len, 0};
    g_array_set_clear_func(changes.largest, (GDestroyNotify)stack_change_deinit);
    for (unsigned i = 0; i < changed->len; i++) {
        changes.bytes += llabs(entry_change(changed->pdata[i]));
        if (i < CHANGES_KEPT) {
            StackChange change = describe(diff, changed->pdata[i]);
            g_array_append_val(changes.largest, change);
        }
    }
    return changes;
}

StackChanges *compare_stacks(const Selection *base, const Selection *new, StackMatching matching)
{
    g_autoptr(GArray) leaves = g_array_new(false, true, sizeof(uint32_t));
    g_autoptr(GPtrArray) entries = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) by_names = g_hash_table_new(entry_hash, entry_equal);
    Diff diff = {.sides = {base, new}, .leaves = leaves, .entries = entries, .by_names = by_names};
    compare_name_frames((const Profile *[]){base ? base->profile : NULL, new->profile}, diff.names);
    if (base)
        add_tree(&diff, BASE, matching.without_overhead);
    add_tree(&diff, NEW, matching.without_overhead);
    if (base && !matching.same_build) {
        fold_guests(&diff, BASE);
        fold_guests(&diff, NEW);
    }
    StackChanges changes = {list_changes(&diff, 1), list_changes(&diff, -1)};
    g_free(diff.names[BASE]);
    g_free(diff.names[NEW]);
    return g_memdup2(&changes, sizeof changes);
}

void stack_changes_destroy(StackChanges *changes)
{
    g_array_unref(changes->grew.largest);
    g_array_unref(changes->shrank.largest);
    g_free(changes);
}
