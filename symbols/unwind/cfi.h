/* Frame rules from DWARF call frame information: .eh_frame, then .debug_frame. */
#pragma once

#include "symbols/elf/dwarf_view.h"
#include "symbols/elf/module_set.h"
#include "symbols/unwind/expression.h"

typedef struct {
    const Module *module;
    Elf *elf;
    Dwarf_CFI *eh_frame;
    DwarfView debug_frame; /* opened when first needed */
} Cfi;

void cfi_init(Cfi *cfi, const Module *module);
void cfi_deinit(Cfi *cfi);
bool cfi_find_rule(Cfi *cfi, const Arch *arch, uint64_t offset, FrameRule *rule);
/* Steps out of a frame whose rule is RULE_EXPRESSION. Fills in the callee's CFA on the way. */
bool cfi_evaluate(Cfi *cfi, uint64_t offset, ExpressionFrame *callee,
                  uint64_t caller[REGISTER_COUNT], bool *is_signal);
