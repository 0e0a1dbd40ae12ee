#include "output/html/packer.h"

#include "base/pair_table.h"
#include "output/common/json_value.h"
#include "output/common/text.h"

/* Stacks, frames and texts are numbered in order of first use, so those not shown cost nothing. */
struct Packer {
    const Profile *profile;
    Trimmer *trimmer;
    json_t *trees, *texts;
    GString *stacks, *frames;
    uint32_t stack_count, frame_count;
    uint32_t *stack_numbers, *frame_numbers; /* by the profile's index: ours plus one, or 0 */
    GHashTable *tree_numbers, *text_numbers;
    PairTable calls; /* (caller, frame): the trimmed stacks as a tree */
};

static json_t *packed_json(const GString *packed)
{
    g_autofree char *base64 = g_base64_encode((const unsigned char *)packed->str, packed->len);
    return json_string_nocheck(base64);
}

/* Takes `text` over. */
static unsigned text_number(Packer *packer, char *text)
{
    void *number = NULL;
    if (g_hash_table_lookup_extended(packer->text_numbers, text, NULL, &number)) {
        g_free(text);
        return GPOINTER_TO_UINT(number);
    }
    unsigned next = json_array_size(packer->texts);
    json_array_append_new(packer->texts, json_string(text));
    g_hash_table_insert(packer->text_numbers, text, GUINT_TO_POINTER(next));
    return next;
}

static uint32_t frame_number(Packer *packer, uint32_t index)
{
    if (packer->frame_numbers[index])
        return packer->frame_numbers[index] - 1;
    const Frame *frame = shown_frame(packer->profile, index);
    varint_append(packer->frames, text_number(packer, frame_name(frame)));
    varint_append(packer->frames, text_number(packer, frame_short_name(frame)));
    varint_append(packer->frames, text_number(packer, text_safe(frame->file ?: "")));
    varint_append(packer->frames, text_number(packer, text_safe(frame->module ?: "")));
    varint_append(packer->frames, frame->line);
    varint_append(packer->frames, frame->inlined);
    packer->frame_numbers[index] = ++packer->frame_count;
    return packer->frame_count - 1;
}

static uint32_t stack_number(Packer *packer, uint32_t stack)
{
    if (packer->stack_numbers[stack])
        return packer->stack_numbers[stack] - 1;
    ShownStack shown;
    trimmer_show(packer->trimmer, stack, &shown);
    uint32_t call = 0;
    /* In a top-down graph, it would otherwise pass for a root. */
    if (shown.is_too_deep)
        call = pair_table_intern(
            &packer->calls, 0,
            frame_number(packer, shown_frame_id(packer->profile, ADDED_TOO_DEEP)));
    for (unsigned i = shown.count; i-- > 0;)
        call = pair_table_intern(&packer->calls, call, frame_number(packer, shown.frames[i]));
    varint_append(packer->stacks, call);
    packer->stack_numbers[stack] = ++packer->stack_count;
    return packer->stack_count - 1;
}

/* As a step from the row before, which is short. The lowest bit is the sign. */
static void pack_stack(Packer *packer, GString *packed, uint32_t stack, int64_t *previous)
{
    int64_t step = stack_number(packer, stack) - *previous;
    varint_append(packed, step < 0 ? 1 - 2 * step : 2 * step);
    *previous += step;
}

Packer *packer_create(const Profile *profile, Trimmer *trimmer)
{
    Packer packer = {
        .profile = profile,
        .trimmer = trimmer,
        .trees = json_array(),
        .texts = json_array(),
        .stacks = g_string_new(NULL),
        .frames = g_string_new(NULL),
        .stack_numbers = g_new0(uint32_t, profile->stacks->len),
        .frame_numbers = g_new0(uint32_t, shown_frame_id(profile, ADDED_COUNT)),
        .tree_numbers = g_hash_table_new(NULL, NULL),
        .text_numbers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
    };
    pair_table_init(&packer.calls);
    return g_memdup2(&packer, sizeof packer);
}

void packer_destroy(Packer *packer)
{
    json_decref(packer->trees);
    json_decref(packer->texts);
    g_string_free(packer->stacks, true);
    g_string_free(packer->frames, true);
    g_free(packer->stack_numbers);
    g_free(packer->frame_numbers);
    g_hash_table_unref(packer->tree_numbers);
    g_hash_table_unref(packer->text_numbers);
    pair_table_deinit(&packer->calls);
    g_free(packer);
}

/* The largest power of two that divides every share: a page at least, but for the heap. */
static uint64_t tree_unit_bytes(const GArray *tree)
{
    uint64_t bits = 0;
    for (unsigned i = 0; i < tree->len; i++)
        bits |= g_array_index(tree, Share, i).bytes;
    return bits ? bits & -bits : 1;
}

static json_t *tree_json(Packer *packer, const GArray *tree)
{
    g_autoptr(GString) packed = g_string_new(NULL);
    uint64_t unit_bytes = tree_unit_bytes(tree);
    int64_t previous = 0;
    for (unsigned i = 0; i < tree->len; i++) {
        const Share *share = &g_array_index(tree, Share, i);
        pack_stack(packer, packed, share->stack, &previous);
        varint_append(packed, share->kind);
        varint_append(packed, share->bytes / unit_bytes);
        varint_append(packed, share->blocks);
    }
    return json_pack("{so so}", "unit", json_number(unit_bytes), "shares", packed_json(packed));
}

json_t *packer_add_tree(Packer *packer, const GArray *tree)
{
    void *known = NULL;
    if (!tree)
        return json_null();
    if (g_hash_table_lookup_extended(packer->tree_numbers, tree, NULL, &known))
        return json_integer(GPOINTER_TO_UINT(known));
    unsigned number = json_array_size(packer->trees);
    json_array_append_new(packer->trees, tree_json(packer, tree));
    g_hash_table_insert(packer->tree_numbers, (void *)tree, GUINT_TO_POINTER(number));
    return json_integer(number);
}

json_t *packer_add_activity(Packer *packer, const GArray *calls)
{
    g_autoptr(GString) packed = g_string_new(NULL);
    int64_t previous = 0;
    for (unsigned i = 0; i < calls->len; i++) {
        const StackActivity *row = &g_array_index(calls, StackActivity, i);
        pack_stack(packer, packed, row->stack, &previous);
        varint_append(packed, row->flow.acquisitions);
        varint_append(packed, row->flow.acquired_bytes);
        varint_append(packed, row->flow.released_bytes);
    }
    return packed_json(packed);
}

void packer_finish(Packer *packer, json_t *data)
{
    g_autoptr(GString) calls = g_string_new(NULL);
    for (uint32_t call = 1; call < packer->calls.pairs->len; call++) {
        Pair pair = pair_table_get(&packer->calls, call);
        varint_append(calls, call - pair.first);
        varint_append(calls, pair.second);
    }
    json_object_set_new(data, "calls", packed_json(calls));
    json_object_set(data, "trees", packer->trees);
    json_object_set_new(data, "stacks", packed_json(packer->stacks));
    json_object_set_new(data, "frames", packed_json(packer->frames));
    json_object_set(data, "texts", packer->texts);
}
