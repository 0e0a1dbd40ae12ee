#include "symbols/unwind/expression.h"
#include "tests/symbols/modules.h"

#include <dwarf.h>

#define FAILS 0xbad
enum { STACK = 0x1000, PC = 0x500b, BIAS = 0x400000, OPS_MAX = 10 };

typedef struct {
    uint64_t expected;
    uint64_t ops[OPS_MAX][2]; /* atom and operand; each is taken to be three bytes long */
} Case;

static void check(const Arch *arch, const Case *cases, size_t case_count)
{
    static const uint64_t words[] = {0x1122334455667788, 7};
    FakeMemory memory = {STACK, words, sizeof words};
    StackReader reader;
    stack_reader_init(&reader, read_fake_memory, &memory, arch->word_bytes);
    ExpressionFrame frame = {arch, &reader, BIAS, {[REGISTER_PC] = PC}};
    frame.registers[arch->sp] = STACK;
    for (size_t i = 0; i < case_count; i++) {
        Dwarf_Op ops[OPS_MAX];
        size_t count = 0;
        for (; count < OPS_MAX && cases[i].ops[count][0]; count++)
            ops[count] = (Dwarf_Op){cases[i].ops[count][0], cases[i].ops[count][1], 0, 3 * count};
        uint64_t value = FAILS;
        expression_value(&frame, ops, count, &value);
        cr_assert_eq(value, cases[i].expected, "case %zu gives %#lx", i, value);
    }
}

// clang-format off
Test(expressions, operations_give_their_values)
{
    static const Case cases[] = {
        /* What linkers write for the PLT. */
        {STACK + 16, {{DW_OP_breg7, 8}, {DW_OP_breg16}, {DW_OP_lit15}, {DW_OP_and}, {DW_OP_lit11},
                      {DW_OP_ge}, {DW_OP_lit3}, {DW_OP_shl}, {DW_OP_plus}}},
        {9, {{DW_OP_breg7, 8}, {DW_OP_deref}, {DW_OP_plus_uconst, 2}}},
        {0x7788, {{DW_OP_breg7}, {DW_OP_deref_size, 2}}},
        {BIAS + 5, {{DW_OP_addr, 5}}},
        {-3, {{DW_OP_consts, -7}, {DW_OP_lit2}, {DW_OP_div}}},
        {-2, {{DW_OP_lit8}, {DW_OP_neg}, {DW_OP_lit2}, {DW_OP_shra}}},
        {4, {{DW_OP_lit1}, {DW_OP_lit5}, {DW_OP_swap}, {DW_OP_minus}}},
        {6, {{DW_OP_lit1}, {DW_OP_lit2}, {DW_OP_lit7}, {DW_OP_rot}, {DW_OP_drop}, {DW_OP_minus}}},
        {1, {{DW_OP_lit1}, {DW_OP_lit2}, {DW_OP_lit3}, {DW_OP_pick, 2}}},
        {1, {{DW_OP_lit1}, {DW_OP_skip, 3}, {DW_OP_lit2}}},
        {0, {{DW_OP_lit9}, {DW_OP_lit1}, {DW_OP_minus}, {DW_OP_dup}, {DW_OP_bra, -12}}},
    };
    check(&arch_x86_64, cases, G_N_ELEMENTS(cases));
}

Test(expressions, values_have_the_width_of_the_program)
{
    static const Case cases[] = {
        {0x55667788, {{DW_OP_breg4}, {DW_OP_deref}}},
        {UINT32_MAX, {{DW_OP_lit0}, {DW_OP_not}}},
        {1, {{DW_OP_const4u, UINT32_MAX}, {DW_OP_lit0}, {DW_OP_lt}}},
        {PC, {{DW_OP_breg8}}},
    };
    check(&arch_i386, cases, G_N_ELEMENTS(cases));
}

Test(expressions, bad_ones_fail)
{
    static const Case cases[] = {
        {FAILS, {{DW_OP_lit1}, {DW_OP_plus}}},
        {FAILS, {{DW_OP_lit1}, {DW_OP_lit1}, {DW_OP_rot}}},
        {FAILS, {{DW_OP_lit1}, {DW_OP_lit0}, {DW_OP_mod}}},
        {FAILS, {{DW_OP_lit1}, {DW_OP_deref}}},
        {FAILS, {{DW_OP_bregx, 46}}},
        {FAILS, {{DW_OP_lit1}, {DW_OP_lit1}, {DW_OP_form_tls_address}}},
        {FAILS, {{DW_OP_lit1}, {DW_OP_skip, -3}}},
        {FAILS, {{DW_OP_lit1}, {DW_OP_skip, -6}}},
    };
    check(&arch_x86_64, cases, G_N_ELEMENTS(cases));
}
// clang-format on
