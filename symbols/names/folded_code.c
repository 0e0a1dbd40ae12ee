#include "symbols/names/folded_code.h"

#include "symbols/names/unit_functions.h"

#include <dwarf.h>
#include <glib.h>

typedef struct {
    const char *file;
    int line;
} Declaration;

typedef struct {
    uint64_t offset;
    GArray *declarations; /* of the wanted function, then of those that may share its code */
} Sharers;

/* dwarf_decl_file takes file 0 for none in older versions, though DWARF 5 uses it. */
static Declaration find_declaration(Dwarf_Die *function)
{
    Declaration declaration = {0};
    Dwarf_Attribute attribute;
    Dwarf_Word number;
    Dwarf_Die unit;
    Dwarf_Files *files;
    if (!dwarf_decl_line(function, &declaration.line) &&
        !dwarf_formudata(dwarf_attr_integrate(function, DW_AT_decl_file, &attribute), &number) &&
        dwarf_cu_die(attribute.cu, &unit, NULL, NULL, NULL, NULL, NULL, NULL) &&
        !dwarf_getsrcfiles(&unit, &files, NULL))
        declaration.file = dwarf_filesrc(files, number, NULL, NULL);
    return declaration;
}

/* Some linkers describe a folded function as discarded, others at the address of the kept one. */
static void add_if_sharer(Dwarf_Die *function, void *context)
{
    Sharers *sharers = context;
    Dwarf_Addr base, start, end;
    if (dwarf_ranges(function, 0, &base, &start, &end) > 0 &&
        (was_discarded(start) || dwarf_haspc(function, sharers->offset) > 0)) {
        Declaration declaration = find_declaration(function);
        g_array_append_val(sharers->declarations, declaration);
    }
}

/* A row is taken to be in the function that was declared last before it. */
static bool is_anothers(const GArray *declarations, Dwarf_Line *row)
{
    const char *file = dwarf_linesrc(row, NULL, NULL);
    int line = 0, nearest_line = 0;
    unsigned nearest = 0;
    dwarf_lineno(row, &line);
    for (unsigned i = 0; i < declarations->len; i++) {
        Declaration other = g_array_index(declarations, Declaration, i);
        if (other.line > nearest_line && other.line <= line && !g_strcmp0(other.file, file)) {
            nearest = i;
            nearest_line = other.line;
        }
    }
    return nearest > 0;
}

static Dwarf_Addr row_address(Dwarf_Lines *rows, size_t index)
{
    Dwarf_Addr address = 0;
    dwarf_lineaddr(dwarf_onesrcline(rows, index), &address);
    return address;
}

static size_t count_rows_up_to(Dwarf_Lines *rows, size_t count, uint64_t offset)
{
    size_t low = 0;
    while (low < count) {
        size_t middle = low + (count - low) / 2;
        if (row_address(rows, middle) <= offset)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

static bool ends_sequence(Dwarf_Lines *rows, size_t index)
{
    bool is_end;
    return dwarf_lineendsequence(dwarf_onesrcline(rows, index), &is_end) || is_end;
}

/* Each function that was folded had a sequence of its own, and they all end together. */
static bool is_folded(Dwarf_Lines *rows, size_t count, Dwarf_Die *function)
{
    Dwarf_Addr base, start, end;
    if (dwarf_ranges(function, 0, &base, &start, &end) <= 0)
        return false;
    unsigned ends = 0;
    for (size_t i = count_rows_up_to(rows, count, end); i-- > 0 && row_address(rows, i) == end;)
        ends += ends_sequence(rows, i);
    return ends > 1;
}

Dwarf_Line *folded_code_row(Dwarf_Die *unit, Dwarf_Die *function, uint64_t offset)
{
    Dwarf_Lines *rows;
    size_t count;
    if (dwarf_getsrclines(unit, &rows, &count) || !is_folded(rows, count, function))
        return NULL;
    g_autoptr(GArray) declarations = g_array_new(false, false, sizeof(Declaration));
    Declaration own = find_declaration(function);
    g_array_append_val(declarations, own);
    unit_visit_functions(unit, add_if_sharer, &(Sharers){offset, declarations});
    for (size_t i = count_rows_up_to(rows, count, offset); i-- > 0 && !ends_sequence(rows, i);)
        if (!is_anothers(declarations, dwarf_onesrcline(rows, i)))
            return dwarf_onesrcline(rows, i);
    return NULL;
}
