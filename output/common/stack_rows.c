#include "output/common/stack_rows.h"

#include "base/pair_table.h"

#include <string.h>

/* Equal strings in a profile are the same pointer. */
static unsigned hash_frame(const void *key)
{
    const Frame *frame = key;
    uintptr_t mix = (uintptr_t)frame->function ^ (uintptr_t)frame->file << 13 ^
                    (uintptr_t)frame->module << 26 ^ frame->offset << 7 ^ frame->line;
    return hash_wide_key((void *)mix);
}

static gboolean frames_equal(const void *left, const void *right)
{
    const Frame *a = left, *b = right;
    return a->function == b->function && a->file == b->file && a->module == b->module &&
           a->offset == b->offset && a->line == b->line;
}

static Frame frame_essence(const Frame *frame, Likeness likeness)
{
    if (!frame->function)
        return (Frame){
            .module = frame->module, .offset = frame->offset, .is_absolute = frame->is_absolute};
    if (likeness == SAME_FUNCTION)
        return (Frame){.function = frame->function};
    return (Frame){frame->function, frame->file, frame->module, .line = frame->line};
}

void stack_rows_init(StackRows *rows, const Selection *selection, Likeness likeness)
{
    uint32_t count = shown_frame_id(selection->profile, ADDED_COUNT);
    *rows = (StackRows){.profile = selection->profile,
                        .trimmer = selection->trimmer,
                        .like = g_new(uint32_t, count),
                        .frame_count = count,
                        .rows = g_array_new(false, false, sizeof(StackRow)),
                        .storage = g_array_new(false, false, sizeof(uint32_t))};
    g_autofree Frame *essences = g_new(Frame, count);
    g_autoptr(GHashTable) seen = g_hash_table_new(hash_frame, frames_equal);
    for (uint32_t i = 0; i < count; i++) {
        essences[i] = frame_essence(shown_frame(rows->profile, i), likeness);
        const Frame *first = g_hash_table_lookup(seen, &essences[i]);
        rows->like[i] = first ? first - essences : i;
        if (!first)
            g_hash_table_add(seen, &essences[i]);
    }
}

void stack_rows_deinit(StackRows *rows)
{
    g_free(rows->like);
    g_array_unref(rows->rows);
    g_array_unref(rows->storage);
}

static void show(const StackRows *rows, uint32_t stack, ShownStack *shown)
{
    trimmer_show(rows->trimmer, stack, shown);
    for (unsigned i = 0; i < shown->count; i++)
        shown->frames[i] = rows->like[shown->frames[i]];
}

void stack_rows_load(StackRows *rows, const GArray *tree)
{
    g_array_set_size(rows->rows, 0);
    g_array_set_size(rows->storage, 0);
    for (unsigned i = 0; i < tree->len; i++) {
        const Share *share = &g_array_index(tree, Share, i);
        if (!share->bytes && !share->blocks)
            continue;
        ShownStack shown;
        show(rows, share->stack, &shown);
        g_array_append_vals(rows->storage, shown.frames, shown.count);
        StackRow row = {NULL, shown.count, share->bytes, share->blocks};
        g_array_append_val(rows->rows, row);
    }
    uint32_t *frames = (uint32_t *)rows->storage->data;
    for (unsigned i = 0; i < rows->rows->len; i++) {
        StackRow *row = &g_array_index(rows->rows, StackRow, i);
        row->frames = frames;
        frames += row->count;
    }
}

uint32_t stack_rows_site(const StackRows *rows, uint32_t stack)
{
    ShownStack shown;
    show(rows, stack, &shown);
    return shown.frames[0];
}
