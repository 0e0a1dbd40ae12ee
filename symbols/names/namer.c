#include "symbols/names/namer.h"

#include "symbols/names/demangle.h"
#include "symbols/names/symbol_index.h"
#include "symbols/runtimes/go_table.h"
#include "symbols/runtimes/perf_map.h"

/* Each source of names is opened when first needed. */
typedef struct {
    PerfMap *perf_map;
    GoTable go;
    SymbolIndex *symbols;
    SourceIndex *sources;
    GHashTable *demangled; /* a symbol's string in its file -> ours */
    GStringChunk *strings;
} ModuleNames;

struct Namer {
    GHashTable *modules; /* Module * -> ModuleNames * */
};

static void module_names_destroy(void *pointer)
{
    ModuleNames *names = pointer;
    g_clear_pointer(&names->perf_map, perf_map_destroy);
    g_clear_pointer(&names->symbols, symbol_index_destroy);
    g_clear_pointer(&names->sources, source_index_destroy);
    g_hash_table_unref(names->demangled);
    g_string_chunk_free(names->strings);
    g_free(names);
}

Namer *namer_create(void)
{
    Namer *namer = g_new(Namer, 1);
    namer->modules = g_hash_table_new_full(NULL, NULL, NULL, module_names_destroy);
    return namer;
}

void namer_destroy(Namer *namer)
{
    g_hash_table_unref(namer->modules);
    g_free(namer);
}

static ModuleNames *names_of(Namer *namer, Module *module)
{
    ModuleNames *names = g_hash_table_lookup(namer->modules, module);
    if (names)
        return names;
    names = g_new0(ModuleNames, 1);
    names->demangled = g_hash_table_new(NULL, NULL);
    names->strings = g_string_chunk_new(1024);
    if (module->perf_map_path)
        names->perf_map = perf_map_create(module->perf_map_path, module->owner_uid);
    if (module->file)
        go_table_init(&names->go, module->file);
    g_hash_table_insert(namer->modules, module, names);
    return names;
}

static const char *keep(ModuleNames *names, const char *text)
{
    return text && *text ? g_string_chunk_insert_const(names->strings, text) : NULL;
}

static const char *keep_demangled(ModuleNames *names, const char *symbol)
{
    const char *name = g_hash_table_lookup(names->demangled, symbol);
    if (name || !symbol)
        return name;
    g_autofree char *demangled = demangle(symbol);
    name = keep(names, demangled);
    g_hash_table_insert(names->demangled, (void *)symbol, (void *)name);
    return name;
}

static const char *find_function(Namer *namer, CodeAddress address)
{
    ModuleNames *names = names_of(namer, address.module);
    if (names->perf_map)
        return keep(names, perf_map_find(names->perf_map, address.offset));
    if (!address.module->file)
        return NULL;
    const char *go_name = go_table_function(&names->go, address.offset);
    if (go_name)
        return keep(names, go_name);
    if (!names->symbols)
        names->symbols = symbol_index_create(address.module);
    return keep_demangled(names, symbol_index_find(names->symbols, address.offset));
}

/* The other names of a function that may be several, which had the same code and were folded. */
static GPtrArray *find_other_names(ModuleNames *names, uint64_t offset, const char *function)
{
    /* An allocator gives these as second names, and is known by them. */
    static const char *const standard[] = {"malloc",        "calloc",         "realloc", "memalign",
                                           "aligned_alloc", "posix_memalign", "mmap",    NULL};
    GPtrArray *others = g_ptr_array_new();
    if (!function || !names->symbols || g_strv_contains(standard, function) ||
        g_str_has_prefix(function, "operator new"))
        return others;
    g_autoptr(GPtrArray) aliases = symbol_index_aliases(names->symbols, offset);
    for (unsigned i = 0; aliases->len > 1 && i < aliases->len; i++) {
        const char *name = keep_demangled(names, aliases->pdata[i]);
        bool is_internal = name && strspn(name, "_") > strspn(function, "_");
        if (name && name != function && !is_internal)
            g_ptr_array_add(others, (void *)name);
    }
    return others;
}

static unsigned find_source(Namer *namer, CodeAddress address, SourceFrame *frames)
{
    frames[0] = (SourceFrame){.function = find_function(namer, address)};
    if (!address.module->file)
        return 1;
    ModuleNames *names = names_of(namer, address.module);
    if (!names->sources)
        names->sources = source_index_create(address.module, names->strings);
    const char *function = frames[0].function;
    g_autoptr(GPtrArray) others = find_other_names(names, address.offset, function);
    unsigned count = source_index_find(names->sources, address.offset, function, others, frames);
    if (count)
        return count;
    frames[0].file = keep(names, go_table_source(&names->go, address.offset, &frames[0].line));
    return 1;
}

/* Both check the files before, so as not to parse what is no longer the module, and after, in case
 * they changed meanwhile. */
const char *namer_function(Namer *namer, CodeAddress address)
{
    const char *name = module_intact(address.module) ? find_function(namer, address) : NULL;
    return name && module_intact(address.module) ? name : NULL;
}

unsigned namer_source(Namer *namer, CodeAddress address, SourceFrame frames[INLINE_DEPTH_MAX])
{
    unsigned count = module_intact(address.module) ? find_source(namer, address, frames) : 0;
    if (count && module_intact(address.module))
        return count;
    frames[0] = (SourceFrame){0};
    return 1;
}

const char *namer_trouble(Namer *namer, Module *module)
{
    const ModuleNames *names = g_hash_table_lookup(namer->modules, module);
    return names && names->sources ? source_index_trouble(names->sources) : NULL;
}

void namer_forget(Namer *namer, Module *module)
{
    g_hash_table_remove(namer->modules, module);
}

void namer_refresh(Namer *namer)
{
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, namer->modules);
    for (void *value; g_hash_table_iter_next(&iterator, NULL, &value);) {
        ModuleNames *names = value;
        if (names->perf_map)
            perf_map_refresh(names->perf_map);
    }
}
