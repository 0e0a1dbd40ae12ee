#include "profile/compare/stacks.h"
#include "tests/gate/sketch.h"

static void append_changes(GString *out, const Changes *changes)
{
    for (unsigned i = 0; i < changes->largest->len; i++) {
        const StackChange *change = &g_array_index(changes->largest, StackChange, i);
        g_string_append_printf(out, "%s%+ld %s", out->len ? ", " : "",
                               stack_change_bytes(change) / (int64_t)MIB,
                               change->frames[0].function ?: change->frames[0].module);
    }
}

static StackChanges *changes_between(const Profile *base, const Profile *new)
{
    g_autoptr(Selection) from = selection_create(base, &QUERY_DEFAULTS, NULL);
    g_autoptr(Selection) to = selection_create(new, &QUERY_DEFAULTS, NULL);
    return compare_stacks(from, to, (StackMatching){0});
}

/* `expected` lists each change in MiB with its innermost frame. */
static void assert_changes(const char *base_stacks, const char *new_stacks, const char *expected)
{
    g_autoptr(Profile) base = sketch(base_stacks), new = sketch(new_stacks);
    g_autoptr(StackChanges) changes = changes_between(base, new);
    g_autoptr(GString) text = g_string_new(NULL);
    append_changes(text, &changes->grew);
    append_changes(text, &changes->shrank);
    cr_assert_str_eq(text->str, expected, "'%s', not '%s'", text->str, expected);
}

Test(stacks, largest_first_whatever_the_lines_and_addresses)
{
    assert_changes("main;a 10M\nmain;b 10M\nmain;c 10M\nmain;old 20M",
                   "main;c 8M\nmain;b 15M\nmain;a 4M\nmain;a 7M\nmain;fresh 30M",
                   "+30 fresh, +5 b, +1 a, -20 old, -2 c");
}

Test(stacks, spellings_of_one_function)
{
    static const char *const pairs[][2] = {
        {"f", "f.isra.0"},
        {"f.constprop.1", "f.lto_priv.0"},
        {"f", "f;f.part.0;f.cold"},
        {"ns::f(int)", "ns::f(long) const [clone .cold]"},
        {"void f<long int>()", "void f<long>()"},
        {"app::f::h0123456789abcdef", "app::f::hfedcba9876543210"},
        {"app[1234567890abcdef]::f", "app[abc4567890abcde]::f"},
        {"(anonymous namespace)::f()", "+f"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(pairs); i++)
        assert_changes(text_of("main;%s 9M", pairs[i][0]), text_of("main;%s 9M", pairs[i][1]), "");
    assert_changes("main;A::init() 9M", "main;B::init() 9M", "+9 B::init(), -9 A::init()");
}

Test(stacks, inlining_without_debug_information)
{
    const char *plain = "main;f 10M\nmain;g 20M\nmain 1M\nmain;h 5M";
    assert_changes(plain, "main 31M\nmain;h 5M", "");
    assert_changes("main 31M\nmain;h 5M", plain, "");
    assert_changes(plain, "main 31M\nmain;h 8M", "+3 h");
    assert_changes(plain, "main 33M\nmain;h 5M", "+2 main");
    assert_changes("main 30M", "main;f 10M\nmain;g 20M\nmain;leak 3M", "+3 leak");
    assert_changes("main;load;wrap 10M", "main;load 11M", "+1 wrap");
    assert_changes("main;a;tail;b 9M\nmain;tail 1M", "main;a;b 9M\nmain;tail 1M", "");
}

Test(stacks, the_inside_of_a_container_does_not_count)
{
    assert_changes(
        "main;load;std::vector<int>::push_back(int);std::_Vector_base<int>::_M_allocate(long) 8M",
        "main;load;std::vector<int>::_M_realloc_append(int) 32M", "+24 load");
}

Test(stacks, a_new_function_is_not_folded_into_its_caller)
{
    assert_changes("main 30M", "main 30M\nmain;leak 3M", "+3 leak");
    assert_changes("main 30M", "main 29M\nmain;leak 3M\nmain;more 5M", "+5 more, +3 leak, -1 main");
}

Test(stacks, deep_stacks_are_cut_at_different_callers)
{
    g_autoptr(GString) callers = g_string_new("main");
    for (int i = 0; i < 40; i++)
        g_string_append_printf(callers, ";c%d", i);
    assert_changes(text_of("%s;x;y;f 9M", callers->str), text_of("%s;f 9M", callers->str), "");
}

Test(stacks, stripped_builds_compare_by_module)
{
    assert_changes("/old/app-1;/old/app-1 5M\n/old/app-1;/lib/libz.so.1.2 5M",
                   "/new/app-2 5M\n/new/app-2;/usr/lib/libz.so.1.3 7M", "+2 /usr/lib/libz.so.1.3");
    assert_changes("main;f 5M\nmain;g 5M", "/new/stripped 11M", "+1 /new/stripped");
}

static const char *random_stacks(GRand *random)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (int line = 0; line < 40; line++) {
        g_string_append(text, line ? "\nmain" : "main");
        for (int depth = g_rand_int_range(random, 0, 4); depth > 0; depth--)
            g_string_append_printf(text, ";f%d", g_rand_int_range(random, 0, 6));
        g_string_append_printf(text, " %dK", g_rand_int_range(random, 1, 1000));
    }
    return text_of("%s", text->str);
}

Test(stacks, changes_add_up_to_the_change_in_the_total)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(4);
    for (int round = 0; round < 200; round++) {
        g_autoptr(Profile) base = sketch(random_stacks(random)),
                           new = sketch(random_stacks(random));
        g_autoptr(StackChanges) changes = changes_between(base, new);
        assert_equal(changes->grew.bytes - changes->shrank.bytes,
                     history_exit(new->history)->totals.bytes[METRIC_ANON] -
                         history_exit(base->history)->totals.bytes[METRIC_ANON]);
    }
}
