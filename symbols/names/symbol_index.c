#include "symbols/names/symbol_index.h"

#include "symbols/elf/debug_file.h"
#include "symbols/names/range_index.h"

/* Assembly often gives no size. In a full table, such a label runs to the next symbol. */
#define LABEL_MAX_BYTES 256

struct SymbolIndex {
    GArray *functions, *labels; /* values are names */
    ElfFile *embedded;
};

static void add_label(SymbolIndex *index, const ElfFile *file, const GElf_Sym *symbol,
                      const char *name)
{
    /* The program's own code follows these, and would take their names wherever its symbols were
     * removed one by one. */
    static const char *const start_files[] = {"deregister_tm_clones", "register_tm_clones",
                                              "__do_global_dtors_aux", "frame_dummy", NULL};
    bool is_marker = name[0] == '$' || name[0] == '.'; /* `$x`: code starts here */
    if (symbol->st_shndx >= file->sections->len || is_marker || g_strv_contains(start_files, name))
        return;
    const Section *section = &g_array_index(file->sections, Section, symbol->st_shndx);
    if (section->executable)
        range_index_add(index->labels, symbol->st_value,
                        MIN(symbol->st_value + LABEL_MAX_BYTES, section->address + section->size),
                        name);
}

static void add_table(SymbolIndex *index, const ElfFile *file, Elf_Scn *table, bool is_full)
{
    GElf_Shdr header;
    if (!gelf_getshdr(table, &header) || header.sh_link >= file->sections->len)
        return;
    Bytes names = g_array_index(file->sections, Section, header.sh_link).bytes;
    if (!names.size || names.data[names.size - 1])
        return;
    Elf_Data *data = elf_getdata(table, NULL);
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(data, i, &symbol); i++) {
        unsigned type = GELF_ST_TYPE(symbol.st_info);
        if (symbol.st_shndx == SHN_UNDEF || !symbol.st_name || symbol.st_name >= names.size ||
            (type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_NOTYPE))
            continue;
        const char *name = (const char *)names.data + symbol.st_name;
        if (symbol.st_size)
            range_index_add(index->functions, symbol.st_value, symbol.st_value + symbol.st_size,
                            name);
        else if (is_full)
            add_label(index, file, &symbol, name);
    }
}

static void add_section(SymbolIndex *index, const ElfFile *file, const char *name)
{
    const Section *section = file ? elf_file_section(file, name) : NULL;
    if (!section)
        return;
    g_autoptr(Elf) elf = elf_file_new_handle(file);
    Elf_Scn *table = elf_getscn(elf, section - (const Section *)file->sections->data);
    add_table(index, file, table, g_str_equal(name, ".symtab"));
}

SymbolIndex *symbol_index_create(const Module *module)
{
    SymbolIndex *index = g_new0(SymbolIndex, 1);
    index->functions = range_index_create();
    index->labels = range_index_create();
    /* A debug file's table is whole, while the program's own may have lost its local symbols. */
    const ElfFile *full = module->debug_file && elf_file_section(module->debug_file, ".symtab")
                              ? module->debug_file
                              : module_file_with(module, ".symtab");
    if (!full) {
        add_section(index, module->file, ".dynsym");
        full = index->embedded = debug_file_unpack_embedded(module->file);
    }
    add_section(index, full, ".symtab");
    range_index_sort(index->functions);
    range_index_sort(index->labels);
    return index;
}

void symbol_index_destroy(SymbolIndex *index)
{
    g_array_unref(index->functions);
    g_array_unref(index->labels);
    g_clear_pointer(&index->embedded, elf_file_destroy);
    g_free(index);
}

/* Of a function's aliases, programmers know the one with the fewest leading underscores, then the
 * shortest: `mmap`, not `mmap64` or `__GI___mmap`. */
static bool better_known(const char *name, const char *other)
{
    size_t underscores = strspn(name, "_"), other_underscores = strspn(other, "_");
    if (underscores != other_underscores)
        return underscores < other_underscores;
    return strcspn(name, "@") <= strcspn(other, "@");
}

static const char *best_alias(const GArray *ranges, const IndexedRange *found, uint64_t offset)
{
    const char *best = found->value;
    for (const IndexedRange *alias = found;
         alias > (const IndexedRange *)ranges->data && (--alias)->start == found->start;)
        if (offset < alias->end && better_known(alias->value, best))
            best = alias->value;
    return best;
}

const char *symbol_index_find(const SymbolIndex *index, uint64_t offset)
{
    const IndexedRange *function = range_index_find(index->functions, offset);
    if (function)
        return best_alias(index->functions, function, offset);
    const IndexedRange *label = range_index_find(index->labels, offset);
    if (!label)
        return NULL;
    for (uint64_t between = label->start; between < offset; between++)
        if (range_index_find(index->functions, between))
            return NULL;
    return best_alias(index->labels, label, offset);
}

GPtrArray *symbol_index_aliases(const SymbolIndex *index, uint64_t offset)
{
    GPtrArray *names = g_ptr_array_new();
    const IndexedRange *first = (const IndexedRange *)index->functions->data;
    const IndexedRange *found = range_index_find(index->functions, offset);
    for (ptrdiff_t i = found ? found - first : -1; i >= 0 && first[i].start == found->start; i--)
        if (offset < first[i].end)
            g_ptr_array_add(names, (void *)first[i].value);
    return names;
}
