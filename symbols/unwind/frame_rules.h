/* A module's frame rules. Each is worked out once and then serves every process that maps the
 * module, at any address, so nothing is set up per process or flushed when code is unmapped. */
#pragma once

#include "symbols/elf/module.h"
#include "symbols/unwind/expression.h"

typedef struct FrameRules FrameRules;

/* `after_call` says that `offset` is a return address. Never NULL; lives as long as the module. */
const FrameRule *frame_rules_find(Module *module, const Arch *arch, uint64_t offset,
                                  bool after_call);
/* As cfi_evaluate, where frame_rules_find has given RULE_EXPRESSION. */
bool frame_rules_evaluate(CodeAddress code, ExpressionFrame *callee,
                          uint64_t caller[REGISTER_COUNT], bool *is_signal);

/* The CODE_BEFORE_BYTES that end at `offset`, or as many as the module has. */
Bytes module_code_before(const Module *module, uint64_t offset);
/* Whether the call that returns to `offset` was made by a thread's first function. */
bool module_call_is_outermost(const Module *module, const Arch *arch, uint64_t offset);
