#include "output/common/call_tree.h"
#include "output/common/figures.h"
#include "output/views/views.h"

const char *const kind_meanings[KIND_CLASS_COUNT] = {
    [KIND_UNKNOWN] = "of no known kind",
    [KIND_BRK] = "the brk heap",
    [KIND_ANONYMOUS] = "anonymous mappings",
    [KIND_STACK] = "stacks",
    [KIND_SHARED] = "shared memory",
    [KIND_FILE] = "programs, libraries and files",
    [KIND_NAMED] = "named anonymous mappings",
    [KIND_RESERVED] = "only reserved (PROT_NONE)",
    [KIND_FREED] = "freed, but still resident (MADV_FREE)",
    [KIND_HUGETLB] = "hugetlb pages",
    [KIND_KERNEL] = "mapped by the kernel",
    [KIND_BLOCKS] = "allocated blocks",
};

static const Column columns[] = {
    {"bytes", "size", CELL_BYTES},
    {"percent", "share", CELL_PERCENT},
    {"label", "kind", CELL_TEXT},
    {0},
};

typedef struct {
    Kind kind;
    uint64_t bytes, class_bytes;
} Part;

static int by_class_then_size(const void *left, const void *right)
{
    const Part *a = left, *b = right;
    return larger_first(a->class_bytes, b->class_bytes)
               ?: larger_first(b->kind.class, a->kind.class)
                      ?: larger_first(a->bytes, b->bytes);
}

static GArray *parts_create(const Selection *selection)
{
    const GArray *kinds = selection->profile->kinds;
    GArray *parts = g_array_set_size(g_array_new(false, true, sizeof(Part)), kinds->len);
    uint64_t class_bytes[KIND_CLASS_COUNT] = {0};
    for (unsigned i = 0; i < selection->tree->len; i++) {
        const Share *share = &g_array_index(selection->tree, Share, i);
        g_array_index(parts, Part, share->kind).bytes += share->bytes;
        class_bytes[g_array_index(kinds, Kind, share->kind).class] += share->bytes;
    }
    for (unsigned i = 0; i < kinds->len; i++) {
        Part *part = &g_array_index(parts, Part, i);
        part->kind = g_array_index(kinds, Kind, i);
        part->class_bytes = class_bytes[part->kind.class];
    }
    g_array_sort(parts, by_class_then_size);
    return parts;
}

static void add_line(json_t *rows, uint64_t bytes, uint64_t total, char *label)
{
    json_array_append_new(rows,
                          json_pack("{so sf so}", "bytes", json_number(bytes), "percent",
                                    percent_of(bytes, total), "label", json_take_text(label)));
}

/* A class, then its names. Small ones are folded, since a program may map thousands of files. */
static void add_class_lines(json_t *rows, const Selection *selection, const Part *parts,
                            unsigned count)
{
    uint64_t total = selection->snapshot->totals.bytes[selection->metric], small_bytes = 0;
    unsigned small = 0, named = 0;
    add_line(rows, parts->class_bytes, total, g_strdup(kind_meanings[parts->kind.class]));
    for (unsigned i = 0; i < count; i++)
        named += parts[i].bytes && parts[i].kind.name;
    for (unsigned i = 0; i < count && named && parts[i].bytes; i++) {
        if (percent_of(parts[i].bytes, parts->class_bytes) >= selection->threshold_percent) {
            add_line(rows, parts[i].bytes, total,
                     g_strconcat("  ", parts[i].kind.name ?: "(no name)", NULL));
        } else {
            small++;
            small_bytes += parts[i].bytes;
        }
    }
    if (small)
        add_line(rows, small_bytes, total, g_strdup_printf("  %u smaller", small));
}

void view_kinds(Report *report)
{
    const Selection *selection = report->selection;
    g_autoptr(GArray) all = parts_create(selection);
    const Part *parts = (Part *)all->data;
    json_t *rows = json_array();
    for (unsigned i = 0, start = 0; i < all->len && parts[i].class_bytes; i++) {
        if (report->is_json && parts[i].bytes)
            json_array_append_new(rows, json_pack("{ss so so}", "kind",
                                                  kind_class_names[parts[i].kind.class], "name",
                                                  json_text(parts[i].kind.name), "bytes",
                                                  json_number(parts[i].bytes)));
        if (!report->is_json &&
            (i + 1 == all->len || parts[i + 1].kind.class != parts[i].kind.class)) {
            add_class_lines(rows, selection, parts + start, i + 1 - start);
            start = i + 1;
        }
    }
    report_total_heading(report, ", by kind");
    report_table(report, "kinds", columns, rows);
}
