#include "tracer/thread_stacks/watermark.h"

#include "base/hash.h"
#include "base/units.h"
#include "tracer/kernel/pages.h"

#include <unistd.h>

enum { CHUNK_BYTES = 256, WORDS_PER_CHUNK = CHUNK_BYTES / 8, BUFFER_BYTES = 32 * KIB };

/* Looking through address space takes time even where it is empty. */
#define DEEPEST_BYTES (16 * GIB)

/* Returns whether to go on. */
typedef bool ChunkVisitor(Watermark *mark, uint64_t address, const uint64_t *words);

/* Visits upward the whole chunks of `range` that may hold data. */
static void visit_chunks(Watermark *mark, ProcFiles *files, Range range, ChunkVisitor *visit)
{
    range.start = (range.start + CHUNK_BYTES - 1) / CHUNK_BYTES * CHUNK_BYTES;
    range.end = range.end / CHUNK_BYTES * CHUNK_BYTES;
    if (!range_bytes(range))
        return;
    g_autoptr(GArray) parts = pages_find_used(files, range);
    uint64_t words[BUFFER_BYTES / 8];
    for (unsigned i = 0; i < parts->len; i++) {
        Range rest = g_array_index(parts, Range, i);
        while (range_bytes(rest)) {
            size_t got = proc_read_memory(files, files->tid, rest.start, words,
                                          MIN(range_bytes(rest), sizeof words));
            for (size_t at = 0; at + CHUNK_BYTES <= got; at += CHUNK_BYTES) {
                if (!visit(mark, rest.start + at, words + at / 8))
                    return;
            }
            rest.start = got ? rest.start + got : (rest.start | (getpagesize() - 1)) + 1;
        }
    }
}

/* 0 for zeros. */
static uint64_t hash_chunk(const uint64_t *words)
{
    uint64_t hash = 0;
    for (unsigned i = 0; i < WORDS_PER_CHUNK; i++)
        hash = hash_mix(hash, words[i]);
    return hash;
}

static bool remember_chunk(Watermark *mark, uint64_t address, const uint64_t *words)
{
    uint64_t hash = hash_chunk(words);
    if (!mark->dirty && hash) {
        mark->dirty = g_array_new(false, true, sizeof hash);
        mark->dirty_low = address;
    }
    if (hash) {
        g_array_set_size(mark->dirty, (address - mark->dirty_low) / CHUNK_BYTES);
        g_array_append_val(mark->dirty, hash);
    }
    return true;
}

static bool check_chunk(Watermark *mark, uint64_t address, const uint64_t *words)
{
    uint64_t index = (address - mark->dirty_low) / CHUNK_BYTES;
    bool was_dirty = mark->dirty && address >= mark->dirty_low && index < mark->dirty->len;
    if (hash_chunk(words) == (was_dirty ? g_array_index(mark->dirty, uint64_t, index) : 0))
        return true;
    unsigned first = 0;
    while (first + 1 < WORDS_PER_CHUNK && !words[first])
        first++;
    mark->low = MIN(mark->low, address + 8 * first);
    return false;
}

void watermark_init_running(Watermark *mark, Range range)
{
    range.start = range.end - MIN(range_bytes(range), DEEPEST_BYTES);
    *mark = (Watermark){.range = range, .low = range.end, .dirty_low = range.end};
}

void watermark_init(Watermark *mark, ProcFiles *files, Range range, uint64_t in_use)
{
    watermark_init_running(mark, range);
    mark->low = in_use;
    /* The C library puts a few words below the stack pointer that it hands over. */
    visit_chunks(mark, files, (Range){mark->range.start, in_use - MIN(in_use, 32)}, remember_chunk);
}

void watermark_deinit(Watermark *mark)
{
    g_clear_pointer(&mark->dirty, g_array_unref);
}

bool watermark_measure(Watermark *mark, ProcFiles *files)
{
    char probe;
    if (!range_bytes(mark->range))
        return true;
    if (!proc_read_memory(files, files->tid, mark->range.end - 1, &probe, 1))
        return false;
    visit_chunks(mark, files, (Range){mark->range.start, mark->low}, check_chunk);
    return true;
}
