#include "output/export/formats.h"
#include "profile/query/function_name.h"
#include "tests/output/sample.h"

static const char *trimmed(const char *frames, Query query)
{
    g_autoptr(Profile) profile = sample(text_of("%s 1", frames));
    const char *line = format_of(profile, query, folded_write);
    return text_of("%.*s", (int)(strrchr(line, ' ') - line), line);
}

Test(trim, stacks_run_from_the_allocators_caller_to_the_start_function)
{
    static const char *const cases[][2] = {
        {"_start;__libc_start_main_impl;__libc_start_call_main;main;f;__GI___libc_malloc;"
         "_int_malloc;sysmalloc;__GI___mmap64",
         "main;f"},
        {"?;__libc_start_main@libc.so.6;?@libc.so.6;?@app;malloc;?@libc.so.6;mmap", "app+0x1a2b"},
        {"clone3;start_thread;start;f;operator new[](unsigned long);malloc", "start;f"},
        {"?@libc.so.6;?@libc.so.6;work;calloc", "work"},
        {"__clone;start;work;__libc_malloc_impl;mmap", "work"},
        {"main;start_thread;pthread_create;mmap", "main;start_thread;pthread_create"},
        {"clone3;start_thread;?@libstdc++.so.6;std::thread::_State_impl<X>::_M_run();work();malloc",
         "work()"},
        {"main;std::rt::lang_start;std::sys::backtrace::__rust_begin_short_backtrace;app::main;"
         "alloc::alloc::alloc;__rdl_alloc;malloc",
         "app::main"},
        {"runtime.goexit;runtime.main;main.main;runtime.makeslice;runtime.mallocgc;runtime.sysMap",
         "main.main"},
        {"runtime.systemstack;runtime.(*mheap).alloc.func1;runtime.sysMapOS",
         "runtime.systemstack"},
        {"main;f;?@/lib/libjemalloc.so.2;?@/lib/libjemalloc.so.2;mmap", "main;f"},
        {"main;f;je_malloc_default;extent_grow;pages_map;mmap", "main;f"},
        {"main;f;tc_newarray;GrowHeap;sbrk", "main;f"},
        {"main;mi_write;mi_malloc_aligned;unix_mmap;mmap", "main;mi_write"},
        {"main;list_resize;PyMem_Realloc;new_arena;mmap", "main;list_resize"},
        {"main;f;sysmalloc_mmap.constprop.0;mmap", "main;f"},
        {"main;f;__memset_avx2_unaligned_erms", "main;f"},
        {"main;f;?@libc.so.6", "main;f"},
        {"main;memset_pool", "main;memset_pool"},
        {"main.f;runtime.memmove", "main.f"},
        {"main;run;main;f;mmap", "main;run;main;f"},
        {"main;malloc_stats_of_mine;mmap", "main;malloc_stats_of_mine"},
        {"[cut short];?@libc.so.6;f;mmap", "[cut short];libc.so.6+0x1a2b;f"},
        {"[cut short];libc_start_main_stage2;main;mmap", "main"},
        {"[cut short];malloc;mmap", "[cut short];malloc"},
        {"[by mapping];_start;__libc_start_main;main;mmap", "[by mapping];main"},
        {"[by mapping];[exec]", "[by mapping];[exec]"},
        {"clone3;start_thread;mmap", "mmap"},
        {"_start", "_start"},
        {"[cut short]", "[cut short]"},
        {"", "[no stack]"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_text(trimmed(cases[i][0], QUERY_DEFAULTS), cases[i][1]);
}

Test(trim, depth_counts_below_the_allocation_functions)
{
    Query query = QUERY(.metric = METRIC_RESIDENT, .depth = 2);
    assert_text(trimmed("[by mapping];main;a;b;c;malloc;mmap", query), "[by mapping];b;c");
    query.alloc_fns = (char *[]){"ns::pool*", NULL};
    assert_text(trimmed("main;a;b;void* ns::pool<int>(int);c;malloc", query), "a;b");
}

Test(trim, names_match_with_or_without_their_signature)
{
    cr_assert(function_matches("ns::get", "int ns::get<int>(char const*) const"));
    cr_assert(function_matches("ns::get(int)", "ns::get(int)"));
    cr_assert(function_matches("grow", "grow.part.0"));
    cr_assert_not(function_matches("get", "ns::get(int)"));
    cr_assert_not(function_matches("*", NULL));
    cr_assert(function_is_plumbing("__libc_calloc"));
    cr_assert_not(function_is_plumbing("main"));
}

Test(trim, short_names_keep_what_tells_functions_apart)
{
    static const char *const cases[][2] = {
        {"void std::vector<int, std::allocator<int> >::grow<int>(int&&)", "std::vector::grow"},
        {"(anonymous namespace)::f(int) [clone .cold]", "(anonymous namespace)::f"},
        {"Set<int>::operator<<(int)", "Set::operator<<"},
        {"Set<int>::operator()(int) const", "Set::operator()"},
        {"f()::{lambda(int)#1}::operator()(int) const", "f()::{lambda(int)#1}::operator()"},
        {"<alloc::vec::Vec<T> as core::clone::Clone>::clone",
         "<alloc::vec::Vec as core::clone::Clone>::clone"},
        {"main.(*Cache).Put", "main.(*Cache).Put"},
        {"JS:*grow /app/main.js:3:14", "JS:*grow /app/main.js:3:14"},
        {"py::<module>:/app/main.py", "py::<module>:/app/main.py"},
        {"py::f.<locals>.g:/app/main.py", "py::f.<locals>.g:/app/main.py"},
        {"JS:~ <anonymous>:1:1", "JS:~ <anonymous>:1:1"},
        {"main.coldStart", "main.coldStart"},
        {"a<b", "a<b"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *name = function_short_name(cases[i][0]);
        assert_text(name, cases[i][1]);
    }
}

static const char *refusal(Query query)
{
    g_autoptr(Profile) profile = sample_full();
    profile->unavailable[METRIC_HEAP] = "the program is static";
    g_autoptr(GError) error = NULL;
    cr_assert_null(selection_create(profile, &query, &error));
    return text_of("%s", error->message);
}

Test(selection, a_refusal_names_what_there_is)
{
    assert_contains(refusal(QUERY(.metric = METRIC_HEAP)), "the program is static");
    assert_contains(refusal(QUERY(.at = "cold")), "labels: warm");
    assert_contains(refusal(QUERY(.at = "0")), "those that do: 1, 2, 3");
    assert_contains(refusal(QUERY(.at = "4")), "has 4");
    assert_contains(refusal(QUERY(.process = "ld")), "it has: app, cc");
    assert_contains(refusal(QUERY(.process = "101")), "give its name");
}

Test(selection, finds_moments_and_processes)
{
    g_autoptr(Profile) profile = sample_full();
    static const struct {
        const char *at, *process;
        uint64_t mib;
    } cases[] = {{NULL, NULL, 100}, {"exit", NULL, 50}, {"warm", NULL, 70},
                 {"1", NULL, 70},   {NULL, "cc", 9},    {NULL, "102", 9}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        Query query = QUERY(.metric = METRIC_COUNT, .at = cases[i].at, .process = cases[i].process);
        assert_equal(folded_bytes(format_of(profile, query, folded_write), ""), cases[i].mib * MIB);
    }
}
