#include "symbols/names/die_name.h"

#include "symbols/names/demangle.h"

#include <dwarf.h>
#include <glib.h>

#define REFERENCES_MAX 8

static const char *string_attribute(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

/* Only the declaration sits inside its namespaces and classes. */
static Dwarf_Die declaration_of(Dwarf_Die die)
{
    for (int i = 0; i < REFERENCES_MAX; i++) {
        Dwarf_Attribute attribute;
        Dwarf_Die next;
        if ((!dwarf_attr(&die, DW_AT_abstract_origin, &attribute) &&
             !dwarf_attr(&die, DW_AT_specification, &attribute)) ||
            !dwarf_formref_die(&attribute, &next))
            break;
        die = next;
    }
    return die;
}

/* Moves `scope` to that child of it which is, or holds, the wanted entry. */
static bool descend_towards(Dwarf_Die *scope, const Dwarf_Die *wanted)
{
    if (dwarf_child(scope, scope))
        return false;
    for (Dwarf_Die next; !dwarf_siblingof(scope, &next) && next.addr <= wanted->addr;)
        *scope = next;
    return true;
}

static const char *scope_name(Dwarf_Die *scope, const char *function)
{
    const char *name = string_attribute(scope, DW_AT_name);
    switch (dwarf_tag(scope)) {
    case DW_TAG_namespace:
        return name ?: "(anonymous namespace)";
    case DW_TAG_class_type:
    case DW_TAG_structure_type:
    case DW_TAG_union_type:
        return name ?: g_str_has_prefix(function, "operator()") ? "{lambda}" : "{unnamed type}";
    default:
        return name;
    }
}

static char *qualify(Dwarf_Die *die, const char *name)
{
    Dwarf_Die declaration = declaration_of(*die), scope;
    GString *text = g_string_new(NULL);
    bool has_scopes = dwarf_diecu(&declaration, &scope, NULL, NULL);
    for (int depth = 0; has_scopes && depth < DIE_DEPTH_MAX; depth++) {
        if (!descend_towards(&scope, &declaration) || scope.addr >= declaration.addr)
            break;
        const char *outer = scope_name(&scope, name);
        if (outer)
            g_string_append_printf(text, "%s::", outer);
    }
    return g_string_free(g_string_append(text, name), false);
}

static bool has_flat_names(Dwarf_Die *die)
{
    Dwarf_Die unit;
    int language = dwarf_diecu(die, &unit, NULL, NULL) ? dwarf_srclang(&unit) : DW_LANG_C;
    return language == DW_LANG_C || language == DW_LANG_C89 || language == DW_LANG_C99 ||
           language == DW_LANG_C11 || language == DW_LANG_Go;
}

char *die_function_name(Dwarf_Die *die)
{
    const char *symbol =
        string_attribute(die, DW_AT_linkage_name) ?: string_attribute(die, DW_AT_MIPS_linkage_name);
    if (symbol && (g_str_has_prefix(symbol, "_Z") || g_str_has_prefix(symbol, "_R")))
        return demangle(symbol);
    /* GCC gives no symbol to lambdas, or to what is private to one file. */
    const char *name = string_attribute(die, DW_AT_name);
    return !name || has_flat_names(die) ? g_strdup(name) : qualify(die, name);
}
