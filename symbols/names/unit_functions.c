#include "symbols/names/unit_functions.h"

#include "symbols/names/die_name.h"

#include <dwarf.h>

/* Functions can be anywhere: a lambda's is in a class in a block in another function. */
static void visit_children(Dwarf_Die *parent, unsigned depth, VisitFunction *visit, void *context)
{
    Dwarf_Die die;
    if (depth > DIE_DEPTH_MAX || dwarf_child(parent, &die))
        return;
    do {
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_subprogram)
            visit(&die, context);
        if (tag != DW_TAG_inlined_subroutine && tag != DW_TAG_enumeration_type)
            visit_children(&die, depth + 1, visit, context);
    } while (!dwarf_siblingof(&die, &die));
}

void unit_visit_functions(Dwarf_Die *unit, VisitFunction *visit, void *context)
{
    visit_children(unit, 0, visit, context);
}
