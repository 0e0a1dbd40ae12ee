#include "symbols/unwind/frame_rules.h"

#include "symbols/runtimes/go_table.h"
#include "symbols/unwind/cfi.h"

/* How far a loader's entry code, which has no tables, reaches past the entry point. */
#define ENTRY_CODE_BYTES 96

struct FrameRules {
    const Arch *arch;
    GHashTable *known; /* 2 * offset + after_call -> FrameRule * */
    GoTable go;
    Cfi cfi;
};

static void frame_rules_destroy(FrameRules *rules)
{
    cfi_deinit(&rules->cfi);
    g_hash_table_unref(rules->known);
    g_free(rules);
}

static FrameRules *frame_rules_create(Module *module, const Arch *arch)
{
    FrameRules *rules = g_new0(FrameRules, 1);
    rules->arch = arch;
    module->destroy_rules = frame_rules_destroy;
    rules->known = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    if (module_intact(module)) {
        go_table_init(&rules->go, module->file);
        cfi_init(&rules->cfi, module);
    }
    return rules;
}

Bytes module_code_before(const Module *module, uint64_t offset)
{
    const Segment *segment = module->file ? elf_file_segment_at(module->file, offset - 1) : NULL;
    if (!segment || !segment->executable)
        return (Bytes){0};
    uint64_t end = offset - segment->address, size = MIN(end, CODE_BEFORE_BYTES);
    return bytes_slice(segment->bytes, end - size, size);
}

static bool is_entry_code(const Module *module, uint64_t offset)
{
    return module->file->entry && offset - module->file->entry < ENTRY_CODE_BYTES;
}

bool module_call_is_outermost(const Module *module, const Arch *arch, uint64_t offset)
{
    Bytes before = module_code_before(module, offset);
    return arch->ends_with_call(before) &&
           (is_entry_code(module, offset) || arch->marks_outermost(before));
}

static void work_out(Module *module, uint64_t offset, bool after_call, FrameRule *rule)
{
    FrameRules *rules = module->rules;
    const Arch *arch = rules->arch;
    const Segment *segment = elf_file_segment_at(module->file, offset - after_call);
    if (!segment)
        return;
    uint64_t within = offset - segment->address;
    if (arch_signal_rule(arch, bytes_from(segment->bytes, within), rule) ||
        go_table_find_rule(&rules->go, arch, offset - after_call, rule) ||
        cfi_find_rule(&rules->cfi, arch, offset - after_call, rule))
        return;
    /* makecontext plants the start of a function as the return address of a new stack. */
    if (after_call && !arch->ends_with_call(module_code_before(module, offset)) &&
        cfi_find_rule(&rules->cfi, arch, offset, rule))
        *rule = (FrameRule){.kind = RULE_OUTERMOST};
    else if (!arch->infer_rule || !arch->infer_rule(segment->bytes, within, after_call, rule))
        *rule = (FrameRule){.kind = RULE_UNKNOWN};
}

const FrameRule *frame_rules_find(Module *module, const Arch *arch, uint64_t offset,
                                  bool after_call)
{
    static const FrameRule unknown = {.kind = RULE_UNKNOWN};
    if (!module->file || module->file->is_64_bit != (arch->word_bytes == 8))
        return &unknown;
    if (!module->rules)
        module->rules = frame_rules_create(module, arch);

    void *key = GSIZE_TO_POINTER(2 * offset + after_call);
    FrameRule *known = g_hash_table_lookup(module->rules->known, key);
    if (known)
        return known;
    if (!module_intact(module))
        return &unknown;
    FrameRule rule = unknown;
    work_out(module, offset, after_call, &rule);
    known = g_memdup2(&rule, sizeof rule - sizeof rule.saved + rule.count * sizeof(Recovery));
    g_hash_table_insert(module->rules->known, key, known);
    return known;
}

bool frame_rules_evaluate(CodeAddress code, ExpressionFrame *callee,
                          uint64_t caller[REGISTER_COUNT], bool *is_signal)
{
    return module_intact(code.module) &&
           cfi_evaluate(&code.module->rules->cfi, code.offset, callee, caller, is_signal);
}
