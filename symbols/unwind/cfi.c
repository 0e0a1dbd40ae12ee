#include "symbols/unwind/cfi.h"

#include <dwarf.h>

/* Going by sections, libdw overlooks a search table that comes after .eh_frame, where gold and mold
 * put it, and then reads every entry. With the section headers cut off it goes by segments. */
static Elf *handle_without_sections(const ElfFile *file)
{
    Bytes whole = file_image_bytes(file->image), rest = elf_file_bytes_at(file, file->eh_frame_hdr);
    if (!file->eh_frame_hdr || !rest.size)
        return NULL;
    return elf_memory((char *)whole.data, rest.data + rest.size - whole.data);
}

void cfi_init(Cfi *cfi, const Module *module)
{
    *cfi = (Cfi){.module = module, .elf = handle_without_sections(module->file)};
    cfi->eh_frame = dwarf_getcfi_elf(cfi->elf);
    if (cfi->eh_frame)
        return;
    elf_end(cfi->elf);
    cfi->elf = elf_file_new_handle(module->file);
    cfi->eh_frame = dwarf_getcfi_elf(cfi->elf);
}

void cfi_deinit(Cfi *cfi)
{
    dwarf_view_deinit(&cfi->debug_frame);
    dwarf_cfi_end(cfi->eh_frame);
    elf_end(cfi->elf);
}

static Dwarf_CFI *debug_frame(Cfi *cfi)
{
    static const char *const sections[] = {".debug_frame", NULL};
    const ElfFile *file = module_file_with(cfi->module, sections[0]);
    if (file && !cfi->debug_frame.dwarf && !cfi->debug_frame.trouble)
        dwarf_view_init(&cfi->debug_frame, file, sections, NULL);
    return cfi->debug_frame.dwarf ? dwarf_getcfi(cfi->debug_frame.dwarf) : NULL;
}

/* libdw gives every rule as an expression. `load` comes in true if it yields where a value is
 * stored, not the value. Fails unless it is one register plus a constant, loaded at most once. */
static bool simplify(const Arch *arch, const Dwarf_Op *ops, size_t count, Recovery *recovery)
{
    uint64_t base = REGISTER_COUNT, offset = 0;
    unsigned loads = recovery->load;
    for (const Dwarf_Op *op = ops; op < ops + count; op++) {
        bool loaded = loads > recovery->load;
        if (op->atom == DW_OP_call_frame_cfa && op == ops && recovery->load) {
            base = REGISTER_CFA;
        } else if (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31 && !loaded) {
            base = op->atom - DW_OP_breg0;
            offset = op->number;
        } else if (op->atom == DW_OP_bregx && op->number < REGISTER_PC && !loaded) {
            base = op->number;
            offset = op->number2;
        } else if (op->atom == DW_OP_regx && op->number < REGISTER_PC && count == 1) {
            base = op->number;
            loads = 0;
        } else if (op->atom == DW_OP_plus_uconst && !loaded) {
            offset += op->number;
        } else if (op->atom == DW_OP_deref) {
            loads++;
        } else if (op->atom == DW_OP_stack_value) {
            loads--;
        } else {
            return false;
        }
    }
    *recovery = (Recovery){recovery->target, base, loads, (int32_t)offset};
    bool fits = arch->word_bytes == 4 || (int64_t)offset == recovery->offset;
    return fits && loads <= 1 && (base < arch->register_count || base == REGISTER_CFA);
}

typedef enum { COLUMN_UNDEFINED, COLUMN_UNCHANGED, COLUMN_SIMPLE, COLUMN_COMPLEX } Column;

static Column read_column(const Arch *arch, Dwarf_Frame *frame, int number, Recovery *recovery)
{
    Dwarf_Op storage[3], *ops;
    size_t count;
    if (dwarf_frame_register(frame, number, storage, &ops, &count))
        return COLUMN_COMPLEX;
    if (!count)
        return ops ? COLUMN_UNDEFINED : COLUMN_UNCHANGED;
    *recovery = recovery_load(number, 0, 0);
    return simplify(arch, ops, count, recovery) ? COLUMN_SIMPLE : COLUMN_COMPLEX;
}

static RuleKind translate(const Arch *arch, Dwarf_Frame *frame, FrameRule *rule)
{
    bool is_signal;
    int return_column = dwarf_frame_info(frame, NULL, NULL, &is_signal);
    if (return_column < 0)
        return RULE_UNKNOWN;
    Column pc = read_column(arch, frame, return_column, &rule->pc);
    if (pc == COLUMN_UNDEFINED)
        return RULE_OUTERMOST;
    if (pc == COLUMN_UNCHANGED && (unsigned)return_column >= arch->register_count)
        return RULE_UNKNOWN;
    if (pc == COLUMN_UNCHANGED)
        rule->pc = recovery_sum(REGISTER_PC, return_column, 0);

    Dwarf_Op *ops;
    size_t count;
    if (dwarf_frame_cfa(frame, &ops, &count) || !count)
        return RULE_UNKNOWN;
    if (pc == COLUMN_COMPLEX || !simplify(arch, ops, count, &rule->cfa))
        return RULE_EXPRESSION;

    for (unsigned number = 0; number < arch->register_count; number++) {
        Recovery *recovery = &rule->saved[rule->count];
        Column column = read_column(arch, frame, number, recovery);
        if (column == COLUMN_COMPLEX)
            return RULE_EXPRESSION;
        rule->count += column == COLUMN_SIMPLE;
    }
    return is_signal ? RULE_SIGNAL : RULE_TABLE;
}

/* To be freed; or NULL. */
static Dwarf_Frame *find_frame(Cfi *cfi, uint64_t offset)
{
    Dwarf_Frame *frame;
    if (cfi->eh_frame && !dwarf_cfi_addrframe(cfi->eh_frame, offset, &frame))
        return frame;
    Dwarf_CFI *other = debug_frame(cfi);
    return other && !dwarf_cfi_addrframe(other, offset, &frame) ? frame : NULL;
}

bool cfi_find_rule(Cfi *cfi, const Arch *arch, uint64_t offset, FrameRule *rule)
{
    g_autofree Dwarf_Frame *frame = find_frame(cfi, offset);
    if (!frame)
        return false;
    *rule = (FrameRule){0};
    rule->kind = translate(arch, frame, rule);
    return rule->kind != RULE_UNKNOWN;
}

/* Leaves *value alone unless the column has a rule that can be followed. */
static bool evaluate_column(Dwarf_Frame *frame, int number, const ExpressionFrame *callee,
                            uint64_t *value)
{
    Dwarf_Op storage[3], *ops;
    size_t count;
    if (dwarf_frame_register(frame, number, storage, &ops, &count))
        return false;
    if (count)
        return expression_fetch(callee, ops, count, value);
    if (ops || (unsigned)number >= callee->arch->register_count)
        return false;
    *value = callee->registers[number];
    return true;
}

bool cfi_evaluate(Cfi *cfi, uint64_t offset, ExpressionFrame *callee,
                  uint64_t caller[REGISTER_COUNT], bool *is_signal)
{
    g_autofree Dwarf_Frame *frame = find_frame(cfi, offset);
    Dwarf_Op *ops;
    size_t count;
    if (!frame || dwarf_frame_cfa(frame, &ops, &count) ||
        !expression_value(callee, ops, count, &callee->registers[REGISTER_CFA]))
        return false;
    for (unsigned number = 0; number < callee->arch->register_count; number++) {
        caller[number] = callee->registers[number];
        evaluate_column(frame, number, callee, &caller[number]);
    }
    /* The stack pointer is the CFA, unless its column has a rule. */
    unsigned sp = callee->arch->sp;
    if (caller[sp] == callee->registers[sp])
        caller[sp] = callee->registers[REGISTER_CFA];
    int return_column = dwarf_frame_info(frame, NULL, NULL, is_signal);
    return return_column >= 0 &&
           evaluate_column(frame, return_column, callee, &caller[REGISTER_PC]);
}
