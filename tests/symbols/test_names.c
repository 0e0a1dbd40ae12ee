#include "profile/query/function_name.h"
#include "profile/query/origin.h"
#include "symbols/names/demangle.h"
#include "tests/symbols/modules.h"

#include <unistd.h>

TestSuite(names, .init = modules_set_up, .fini = modules_tear_down);

#define PROGRAM "gcc -O2 -g -pthread \"$F/paths.c\""

/* Looks through `outer` for the call that is inlined into it. */
static bool knows_inlined_call(Module *module, uint64_t outer)
{
    SourceFrame frames[INLINE_DEPTH_MAX] = {0};
    uint64_t offset = outer;
    while (offset < outer + 16 && namer_source(namer, (CodeAddress){module, offset}, frames) != 2)
        offset++;
    if (offset == outer + 16)
        return false;
    cr_assert_str_eq(frames[0].function, "inlined");
    cr_assert_str_eq(frames[1].function, "outer");
    cr_assert_str_eq(frames[0].file, SOURCE_DIR "/tests/symbols/fixtures/paths.c");
    assert_equal(frames[0].line, line_labelled("paths.c", "in inlined"));
    assert_equal(frames[1].line, line_labelled("paths.c", "in outer"));
    return true;
}

Test(names, every_form_of_debug_information_gives_lines)
{
    static const char *const recipes[] = {
        "cp whole p",
        "objcopy --compress-debug-sections=zlib whole p",
        "objcopy --compress-debug-sections=zlib-gnu whole p",
        "objcopy --compress-debug-sections=zstd whole p || cp whole p", /* binutils 2.40 */
        "objcopy --only-keep-debug --compress-debug-sections whole beside.debug;"
        "objcopy -S --add-gnu-debuglink=beside.debug whole p",
        "objcopy -R .note.gnu.build-id whole no-id; mkdir .debug; cp no-id .debug/by-checksum;"
        "objcopy -S --add-gnu-debuglink=.debug/by-checksum no-id p",
        "cp whole p; cp whole twin; dwz -m common.debug -M common.debug p twin; test -s "
        "common.debug",
    };
    shell(PROGRAM " -o whole");
    uint64_t outer = symbol_address("whole", "outer");
    for (size_t i = 0; i < G_N_ELEMENTS(recipes); i++) {
        shell("rm -f p; %s", recipes[i]);
        Module *module = open_module("p");
        cr_assert(knows_inlined_call(module, outer), "after %s", recipes[i]);
        cr_assert_null(namer_trouble(namer, module), "after %s", recipes[i]);
    }
}

static const char *trouble_at(uint64_t offset)
{
    Module *module = open_module("p");
    SourceFrame frames[INLINE_DEPTH_MAX];
    unsigned count = namer_source(namer, (CodeAddress){module, offset}, frames);
    cr_assert_str_eq(frames[count - 1].function, "outer");
    return namer_trouble(namer, module) ?: "(none)";
}

Test(names, debug_information_that_cannot_be_read_is_reported)
{
    static const struct {
        const char *option, *section;
        unsigned offset;
        const char *trouble;
    } cases[] = {
        {"--compress-debug-sections", ".debug_info", 0, "compressed in an unknown way"},
        {"--compress-debug-sections", ".debug_line", 12, "impossible size"},
        {"", ".debug_info", 4, "a compilation unit"},
        {"", ".debug_line", 4, "a line table"},
    };
    shell(PROGRAM " -o whole; strip -g whole -o p");
    uint64_t outer = symbol_address("whole", "outer");
    cr_assert_str_eq(trouble_at(outer), "(none)");
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        shell("objcopy %s whole p", cases[i].option);
        overwrite_section(cases[i].section, cases[i].offset, "\\177\\177");
        assert_contains(trouble_at(outer), cases[i].trouble);
    }
    /* libdw would wait on the FIFO, if it were left to look for the file. */
    shell("cp whole p; dwz -m common -M \"$PWD/common\" p whole; rm common; mkfifo common");
    assert_contains(trouble_at(outer), "missing");
}

Test(names, a_forgotten_module_is_read_afresh)
{
    shell("echo 1000 100 old > map");
    Module *module = module_set_open_generated(modules, scratch_path("map"), getuid());
    cr_assert_str_eq(function_at(module, 0x1000), "old");
    shell("echo 1000 100 new > map");
    namer_forget(namer, module);
    cr_assert_str_eq(function_at(module, 0x1000), "new");
}

Test(names, every_compiler_gives_lines)
{
    static const char *const compilers[] = {
        "gcc -gdwarf-4",   "gcc -flto",
#ifdef __x86_64__
        "gcc -m32 -gz",
#endif
        "clang -gdwarf-5", "clang -gdwarf-4 -ffunction-sections -fuse-ld=lld -Wl,--gc-sections",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(compilers); i++) {
        shell("%s -O2 -g -pthread \"$F/paths.c\" -o p", compilers[i]);
        cr_assert(knows_inlined_call(open_module("p"), symbol_address("p", "outer")), "%s",
                  compilers[i]);
    }
}

Test(names, debug_files_are_found_by_build_id_under_the_programs_root)
{
    shell(PROGRAM " -Wl,--build-id=0xabcdef12 -o whole; strip whole -o p;"
                  "mkdir -p root/usr/lib/debug/.build-id/ab;"
                  "cp whole root/usr/lib/debug/.build-id/ab/cdef12.debug");
    Module *module = module_set_open_file(modules, "/p", scratch_path("p"), scratch_path("root"));
    shell("rm -r root");
    cr_assert(knows_inlined_call(module, symbol_address("whole", "outer")));
}

Test(names, the_debug_file_of_another_build_is_refused)
{
    static const char *const ids[] = {"sha1", "none"};
    for (size_t i = 0; i < G_N_ELEMENTS(ids); i++) {
        shell(PROGRAM " -Wl,--build-id=%s -o p.debug;"
                      "objcopy -S --add-gnu-debuglink=p.debug p.debug p; cp p.debug whole;" PROGRAM
                      " -Wl,--build-id=%s -Douter=wrong -o p.debug",
              ids[i], ids[i]);
        cr_assert_str_eq(function_at(open_module("p"), symbol_address("whole", "outer")), "(none)");
    }
}

Test(names, an_embedded_symbol_table_is_read)
{
    shell(PROGRAM " -o whole; objcopy --only-keep-debug whole mini; strip -g mini; xz mini;"
                  "objcopy -S --add-section .gnu_debugdata=mini.xz whole p");
    cr_assert_str_eq(function_at(open_module("p"), symbol_address("whole", "outer")), "outer");
}

Test(names, stripped_code_never_takes_a_neighbours_name)
{
    shell("gcc -O1 -shared -fPIC \"$F/plugin.c\" -o whole; strip whole -o none;"
          "strip -N first whole -o some");
    uint64_t first = symbol_address("whole", "first"), enter = symbol_address("whole", "enter");
    for (const char *const *name = (const char *const[]){"none", "some", NULL}; *name; name++) {
        cr_assert_str_eq(function_at(open_module(*name), first + 4), "(none)");
        cr_assert_str_eq(function_at(open_module(*name), enter + 4), "enter");
        cr_assert_str_eq(function_at(open_module(*name), enter + 200), "(none)");
    }
}

Test(names, the_public_alias_is_preferred)
{
    shell(PROGRAM " -static -o p");
    cr_assert_str_eq(function_at(open_module("p"), symbol_address("p", "__libc_malloc")), "malloc");
    cr_assert_str_eq(function_at(open_module("p"), symbol_address("p", "__mmap64")), "mmap");
}

/* Whatever version of Go is installed. */
Test(names, the_code_of_go_1_26_is_found_through_its_module_data)
{
    static const char *const linkers[] = {"-no-pie", "-pie", "-pie -fuse-ld=lld"};
    for (size_t i = 0; i < G_N_ELEMENTS(linkers); i++) {
        shell("gcc -nostdlib %s \"$F/go_module.s\" -o whole; strip whole -o p", linkers[i]);
        Module *module = open_module("p");
        cr_assert_str_eq(function_at(module, symbol_address("whole", "go_code")), "main.grow");
        cr_assert_str_eq(function_at(module, symbol_address("whole", "_start")), "(none)");
    }
}

Test(names, symbols_are_demangled)
{
    static const char *const cases[][2] = {
        {"_Znwm", "operator new(unsigned long)"},
        {"_ZN4shop4openIiEET_PKc.isra.0.cold", "shop::open<int>(char const*)"},
        {"_ZN4shop5stock17h0123456789abcdefE", "shop::stock"},
        {"_ZN4shop5stock17h0123456789abcdefE.llvm.123", "shop::stock"},
        {"_ZN10a..cold..B3new17h0123456789abcdefE", "a::cold::B::new"},
        {"_RNvNtCs1234_4shop5shelf5stock", "shop::shelf::stock"},
        {"pthread_create@@GLIBC_2.34", "pthread_create"},
        {"sysmalloc_mmap.constprop.0", "sysmalloc_mmap"},
        {"_Zbroken", "_Zbroken"},
        {"i", "i"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *name = demangle(cases[i][0]);
        cr_assert_str_eq(name, cases[i][1]);
    }
}

/* A template's arguments, each twice as long as the last once demangled. */
static const char *doubling(const char *digits)
{
    const char *arguments = "1AIiiE";
    for (; *digits; digits++)
        arguments = text_of("%sS0_IS%c_S%c_E", arguments, *digits, *digits);
    return arguments;
}

Test(names, long_symbols_are_demangled)
{
    g_autofree char *letters = g_strnfill(20000, 'a');
    g_autofree char *long_name = demangle(text_of("_Z20000%sv", letters));
    cr_assert_str_eq(long_name, text_of("%s()", letters));
    g_autofree char *member = demangle(text_of("_ZN4PackI%sE3runEv", doubling("123456789ABC")));
    g_autofree char *brief = function_short_name(member);
    cr_assert_str_eq(brief, "Pack::run");
    assert_contains(member, "...>");
}

Test(names, explosive_symbols_are_bounded)
{
    g_autofree char *pointers = g_strnfill(200000, 'P');
    g_autofree char *deep = demangle(text_of("_Z1f%si", pointers));
    cr_assert_leq(strlen(deep), 32 * KIB);
    g_autofree char *cut =
        demangle(text_of("_ZN4PackI%sE3runEv", doubling("123456789ABCDEFGHIJKLMNOPQRSTUVWXY")));
    cr_assert(g_str_has_prefix(cut, "Pack<A<int, int>, ") && strstr(cut, "...>"));
    cr_assert_lt(strlen(cut), 32 * KIB);
}

Test(names, folded_functions_have_the_name_and_line_of_one)
{
    static const char *const recipes[] = {
        "gcc -fno-ipa-icf -fuse-ld=lld -Wl,--icf=all",
        "gcc -fno-ipa-icf -fuse-ld=mold -Wl,--icf=all",
        "clang -fuse-ld=lld -Wl,--icf=all",
        "g++ -fno-ipa-icf -fuse-ld=lld -Wl,--icf=all",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(recipes); i++) {
        shell("%s -O2 -g -ffunction-sections \"$F/folded.c\" -o p", recipes[i]);
        uint64_t start = symbol_address("p", ".*apples.*");
        uint64_t twin = symbol_address("p", ".*figs.*"); /* a newer mold drops the symbol */
        assert_equal(twin ?: start, start);
        SourceFrame frames[INLINE_DEPTH_MAX];
        for (uint64_t offset = start; offset < start + 16; offset++) {
            assert_equal(namer_source(namer, (CodeAddress){open_module("p"), offset}, frames), 1);
            g_autofree char *name = function_bare_name(frames[0].function);
            assert_near(frames[0].line, line_labelled("folded.c", name), 2);
        }
    }
}

Test(names, the_runner_of_a_std_thread_names_its_callable)
{
#define GNU(types)                                                                                 \
    "std::thread::_State_impl<std::thread::_Invoker<std::tuple<" types "> > >::_M_run()"
    static const char *const cases[][2] = {
        {GNU("f(int, char)::{lambda(int)#2}, int"), "f(int, char)::{lambda(int)#2}"},
        {GNU("Job<int, char> "), "Job<int, char>"},
        {GNU("void (*)(int), int"), "(none)"},
        {GNU("std::function<void ()> "), "(none)"},
        {"std::__1::__thread_proxy[abi:v15]<std::__1::tuple<std::__1::unique_ptr<A, B>, "
         "main::$_0> >(void*)",
         "main::$_0"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *callable = function_thread_callable(cases[i][0]);
        cr_assert_str_eq(callable ?: "(none)", cases[i][1]);
    }
}

Test(names, rust_names_are_shortened_and_told_from_the_programs)
{
    static const struct {
        const char *name, *brief;
        Origin origin;
    } cases[] = {
        {"<<alloc::string::String as core::convert::From<&str>>::from as "
         "core::ops::function::FnOnce<(&str,)>>::call_once",
         "<<alloc::string::String as core::convert::From>::from as "
         "core::ops::function::FnOnce>::call_once",
         ORIGIN_LIBRARY},
        {"<fn() -> app::Row as core::ops::function::FnOnce<()>>::call_once",
         "<fn() -> app::Row as core::ops::function::FnOnce>::call_once", ORIGIN_LIBRARY},
        {"<str as alloc::borrow::ToOwned>::to_owned", NULL, ORIGIN_LIBRARY},
        {"<[app::Row]>::to_vec_in::<alloc::alloc::Global>", "<[app::Row]>::to_vec_in",
         ORIGIN_LIBRARY},
        {"alloc::slice::<impl [T]>::to_vec", NULL, ORIGIN_LIBRARY},
        {"<app::Row as core::clone::Clone>::clone", NULL, ORIGIN_PROGRAM},
        {"<str as app::Pad>::pad::<fn() -> u8>", "<str as app::Pad>::pad", ORIGIN_PROGRAM},
        {"py::<module>:app.py", NULL, ORIGIN_PROGRAM},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *brief = function_short_name(cases[i].name);
        cr_assert_str_eq(brief, cases[i].brief ?: cases[i].name);
        cr_assert_eq(frame_origin(&(Frame){.function = cases[i].name, .module = "/app"}),
                     cases[i].origin, "%s", brief);
    }
    Frame blanket = {.function = "<app::Row as alloc::string::ToString>::to_string",
                     .file = "/rustc/5980/library/alloc/src/string.rs"};
    cr_assert_eq(frame_origin(&blanket), ORIGIN_LIBRARY);
}

Test(names, a_perf_map_is_followed_as_it_grows)
{
    Module *module = module_set_open_generated(modules, scratch_path("map"), getuid());
    cr_assert_str_eq(function_at(module, 0x1000), "(none)");
    shell("printf '1000 100 JS:*old a.js\\r\\nnonsense\\n0x2000 0x10 Java.run()\\n3000 10 unfin' > "
          "map");
    namer_refresh(namer);
    cr_assert_str_eq(function_at(module, 0x10ff), "JS:*old a.js");
    cr_assert_str_eq(function_at(module, 0x1100), "(none)");
    cr_assert_str_eq(function_at(module, 0x2000), "Java.run()");
    cr_assert_str_eq(function_at(module, 0x3000), "(none)");

    shell("{ echo ished; yes 1 | head -n 100000 | tr '\\n' ' '; echo; echo 1040 10 new; } >> map");
    namer_refresh(namer);
    cr_assert_str_eq(function_at(module, 0x3000), "unfinished");
    cr_assert_str_eq(function_at(module, 0x1040), "new");
    cr_assert_str_eq(function_at(module, 0x1050), "JS:*old a.js");
    cr_assert_str_eq(function_at(module, 1), "(none)");
}

Test(names, a_perf_map_that_anyone_could_have_planted_is_ignored)
{
    shell("echo 1000 100 planted > map; ln -s map link");
    cr_assert_str_eq(
        function_at(module_set_open_generated(modules, scratch_path("link"), 0), 0x1000), "(none)");
    if (chown(scratch_path("map"), 12345, 0))
        cr_skip_test("only root can make a file that another user owns");
    const char *path = scratch_path("map");
    cr_assert_str_eq(function_at(module_set_open_generated(modules, path, 1), 0x1000), "(none)");
    cr_assert_str_eq(function_at(module_set_open_generated(modules, path, 12345), 0x1000),
                     "planted");
}
