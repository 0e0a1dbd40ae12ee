#include "tracer/overlap.h"

enum { RELEASES_MAX = 256 };
#define IN_FLIGHT UINT64_MAX

typedef struct {
    uint64_t bytes;
    uint64_t done_by_stop; /* by Session.stops */
    uint32_t stack, kind;
    int tid;
} Release;

static uint64_t read_kernel_peak(Image *image)
{
    g_autofree char *status = proc_files_read(&image->files, PROC_STATUS);
    return proc_bytes(status, "VmPeak");
}

void overlap_begin(Image *image)
{
    image->releases = g_array_new(false, false, sizeof(Release));
    if (image->session->attached && !image->owner->has_execed)
        image->mapped_high_bytes = read_kernel_peak(image);
}

void overlap_end(Image *image)
{
    g_array_unref(image->releases);
}

static void add_release(Image *image, Release release)
{
    if (image->releases->len < RELEASES_MAX) {
        g_array_append_val(image->releases, release);
        return;
    }
    Release *last = &g_array_index(image->releases, Release, RELEASES_MAX - 1);
    release.bytes += last->bytes;
    if (release.stack != last->stack || release.kind != last->kind) {
        release.stack = session_pseudo_stack(image->session, FRAME_UNOBSERVED);
        release.kind = KIND_ID_UNKNOWN;
    }
    *last = release;
}

void overlap_note_release(Task *task, Range range)
{
    Image *image = task_image(task);
    if (image->users.length == 1 && image->owner->tasks.length == 1)
        return;
    range_map_for_each (mapping, image->space->mappings, range)
        add_release(image, (Release){range_bytes(range_overlap(mapping->range, range)), IN_FLIGHT,
                                     mapping->map_stack, mapping_shown_kind(mapping), task->tid});
}

void overlap_note_done(Task *task)
{
    Image *image = task_image(task);
    if (!image->releases->len)
        return;
    uint64_t oldest_entry = image->session->stops;
    queue_for_each (other, Task, &image->busy) {
        if (other->awaits_exit)
            oldest_entry = MIN(oldest_entry, other->call.entry_stop);
    }
    unsigned kept = 0;
    for (unsigned i = 0; i < image->releases->len; i++) {
        Release release = g_array_index(image->releases, Release, i);
        if (release.tid == task->tid)
            release.done_by_stop = MIN(release.done_by_stop, image->session->stops);
        if (release.done_by_stop > oldest_entry)
            g_array_index(image->releases, Release, kept++) = release;
    }
    g_array_set_size(image->releases, kept);
}

/* What the other threads' mmap calls may have got already. Their exits will be checked in turn. */
static uint64_t unreported_bytes(const Task *task)
{
    uint64_t bytes = 0;
    queue_for_each (other, Task, &task_image(task)->busy) {
        const Call *call = &other->call;
        bool maps = call->id == CALL_MMAP || call->id == CALL_MMAP2;
        if (other != task && other->awaits_exit && maps && !range_bytes(call->range))
            bytes += session_page_up(task_image(task)->session, call->arguments[1]);
    }
    return bytes;
}

static int compare_larger_first(const void *a, const void *b)
{
    const Release *left = a, *right = b;
    return (left->bytes < right->bytes) - (left->bytes > right->bytes);
}

/* The sizes tell which of them were still there: whole ones that fit come first. */
static GArray *choose_releases(const Task *task, uint64_t bytes)
{
    g_autoptr(GArray) releases = g_array_copy(task_image(task)->releases);
    g_array_sort(releases, compare_larger_first);
    GArray *chosen = tree_create();
    for (int in_part = 0; in_part <= 1; in_part++) {
        for (unsigned i = 0; i < releases->len && bytes; i++) {
            Release *release = &g_array_index(releases, Release, i);
            if (release->done_by_stop <= task->call.entry_stop ||
                (release->bytes > bytes && !in_part))
                continue;
            Share share = {release->stack, release->kind, MIN(release->bytes, bytes), 0};
            g_array_append_val(chosen, share);
            release->bytes -= share.bytes;
            bytes -= share.bytes;
        }
    }
    return chosen;
}

void overlap_check_peak(Task *task)
{
    Image *image = task_image(task);
    uint64_t mapped = image->space->bytes[METRIC_MAPPED] +
                      image->space->unexplained[METRIC_MAPPED] + image->residual[METRIC_MAPPED];
    image->mapped_high_bytes = MAX(image->mapped_high_bytes, mapped);
    uint64_t most = mapped;
    for (unsigned i = 0; i < image->releases->len; i++) {
        const Release *release = &g_array_index(image->releases, Release, i);
        most += release->done_by_stop > task->call.entry_stop ? release->bytes : 0;
    }
    if (most <= image->mapped_high_bytes || image->execs_in_flight)
        return;
    uint64_t peak = read_kernel_peak(image);
    if (peak <= image->mapped_high_bytes || peak <= mapped + unreported_bytes(task))
        return;
    g_autoptr(GArray) held = choose_releases(task, peak - mapped);
    ledger_settle_with(image->space->ledger, METRIC_MAPPED, held);
    image->mapped_high_bytes = MIN(peak, most);
}
