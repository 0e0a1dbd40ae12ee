/* The unwinder on stacks that are laid out here. */
#include "symbols/elf/module_set.h"
#include "symbols/unwind/cfi.h"
#include "symbols/unwind/x86_decode.h"
#include "tests/symbols/modules.h"

TestSuite(walk, .init = modules_set_up, .fini = modules_tear_down);

Test(walk, code_ranges_are_split_replaced_and_inherited)
{
    Module *generated = module_set_open_generated(modules, NULL, 0);
    Module *a = open_module("a"), *b = open_module("b");
    Unwinder *parent = unwinder_create(generated);
    unwinder_add_code(parent, 0x10000, 0x20000, 0x1000, a);
    unwinder_add_code(parent, 0x14000, 0x15000, 0, b);
    Unwinder *child = unwinder_fork(parent, generated);
    unwinder_remove_code(parent, 0x13000, 0x16000);

    cr_assert_eq(unwinder_locate(parent, 0x12fff).module, a);
    cr_assert_eq(unwinder_locate(parent, 0x13000).module, generated);
    cr_assert_eq(unwinder_locate(parent, 0x14000).module, generated);
    assert_equal(unwinder_locate(parent, 0x16000).offset, 0x7000);
    assert_equal(unwinder_locate(parent, 0x20000).offset, 0x20000);
    cr_assert_eq(unwinder_locate(child, 0x14000).module, b);

    unwinder_add_code(child, 0x14000, 0x15000, 0,
                      module_set_open_file(modules, "/memfd:jit (deleted)", NULL, NULL));
    cr_assert_eq(unwinder_locate(child, 0x14000).module, generated);
    unwinder_destroy(parent);
    unwinder_destroy(child);
}

static const char *names_of(const Backtrace *backtrace)
{
    const char *text = "";
    for (unsigned i = 0; i < backtrace->count; i++)
        text = text_of("%s%s ", text, namer_function(namer, backtrace->frames[i]) ?: "?");
    return text_of("%s%s", text, backtrace->cut_short ? "cut" : "end");
}

Test(walk, aarch64_signatures_signals_and_frame_pointers)
{
    shell("clang --target=aarch64-linux-gnu -nostdlib -static -fuse-ld=lld -Wl,-N,--image-base=0 "
          "\"$F/aarch64.s\" -o p");
    Unwinder *unwinder = unwinder_create(module_set_open_generated(modules, NULL, 0));
    enum { BASE = 0x400000, STACK = 0x7000000, FP = 29, LR, SP, PC };
    unwinder_add_code(unwinder, BASE, BASE + 0x1000, 0, open_module("p"));
#define AT(label) (BASE + symbol_address("p", label))

    /* Where each frame starts, in words. The signal interrupted `leaf`, called by `untabled`. */
    enum { SIGNAL = 4, SAVED = SIGNAL + 39, UNTABLED = 600, ROOMY = 608, FRAMELESS = 620 };
    uint64_t words[] = {
        [1] = AT("trampoline") | UINT64_C(0x5a) << 48,
        [SAVED + FP] = STACK + 8 * UNTABLED,
        [SAVED + LR] = AT("untabled_return"),
        [SAVED + SP] = STACK + 8 * UNTABLED,
        [SAVED + PC] = AT("leaf"),
        [UNTABLED] = STACK + 8 * (ROOMY + 2),
        [UNTABLED + 1] = AT("roomy_return"),
        [ROOMY + 3] = AT("frameless_return"),
        [FRAMELESS] = AT("start_return"),
    };
    Registers registers = {.abi = ABI_AARCH64,
                           .pc = AT("leaf"),
                           .general = {[FP] = STACK, [LR] = AT("signed_return"), [SP] = STACK}};
    FakeMemory memory = {STACK, words, sizeof words};
    Backtrace backtrace;
    unwinder_unwind(unwinder, &registers, read_fake_memory, &memory, 30, &backtrace);
    cr_assert_str_eq(names_of(&backtrace),
                     "leaf signed trampoline leaf untabled roomy frameless _start end");

    unwinder_unwind(unwinder, &registers, read_fake_memory, &memory, 2, &backtrace);
    cr_assert_str_eq(names_of(&backtrace), "leaf signed end");

    memory.size = 8 * ROOMY; /* as in a sample's partial copy */
    unwinder_unwind(unwinder, &registers, read_fake_memory, &memory, 30, &backtrace);
    cr_assert_str_eq(names_of(&backtrace), "leaf signed trampoline leaf untabled roomy cut");
    unwinder_destroy(unwinder);
}

Test(walk, a_frame_pointer_that_is_restored_by_a_move_is_found)
{
    enum { RBP = 6 };
#define STORE "\x48\x89\x6c\x24\x30"                      /* mov %rbp, 0x30(%rsp) */
#define RETURN "\x48\x8b\x6c\x24\x30\x48\x83\xc4\x38\xc3" /* and back; add $0x38, %rsp; ret */
    FrameRule rule;
    cr_assert(arch_x86_64.infer_rule((Bytes)BYTES_LITERAL(RETURN), 0, true, &rule));
    cr_assert(rule.count == 1 && rule.saved[0].target == RBP && rule.saved[0].offset == 0x30);
    cr_assert(arch_x86_64.infer_rule((Bytes)BYTES_LITERAL(STORE RETURN), 0, true, &rule));
    cr_assert_eq(rule.count, 0, "it is not saved yet");
}

Test(walk, rules_inferred_from_machine_code_agree_with_the_compilers)
{
    const char *libc = g_strchomp((char *)shell("gcc -print-file-name=libc.so.6"));
    Module *module = module_set_open_file(modules, libc, NULL, NULL);
    if (module->file->machine != EM_X86_64)
        cr_skip_test("rules are inferred only for x86-64");
    const Section *text = elf_file_section(module->file, ".text");
    Cfi cfi;
    cfi_init(&cfi, module);
    unsigned calls = 0, right = 0, wrong = 0;
    for (size_t at = 0; at < text->size;) {
        X86Instruction instruction = x86_decode(bytes_from(text->bytes, at));
        at += instruction.length;
        FrameRule known, inferred;
        if (instruction.effect != X86_CALL ||
            !cfi_find_rule(&cfi, &arch_x86_64, text->address + at - 1, &known))
            continue;
        calls++;
        if (arch_x86_64.infer_rule(text->bytes, at, true, &inferred)) {
            bool same =
                inferred.cfa.base == known.cfa.base && inferred.cfa.offset == known.cfa.offset;
            right += same;
            wrong += !same;
        }
    }
    cfi_deinit(&cfi);
    /* The rest are calls that never return, such as to abort. */
    cr_assert(right > calls * 0.75 && wrong < calls * 0.06, "%u right, %u wrong of %u", right,
              wrong, calls);
}
