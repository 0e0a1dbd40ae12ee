#include "output/export/formats.h"

#include "output/common/call_tree.h"
#include "output/common/figures.h"
#include "output/common/text.h"
#include "output/file/massif_read.h"

#include <inttypes.h>

typedef struct {
    uint64_t heap, extra, stacks;
    GArray *tree; /* adds up to `heap`; may be NULL */
} Parts;

static void parts_deinit(Parts *parts)
{
    g_clear_pointer(&parts->tree, g_array_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Parts, parts_deinit)

static bool share_is_of(const Profile *profile, const Share *share, KindClass class)
{
    return g_array_index(profile->kinds, Kind, share->kind).class == class;
}

/* Takes up to `wanted` bytes from the shares of one class, in proportion. Returns how many. */
static uint64_t deduct(const Profile *profile, GArray *tree, KindClass class, uint64_t wanted)
{
    Share *shares = (Share *)tree->data;
    uint64_t pool = 0;
    for (unsigned i = 0; i < tree->len; i++)
        pool += share_is_of(profile, &shares[i], class) ? shares[i].bytes : 0;
    uint64_t taken = MIN(wanted, pool), left = taken;
    for (unsigned i = 0; i < tree->len && left && pool; i++) {
        if (!share_is_of(profile, &shares[i], class))
            continue;
        uint64_t part = (unsigned __int128)left * shares[i].bytes / pool;
        pool -= shares[i].bytes;
        shares[i].bytes -= part;
        left -= part;
    }
    return taken;
}

static void drop_shares_beside_tree(const Profile *profile, GArray *tree)
{
    for (unsigned i = 0; i < tree->len; i++) {
        Share *share = &g_array_index(tree, Share, i);
        const char *name =
            share->stack
                ? profile_frame(profile, profile_stack(profile, share->stack).frame)->function
                : NULL;
        if (g_strcmp0(name, FRAME_MASSIF_EXTRA) == 0 || g_strcmp0(name, FRAME_MASSIF_STACKS) == 0)
            share->bytes = 0;
    }
}

static Parts parts_of(const Selection *selection, const Snapshot *snapshot)
{
    const Profile *profile = selection->profile;
    GArray *tree = snapshot->trees[selection->metric];
    Parts parts = {snapshot->totals.bytes[selection->metric], snapshot->totals.heap_extra_bytes,
                   snapshot->totals.stack_bytes, tree ? g_array_copy(tree) : NULL};
    if (profile->from_massif) {
        parts.heap -= MIN(parts.heap, parts.extra + parts.stacks);
        if (tree)
            drop_shares_beside_tree(profile, parts.tree);
    } else if (selection->metric != METRIC_HEAP) {
        uint64_t used = MIN(parts.stacks, parts.heap);
        if (tree) { /* the tail of a periodic snapshot's tree has no kind */
            uint64_t found = deduct(profile, parts.tree, KIND_STACK, used);
            used = found + deduct(profile, parts.tree, KIND_UNKNOWN, used - found);
        }
        parts = (Parts){parts.heap - used, 0, used, parts.tree};
    }
    return parts;
}

/* ms_print takes '#' for the start of a comment. */
static void write_line(FILE *out, const char *text)
{
    g_autofree char *safe = g_strdelimit(text_safe(text), "#", '_');
    fprintf(out, "%s\n", safe);
}

static char *frame_line(const Frame *frame)
{
    const char *function = frame->function ?: "???";
    if (frame->file)
        return g_strdup_printf("0x%" PRIX64 ": %s (%s:%u)", frame->offset, function,
                               path_last_part(frame->file), frame->line);
    if (frame->module)
        return g_strdup_printf("0x%" PRIX64 ": %s (in %s)", frame->offset, function, frame->module);
    return g_strdup_printf("0x%" PRIX64 ": %s", frame->offset, function);
}

static void write_node(FILE *out, const Selection *selection, const CallNode *node, int depth)
{
    fprintf(out, "%*sn%u: %" PRIu64 " ", depth, "", node->child_count, node->bytes);
    if (node->frame) {
        g_autofree char *line = frame_line(node->frame);
        write_line(out, line);
    } else if (node->folded) {
        fprintf(out, "in %u %s below massif's threshold (%.2f%%)\n", node->folded,
                node->folded == 1 ? "place," : "places, all", selection->threshold_percent);
    } else {
        fprintf(out, "%s, --alloc-fns, etc.\n",
                selection->metric == METRIC_HEAP ? "(heap allocation functions) malloc/new/new[]"
                                                 : "(page allocation syscalls) mmap/mremap/brk");
    }
    for (unsigned i = 0; i < node->child_count; i++)
        write_node(out, selection, &node->children[i], depth + 1);
}

static void write_header(FILE *out, const Selection *selection)
{
    const Profile *profile = selection->profile;
    g_autoptr(GString) description = g_string_new(profile->description);
    /* The format knows only mapped pages and exact heap figures. */
    if (selection->metric == METRIC_HEAP ? profile->settings.heap_sample_bytes
                                         : selection->metric != METRIC_MAPPED)
        g_string_append_printf(description, "%s(%s, %s)", description->len ? " " : "",
                               metric_names[selection->metric],
                               attribution_text(profile, selection->metric));
    g_autofree char *command =
        command_text(selection->process ? selection->process->command : profile->command);
    fputs("desc: ", out);
    write_line(out, description->len ? description->str : "(none)");
    fputs("cmd: ", out);
    write_line(out, *command ? command : "(unknown)");
    fprintf(out, "time_unit: %s\n", time_unit_names[profile->settings.time_unit]);
}

bool massif_write(FILE *out, const Selection *selection)
{
    const GArray *snapshots = selection->history->snapshots;
    const Snapshot *peak = history_peak(selection->history, selection->metric);
    g_auto(StackRows) rows;
    stack_rows_init(&rows, selection, SAME_LINE);
    write_header(out, selection);
    uint64_t time = 0;
    for (unsigned i = 0; i < snapshots->len && !ferror(out); i++) {
        const Snapshot *snapshot = &g_array_index(snapshots, Snapshot, i);
        g_auto(Parts) parts = parts_of(selection, snapshot);
        time = MAX(time, snapshot->totals.time);
        fprintf(out,
                "#-----------\nsnapshot=%u\n#-----------\ntime=%" PRIu64 "\nmem_heap_B=%" PRIu64
                "\nmem_heap_extra_B=%" PRIu64 "\nmem_stacks_B=%" PRIu64 "\nheap_tree=%s\n",
                i, time, parts.heap, parts.extra, parts.stacks,
                !parts.tree        ? "empty"
                : snapshot == peak ? "peak"
                                   : "detailed");
        if (!parts.tree)
            continue;
        stack_rows_load(&rows, parts.tree);
        g_auto(CallNode) root = call_tree_build(&rows, selection->threshold_percent);
        write_node(out, selection, &root, 0);
    }
    return !ferror(out);
}
