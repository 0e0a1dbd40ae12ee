#include "tracer/agent/allocators.h"

#include "base/strings.h"

#define SIZE(n)                                                                                    \
    {                                                                                              \
        .size = (n)                                                                                \
    }
#define ARRAY(n)                                                                                   \
    {                                                                                              \
        .count = (n), .size = (n) + 1                                                              \
    }
#define RESIZE(old, n)                                                                             \
    {                                                                                              \
        .old_block = (old), .size = (n)                                                            \
    }
#define RESIZE_ARRAY(old)                                                                          \
    {                                                                                              \
        .old_block = (old), .count = (old) + 1, .size = (old) + 2                                  \
    }
#define FREE                                                                                       \
    {                                                                                              \
        .old_block = 1                                                                             \
    }

/* Each name may have one of these prefixes. */
static const char *const prefixes[] = {"", "je_", "_rjem_", "tc_", "mi_"};

// clang-format off
static const struct {
    const char *names;
    Shape shape;
} functions[] = {
    {"malloc valloc pvalloc mallocx malloc_small zalloc zalloc_small malloc_aligned zalloc_aligned "
     "malloc_aligned_at zalloc_aligned_at malloc_skip_new_handler", SIZE(1)},
    {"memalign aligned_alloc heap_malloc heap_zalloc heap_malloc_small heap_malloc_aligned "
     "heap_zalloc_aligned heap_malloc_aligned_at heap_zalloc_aligned_at", SIZE(2)},
    {"calloc mallocn calloc_aligned calloc_aligned_at", ARRAY(1)},
    {"heap_calloc heap_mallocn heap_calloc_aligned", ARRAY(2)},
    {"posix_memalign", {.out = 1, .size = 3}},
    {"realloc rallocx rezalloc realloc_aligned rezalloc_aligned realloc_aligned_at", RESIZE(1, 2)},
    {"reallocf", {.old_block = 1, .size = 2, .frees_on_failure = true}},
    {"reallocarray reallocn recalloc recalloc_aligned", RESIZE_ARRAY(1)},
    {"heap_realloc heap_rezalloc heap_realloc_aligned", RESIZE(2, 3)},
    {"heap_reallocn heap_recalloc", RESIZE_ARRAY(2)},
    {"free cfree dallocx sdallocx free_sized free_aligned_sized free_size free_aligned "
     "free_size_aligned delete deletearray delete_sized deletearray_sized", FREE},
    {"new newarray new_nothrow newarray_nothrow new_aligned newarray_aligned new_aligned_nothrow",
     SIZE(1)},
    {"new_n", ARRAY(1)},
    {"new_realloc", RESIZE(1, 2)},
    {"new_reallocn", RESIZE_ARRAY(1)},
};

/* Without a prefix, any other name could be a function of the program's with other arguments. */
static const char *const standard_names[] = {
    "malloc", "calloc", "realloc", "reallocarray", "memalign", "aligned_alloc", "posix_memalign",
    "valloc", "pvalloc", "free", "cfree", "free_sized", "free_aligned_sized", "mallocx", "rallocx",
    "dallocx", "sdallocx", NULL};

/* Newer compilers mangle these, and the name is then the symbol's end. */
static const struct {
    const char *name;
    Shape shape;
} rust_functions[] = {
    {"__rust_alloc", SIZE(1)}, {"__rust_alloc_zeroed", SIZE(1)}, {"__rust_realloc", RESIZE(1, 4)},
    {"__rust_dealloc", FREE},
};

static const char *const signatures[] = {"<jemalloc>: ", "TCMALLOC_RELEASE_RATE", "mimalloc: warning"};
// clang-format on

typedef struct {
    GArray *targets;
    Allocators found;
    bool is_standard_library, is_glibc, has_prefixed, has_new, has_rust_default;
} Search;

static const Shape *shape_of_c_name(const char *name)
{
    static GHashTable *shapes;
    if (shapes)
        return g_hash_table_lookup(shapes, name);
    shapes = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < G_N_ELEMENTS(functions); i++) {
        g_auto(GStrv) names = g_strsplit(functions[i].names, " ", -1);
        for (char **bare = names; *bare; bare++) {
            for (size_t j = !g_strv_contains(standard_names, *bare); j < G_N_ELEMENTS(prefixes);
                 j++)
                g_hash_table_insert(shapes, g_strconcat(prefixes[j], *bare, NULL),
                                    (void *)&functions[i].shape);
        }
    }
    return g_hash_table_lookup(shapes, name);
}

/* The standard library's call malloc, but for an aligned block with a rounded size. */
static const Shape *shape_of_operator(Search *search, const char *name)
{
    static const Shape allocates = SIZE(1), frees = FREE;
    bool is_new = g_str_has_prefix(name, "_Znwm") || g_str_has_prefix(name, "_Znam");
    if (!is_new && !g_str_has_prefix(name, "_ZdlPv") && !g_str_has_prefix(name, "_ZdaPv"))
        return NULL;
    const char *rest = name + (is_new ? 5 : 6);
    rest += !is_new && *rest == 'm';
    bool is_aligned = g_str_has_prefix(rest, "St11align_val_t");
    rest += is_aligned ? strlen("St11align_val_t") : 0;
    if ((*rest && strcmp(rest, "RKSt9nothrow_t") != 0) ||
        (search->is_standard_library && !(is_new && is_aligned)))
        return NULL;
    search->has_new |= !search->is_standard_library;
    return is_new ? &allocates : &frees;
}

static const Shape *shape_of_rust_name(Search *search, const char *name)
{
    search->has_rust_default |= g_str_has_suffix(name, "__rdl_alloc");
    for (size_t i = 0; i < G_N_ELEMENTS(rust_functions); i++) {
        if (g_str_has_suffix(name, rust_functions[i].name))
            return &rust_functions[i].shape;
    }
    return NULL;
}

static void add_target(Search *search, Target target)
{
    for (unsigned i = 0; i < search->targets->len; i++) {
        Target *known = &g_array_index(search->targets, Target, i);
        known->throws |= known->address == target.address && target.throws;
        if (known->address == target.address)
            return;
    }
    g_array_append_val(search->targets, target);
}

static void consider(Search *search, const char *name, const GElf_Sym *symbol)
{
    Allocators *found = &search->found;
    bool is_rust = g_str_has_prefix(name, "__r") || g_str_has_prefix(name, "_RNv");
    if (name[0] == '_' && name[1] != 'Z')
        found->has_sanitizer |=
            g_str_has_prefix(name, "__") && name[2] && g_str_equal(name + 3, "san_init");
    if (GELF_ST_TYPE(symbol->st_info) != STT_FUNC || symbol->st_shndx == SHN_UNDEF ||
        !symbol->st_size)
        return;
    const Shape *shape = g_str_has_prefix(name, "_Z") ? shape_of_operator(search, name)
                         : is_rust                    ? shape_of_rust_name(search, name)
                                                      : shape_of_c_name(name);
    Target target = {symbol->st_value, symbol->st_size, shape ? *shape : (Shape){0},
                     g_str_has_prefix(name, "_Zn") || (shape && strstr(name, "new"))};
    target.shape.has_size_word = search->is_glibc;
    if (shape) {
        search->has_prefixed |= strstr(name, "allocx") || g_str_has_prefix(name, "tc_") ||
                                g_str_has_prefix(name, "mi_") || g_str_equal(name, "malloc") ||
                                strstr(name, "je");
        add_target(search, target);
    } else if (g_str_equal(name, "_Unwind_Find_FDE")) {
        found->find_fde = target;
    } else if (g_str_equal(name, "__unw_add_dynamic_fde")) {
        found->has_other_unwinder = true;
    }
}

static bool search_table(Search *search, const ElfFile *file, const char *table_name)
{
    const Section *section = file ? elf_file_section(file, table_name) : NULL;
    g_autoptr(Elf) elf = section ? elf_file_new_handle(file) : NULL;
    Elf_Scn *table = elf ? elf_getscn(elf, section - (const Section *)file->sections->data) : NULL;
    GElf_Shdr header;
    if (!table || !gelf_getshdr(table, &header) || header.sh_link >= file->sections->len)
        return false;
    Bytes names = g_array_index(file->sections, Section, header.sh_link).bytes;
    Elf_Data *data = names.size && !names.data[names.size - 1] ? elf_getdata(table, NULL) : NULL;
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(data, i, &symbol); i++) {
        if (symbol.st_name < names.size)
            consider(search, (const char *)names.data + symbol.st_name, &symbol);
    }
    return true;
}

static bool mentions(const Module *module, const char *text)
{
    Bytes constants = elf_file_section_bytes(module->file, ".rodata");
    return constants.size && memmem(constants.data, constants.size, text, strlen(text));
}

/* Without its symbol table, a program may have an unwinder of its own that we cannot see. */
static void judge(Search *search, const Module *module, bool has_symbols)
{
    Allocators *found = &search->found;
    for (size_t i = 0; !search->has_prefixed && !has_symbols && i < G_N_ELEMENTS(signatures); i++)
        found->has_stripped_allocator |= mentions(module, signatures[i]);
    found->may_inline_allocator =
        !search->has_prefixed &&
        (search->has_new || (!search->has_rust_default && !search->is_standard_library &&
                             mentions(module, "RUST_BACKTRACE")));
    bool trusts_unwinder = has_symbols || search->has_prefixed || search->is_standard_library;
    for (unsigned i = search->targets->len; !trusts_unwinder && i-- > 0;) {
        if (g_array_index(search->targets, Target, i).throws)
            g_array_remove_index(search->targets, i);
    }
}

const Allocators *allocators_of(Module *module)
{
    if (module->allocators)
        return module->allocators;
    const char *name = path_last_part(module->path);
    g_autoptr(GArray) targets = g_array_new(false, false, sizeof(Target));
    Search search = {targets,
                     .is_glibc =
                         g_str_has_prefix(name, "libc.so.6") || g_str_has_prefix(name, "libc-2."),
                     .is_standard_library =
                         g_str_has_prefix(name, "libstdc++") || g_str_has_prefix(name, "libc++")};
    search_table(&search, module->file, ".dynsym");
    /* glibc's loader has small functions of its own under those names. */
    if (!search.is_glibc && !g_str_has_prefix(name, "ld-linux") && !g_str_has_prefix(name, "ld-2."))
        judge(&search, module,
              search_table(&search, module_file_with(module, ".symtab"), ".symtab"));
    Allocators *found = module->allocators =
        g_malloc(sizeof *found + targets->len * sizeof(Target));
    *found = search.found;
    found->count = targets->len;
    for (unsigned i = 0; i < targets->len; i++)
        found->targets[i] = g_array_index(targets, Target, i);
    return found;
}
