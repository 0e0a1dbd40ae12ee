/* The half of an unwinder that knows which module is where. */
#include "symbols/unwind/unwinder.h"

typedef struct {
    uint64_t start, end;
    uint64_t bias; /* an address, less its offset in the module */
    Module *module;
} CodeRange;

struct Unwinder {
    GArray *ranges; /* CodeRange: sorted, disjoint */
    Module *generated;
};

static void release_range(void *range)
{
    module_release(((CodeRange *)range)->module);
}

static CodeRange *range_at(const Unwinder *unwinder, unsigned index)
{
    return &g_array_index(unwinder->ranges, CodeRange, index);
}

Unwinder *unwinder_create(Module *generated)
{
    Unwinder *unwinder = g_new(Unwinder, 1);
    *unwinder = (Unwinder){g_array_new(false, false, sizeof(CodeRange)), module_use(generated)};
    g_array_set_clear_func(unwinder->ranges, release_range);
    return unwinder;
}

Unwinder *unwinder_fork(const Unwinder *parent, Module *generated)
{
    Unwinder *unwinder = unwinder_create(generated);
    g_array_append_vals(unwinder->ranges, parent->ranges->data, parent->ranges->len);
    for (unsigned i = 0; i < unwinder->ranges->len; i++)
        module_use(range_at(unwinder, i)->module);
    return unwinder;
}

void unwinder_destroy(Unwinder *unwinder)
{
    g_array_unref(unwinder->ranges);
    module_release(unwinder->generated);
    g_free(unwinder);
}

static unsigned first_ending_after(const Unwinder *unwinder, uint64_t address)
{
    unsigned low = 0, high = unwinder->ranges->len;
    while (low < high) {
        unsigned middle = low + (high - low) / 2;
        if (range_at(unwinder, middle)->end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void unwinder_remove_code(Unwinder *unwinder, uint64_t start, uint64_t end)
{
    unsigned first = first_ending_after(unwinder, start), past = first;
    while (past < unwinder->ranges->len && range_at(unwinder, past)->start < end)
        past++;
    if (first == past || start >= end)
        return;
    CodeRange head = *range_at(unwinder, first), tail = *range_at(unwinder, past - 1);
    head.end = start;
    tail.start = end;
    unsigned left = 0;
    const CodeRange ends[] = {tail, head};
    for (size_t i = 0; i < G_N_ELEMENTS(ends); i++) {
        if (ends[i].start < ends[i].end) {
            module_use(ends[i].module);
            g_array_insert_val(unwinder->ranges, first, ends[i]);
            left++;
        }
    }
    g_array_remove_range(unwinder->ranges, first + left, past - first);
}

/* lld and mold let segments share a page of the file, so the offset alone does not tell which one
 * a mapping is of. */
static uint64_t address_less_file_offset(const Module *module, uint64_t file_offset, uint64_t size)
{
    for (unsigned i = 0; module->file && i < module->file->segments->len; i++) {
        const Segment *segment = &g_array_index(module->file->segments, Segment, i);
        if (segment->executable && segment->file_offset < file_offset + size &&
            file_offset < segment->file_offset + segment->bytes.size)
            return segment->address - segment->file_offset;
    }
    return 0;
}

/* Some compilers map the code they generate twice, once to write and once to run. */
static bool is_shared_memory(const Module *module)
{
    return !module->file && module->path &&
           (g_str_has_prefix(module->path, "/memfd:") || g_str_has_prefix(module->path, "/dev/"));
}

void unwinder_add_code(Unwinder *unwinder, uint64_t start, uint64_t end, uint64_t file_offset,
                       Module *module)
{
    if (start >= end)
        return;
    unwinder_remove_code(unwinder, start, end);
    if (is_shared_memory(module))
        return;
    uint64_t offset = file_offset + address_less_file_offset(module, file_offset, end - start);
    CodeRange range = {start, end, start - offset, module_use(module)};
    g_array_insert_val(unwinder->ranges, first_ending_after(unwinder, start), range);
}

CodeAddress unwinder_locate(const Unwinder *unwinder, uint64_t address)
{
    unsigned index = first_ending_after(unwinder, address);
    if (index == unwinder->ranges->len || address < range_at(unwinder, index)->start)
        return (CodeAddress){unwinder->generated, address};
    const CodeRange *range = range_at(unwinder, index);
    return (CodeAddress){range->module, address - range->bias};
}
