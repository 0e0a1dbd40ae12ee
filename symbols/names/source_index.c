#include "symbols/names/source_index.h"

#include "symbols/elf/dwarf_view.h"
#include "symbols/names/die_name.h"
#include "symbols/names/folded_code.h"
#include "symbols/names/range_index.h"
#include "symbols/names/unit_functions.h"

#include <dwarf.h>

#define UNREADABLE(part) part " is damaged, or in a form that this libdw does not know"

/* Ranges have the address of an entry as their value, as dwarf_die_addr_die() takes it. */
struct SourceIndex {
    DwarfView main, shared;
    GArray *units;          /* filled only if .debug_aranges fails us */
    GHashTable *functions;  /* unit's entry -> its ranges */
    GHashTable *names;      /* entry -> name */
    GHashTable *full_paths; /* libdw's string -> ours */
    GStringChunk *strings;
    const char *trouble;
};

static void note_trouble(SourceIndex *index, const char *trouble)
{
    index->trouble = index->trouble ?: trouble;
}

SourceIndex *source_index_create(const Module *module, GStringChunk *strings)
{
    static const char *const sections[] = {
        ".debug_info", ".debug_abbrev",      ".debug_aranges", ".debug_line",     ".debug_line_str",
        ".debug_str",  ".debug_str_offsets", ".debug_addr",    ".debug_rnglists", ".debug_ranges",
        NULL,
    };
    SourceIndex *index = g_new0(SourceIndex, 1);
    index->strings = strings;
    index->functions = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    index->names = g_hash_table_new(NULL, NULL);
    index->full_paths = g_hash_table_new(NULL, NULL);

    const ElfFile *file = module_file_with(module, ".debug_info");
    if (!file)
        return index;
    if (module->shared_debug_file)
        dwarf_view_init(&index->shared, module->shared_debug_file, sections, NULL);
    dwarf_view_init(&index->main, file, sections, index->shared.dwarf);
    index->trouble = index->main.trouble ?: index->shared.trouble;
    if (!module->shared_debug_file && elf_file_section(file, ".gnu_debugaltlink"))
        note_trouble(index, "the debug file that .gnu_debugaltlink names is missing");
    return index;
}

const char *source_index_trouble(const SourceIndex *index)
{
    return index->trouble;
}

void source_index_destroy(SourceIndex *index)
{
    g_clear_pointer(&index->units, g_array_unref);
    g_hash_table_unref(index->functions);
    g_hash_table_unref(index->names);
    g_hash_table_unref(index->full_paths);
    dwarf_view_deinit(&index->main);
    dwarf_view_deinit(&index->shared);
    g_free(index);
}

static void add_ranges(GArray *ranges, Dwarf_Die *die)
{
    Dwarf_Addr base, start, end;
    for (ptrdiff_t next = 0; (next = dwarf_ranges(die, next, &base, &start, &end)) > 0;)
        if (!was_discarded(start))
            range_index_add(ranges, start, end, die->addr);
}

static bool find_entry(SourceIndex *index, const GArray *ranges, uint64_t offset, Dwarf_Die *die)
{
    const IndexedRange *range = range_index_find(ranges, offset);
    return range && dwarf_die_addr_die(index->main.dwarf, (void *)range->value, die);
}

static bool find_listed_unit(Dwarf *dwarf, uint64_t offset, Dwarf_Die *unit)
{
    Dwarf_Aranges *ranges;
    size_t count;
    Dwarf_Addr start;
    Dwarf_Off entry;
    return !dwarf_getaranges(dwarf, &ranges, &count) &&
           !dwarf_getarangeinfo(dwarf_getarange_addr(ranges, offset), &start, NULL, &entry) &&
           !was_discarded(start) && dwarf_offdie(dwarf, entry, unit) &&
           dwarf_tag(unit) != DW_TAG_invalid;
}

static void list_units(SourceIndex *index)
{
    index->units = range_index_create();
    Dwarf_CU *at = NULL;
    Dwarf_Die unit;
    int result;
    while (!(result = dwarf_get_units(index->main.dwarf, at, &at, NULL, NULL, &unit, NULL))) {
        if (unit.addr && dwarf_tag(&unit) != DW_TAG_invalid)
            add_ranges(index->units, &unit);
        else
            note_trouble(index, UNREADABLE("a compilation unit"));
    }
    if (result < 0 || !at)
        note_trouble(index, UNREADABLE("a compilation unit"));
    range_index_sort(index->units);
}

/* clang writes no .debug_aranges, and a program may mix its units with others. */
static bool find_unit(SourceIndex *index, uint64_t offset, Dwarf_Die *unit)
{
    if (find_listed_unit(index->main.dwarf, offset, unit))
        return true;
    if (!index->units)
        list_units(index);
    return find_entry(index, index->units, offset, unit);
}

static void add_function(Dwarf_Die *function, void *ranges)
{
    add_ranges(ranges, function);
}

static bool find_function(SourceIndex *index, Dwarf_Die *unit, uint64_t offset, Dwarf_Die *function)
{
    GArray *ranges = g_hash_table_lookup(index->functions, unit->addr);
    if (!ranges) {
        ranges = range_index_create();
        unit_visit_functions(unit, add_function, ranges);
        range_index_sort(ranges);
        g_hash_table_insert(index->functions, unit->addr, ranges);
    }
    return find_entry(index, ranges, offset, function);
}

static bool find_inlined_call(Dwarf_Die *scope, uint64_t offset, unsigned depth, Dwarf_Die *call)
{
    Dwarf_Die die;
    if (depth > DIE_DEPTH_MAX || dwarf_child(scope, &die))
        return false;
    do {
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_inlined_subroutine && dwarf_haspc(&die, offset) > 0) {
            *call = die;
            return true;
        }
        /* A block's own ranges may be missing. */
        if (tag == DW_TAG_lexical_block && find_inlined_call(&die, offset, depth + 1, call))
            return true;
    } while (!dwarf_siblingof(&die, &die));
    return false;
}

static const char *function_name(SourceIndex *index, Dwarf_Die *die)
{
    Dwarf_Attribute attribute;
    Dwarf_Die origin;
    if (!dwarf_formref_die(dwarf_attr(die, DW_AT_abstract_origin, &attribute), &origin))
        origin = *die;
    char *name = g_hash_table_lookup(index->names, origin.addr);
    if (name)
        return name;
    g_autofree char *found = die_function_name(die);
    name = found ? g_string_chunk_insert_const(index->strings, found) : NULL;
    g_hash_table_insert(index->names, origin.addr, name);
    return name;
}

static const char *full_path(SourceIndex *index, Dwarf_Die *unit, const char *path)
{
    char *known = g_hash_table_lookup(index->full_paths, path);
    if (known || !path)
        return known;
    Dwarf_Attribute attribute;
    const char *folder = dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute));
    /* Reproducible builds record a relative folder, which says nothing of where the file is. */
    g_autofree char *full = path[0] == '/'               ? g_canonicalize_filename(path, "/")
                            : folder && folder[0] == '/' ? g_canonicalize_filename(path, folder)
                                                         : g_strdup(path);
    known = g_string_chunk_insert_const(index->strings, full);
    g_hash_table_insert(index->full_paths, (void *)path, known);
    return known;
}

static Dwarf_Line *find_row(SourceIndex *index, Dwarf_Die *unit, uint64_t offset)
{
    Dwarf_Lines *rows;
    size_t count;
    if (dwarf_getsrclines(unit, &rows, &count) && dwarf_hasattr(unit, DW_AT_stmt_list))
        note_trouble(index, UNREADABLE("a line table"));
    return dwarf_getsrc_die(unit, offset);
}

static SourceFrame place_of_row(SourceIndex *index, Dwarf_Die *unit, Dwarf_Line *row)
{
    int line;
    if (!row || dwarf_lineno(row, &line))
        return (SourceFrame){0};
    return (SourceFrame){.file = full_path(index, unit, dwarf_linesrc(row, NULL, NULL)),
                         .line = line};
}

static SourceFrame place_of_call(SourceIndex *index, Dwarf_Die *unit, Dwarf_Die *call)
{
    Dwarf_Attribute attribute;
    Dwarf_Word file, line;
    Dwarf_Files *files;
    if (dwarf_formudata(dwarf_attr(call, DW_AT_call_file, &attribute), &file) ||
        dwarf_formudata(dwarf_attr(call, DW_AT_call_line, &attribute), &line) ||
        dwarf_getsrcfiles(unit, &files, NULL))
        return (SourceFrame){0};
    return (SourceFrame){.file = full_path(index, unit, dwarf_filesrc(files, file, NULL, NULL)),
                         .line = line};
}

/* An entry's name may lack the parameters that a symbol's has. */
static const char *name_among(const GPtrArray *names, const char *wanted)
{
    for (unsigned i = 0; wanted && i < names->len; i++) {
        const char *name = names->pdata[i];
        if (g_str_has_prefix(name, wanted) && strchr("(", name[strlen(wanted)]))
            return name;
    }
    return NULL;
}

unsigned source_index_find(SourceIndex *index, uint64_t offset, const char *function,
                           const GPtrArray *other_names, SourceFrame frames[INLINE_DEPTH_MAX])
{
    Dwarf_Die unit, scopes[DIE_DEPTH_MAX]; /* the function, then each call inlined into the last */
    if (!index->main.dwarf || !find_unit(index, offset, &unit))
        return 0;
    bool has_entry = find_function(index, &unit, offset, &scopes[0]);
    if (has_entry && other_names->len)
        function = name_among(other_names, function_name(index, &scopes[0])) ?: function;
    Dwarf_Line *row = has_entry ? folded_code_row(&unit, &scopes[0], offset) : NULL;
    frames[0] = place_of_row(index, &unit, row ?: find_row(index, &unit, offset));
    frames[0].function = function;
    if (!has_entry)
        return 1;
    unsigned depth = 1;
    while (depth < DIE_DEPTH_MAX &&
           find_inlined_call(&scopes[depth - 1], offset, 0, &scopes[depth]))
        depth++;

    /* Past the limit, the innermost calls are left out: the program's own code is outermost. */
    unsigned count = MIN(depth, INLINE_DEPTH_MAX);
    for (unsigned i = 0; i < count; i++) {
        unsigned scope = count - 1 - i;
        if (scope + 1 < depth)
            frames[i] = place_of_call(index, &unit, &scopes[scope + 1]);
        frames[i].function = !scope && function ? function : function_name(index, &scopes[scope]);
    }
    return count;
}
