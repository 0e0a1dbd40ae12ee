/* Real programs from each toolchain, under the real binary. */
#include "tests/symbols/build.h"

#define CUT_SHORT "[cut short]"

static const char *report(const char *format)
{
    return output_of(pagetrace("report", "--metric", "mapped", "--at", "exit", "--threshold", "0",
                               "--format", format, "p.json"));
}

#define profile(...)                                                                               \
    (output_of(pagetrace("-q", "-o", "p.json", "--depth", "100", __VA_ARGS__)), report("folded"))

/* The bytes of those stacks that match a glob. */
static uint64_t bytes_of(const char *folded, const char *glob)
{
    uint64_t bytes = 0;
    g_auto(GStrv) lines = g_strsplit(folded, "\n", -1);
    for (char **line = lines; *line && **line; line++) {
        char *space = strrchr(*line, ' ');
        *space = '\0';
        if (g_pattern_match_simple(glob, *line))
            bytes += strtoull(space + 1, NULL, 10);
    }
    return bytes;
}

/* An allocator may add its own records. */
static void assert_takes(const char *folded, const char *glob, unsigned mib)
{
    cr_assert_eq(bytes_of(folded, glob) / MIB, mib, "%s should have %u MiB in:\n%s", glob, mib,
                 folded);
}

/* Reports hide what is outside main, so this looks in the profile itself. */
static void assert_no_stack_is_cut_short(void)
{
    cr_assert(!strstr(scratch_read("p.json"), CUT_SHORT), "%s", report("folded"));
}

static void check_paths(const char *compiler)
{
    shell("%s -g -pthread \"$F/paths.c\" -o p", compiler);
    const char *folded = profile("./p");
    assert_takes(folded, "main;outer;inlined;inner", 1);
    assert_takes(folded, "main;realigned;allocate*", 2);
    assert_takes(folded, "worker", 3);
    assert_takes(folded, "main;interrupted;raise;*;handler", 4);
    assert_takes(folded, "main;interrupted_on_other_stack;raise;*;handler", 5);
    assert_no_stack_is_cut_short();
    const char *text = report("text");
    assert_contains(text, text_of("paths.c:%u", line_labelled("paths.c", "in inlined")));
    assert_contains(text, text_of("paths.c:%u", line_labelled("paths.c", "in outer")));
}

#define TOOLCHAIN(name, compiler)                                                                  \
    Test(toolchains, name)                                                                         \
    {                                                                                              \
        check_paths(compiler);                                                                     \
    }

TOOLCHAIN(gcc, "gcc -O2")
TOOLCHAIN(gcc_unoptimized, "gcc -O0")
TOOLCHAIN(gcc_no_pie, "gcc -O2 -no-pie")
TOOLCHAIN(gcc_static, "gcc -O2 -static")
TOOLCHAIN(gcc_static_pie, "gcc -O2 -static-pie")
TOOLCHAIN(gcc_debug_frame, "gcc -O2 -gz -fno-asynchronous-unwind-tables -fno-unwind-tables")
TOOLCHAIN(gcc_mold, "gcc -O2 -fuse-ld=mold")
TOOLCHAIN(clang, "clang -O2")
TOOLCHAIN(clang_lld, "clang -O2 -fuse-ld=lld")
TOOLCHAIN(musl, "musl-gcc -O2")
TOOLCHAIN(musl_static, "musl-gcc -O0 -static")

Test(toolchains, i386)
{
#ifndef __x86_64__
    cr_skip_test("32-bit x86 programs run only on x86-64");
#endif
    check_paths("gcc -O2 -m32");
}

Test(toolchains, cplusplus)
{
    shell("g++ -O2 -g \"$F/names.cc\" -o gcc; clang++ -O2 -g \"$F/names.cc\" -o clang");
    const char *stack = "main;shop::open<int>*;shop::(anonymous namespace)::Clerk::order*;"
                        "shop::Shelf<char>::stock*";
    assert_takes(profile("./gcc"), stack, 1);
    assert_takes(profile("./clang"), stack, 1);
}

Test(toolchains, a_std_thread_starts_in_the_function_that_it_was_given)
{
    static const char *const options[] = {"-O2 -Wl,-z,noseparate-code", "-O0 -g -static"};
    static const char *const starts[] = {"main::{lambda()#1}", "idle",       "hungry",
                                         "Clerk::wait",        "Clerk::run", "Clerk"};
    for (size_t i = 0; i < G_N_ELEMENTS(options); i++) {
        shell("g++ %s -pthread \"$F/threads.cc\" -o p", options[i]);
        output_of(pagetrace("-q", "-o", "p.json", "--stacks", "./p"));
        const char *view = output_of(pagetrace("report", "--view", "threads", "p.json"));
        for (size_t j = 0; j < G_N_ELEMENTS(starts); j++)
            assert_contains(view, text_of("KiB  %s\n", starts[j]));
    }
}

Test(toolchains, rust)
{
    static const char *const manglings[] = {"", "-C symbol-mangling-version=v0"};
    for (size_t i = 0; i < G_N_ELEMENTS(manglings); i++) {
        shell("/usr/bin/rustc -O -g %s \"$F/names.rs\" -o p", manglings[i]);
        assert_takes(profile("./p"),
                     "*names::main;names::shop::order;*names::shop::Shelf*::stock;*", 1);
        assert_no_stack_is_cut_short();
    }
}

#define GO_BUILD "GOCACHE=" TESTS_BUILD_DIR "/go-cache go build"

Test(toolchains, go)
{
    static const char *const options[] = {"", "-ldflags='-s -w'"};
    for (size_t i = 0; i < G_N_ELEMENTS(options); i++) {
        shell(GO_BUILD " %s -o p \"$F/goroutine.go\"", options[i]);
        const char *folded = profile("./p");
        cr_assert_geq(bytes_of(folded, "*main.worker;main.grow"), 256 * MIB, "%s", folded);
        assert_contains(report("text"),
                        text_of("goroutine.go:%u", line_labelled("goroutine.go", "in grow")));
        assert_no_stack_is_cut_short();
    }
}

Test(toolchains, go_with_cgo)
{
    static const char *const options[] = {
        "", "-buildmode=pie -ldflags='-s -w'",
        "-buildmode=pie -ldflags='-s -w -extldflags=-fuse-ld=lld'"};
    for (size_t i = 0; i < G_N_ELEMENTS(options); i++) {
        shell("CGO_ENABLED=1 CC=gcc " GO_BUILD " %s -o p \"$F/cgo/cgo.go\"", options[i]);
        const char *folded = profile("./p");
        cr_assert_geq(bytes_of(folded, "*main.main;main.grow"), 256 * MIB, "%s", folded);
        assert_takes(folded, "*main.main;*_Cfunc_call_c;*", 3);
        assert_contains(report("text"),
                        text_of("cgo.go:%u", line_labelled("cgo/cgo.go", "in grow")));
    }
}

Test(toolchains, node_with_a_perf_map)
{
    shell("cp \"$F/jit.js\" .; node --version");
    const char *folded =
        profile("node", "--perf-basic-prof", "--interpreted-frames-native-stack", "jit.js");
    json_t *summary = json_of(report("json"));
    remove(text_of("/tmp/perf-%d.map", (int)json_int_at(summary, "processes.0.pid")));
    assert_takes(folded, "*fillCache*allocateBuffer*", 64);
    assert_no_stack_is_cut_short();
}

Test(frames, a_dwarf_expression)
{
    static const char *const options[] = {"", "-static", "-g -fno-asynchronous-unwind-tables"};
    for (size_t i = 0; i < G_N_ELEMENTS(options); i++) {
        shell("gcc -O2 %s \"$F/expression.c\" -o p", options[i]);
        assert_takes(profile("./p"), "main;outer;computed;inner", 1);
    }
}

Test(frames, a_coroutine)
{
    shell("gcc -O2 \"$F/coroutine.c\" -o p");
    assert_takes(profile("./p"), "*coroutine", 1);
    assert_no_stack_is_cut_short();
}

Test(frames, the_loader_of_musl)
{
    shell("musl-gcc -O2 \"$F/host.c\" -o host; musl-gcc -O2 -shared -fPIC \"$F/plugin.c\" -o a.so");
    const char *folded = profile("./host", "./a.so");
    cr_assert_gt(bytes_of(folded, "main;call;dlopen*"), 0);
    assert_takes(folded, "main;call;enter;first", 1);
    assert_no_stack_is_cut_short();
}

Test(frames, the_vdso)
{
    shell("gcc -O2 \"$F/vdso.c\" -o p");
    assert_takes(profile("./p"), "main;ask_time;clock_gettime*;handler", 1);
}

Test(frames, a_smashed_stack_is_cut_short_and_a_deep_one_is_not)
{
    shell("gcc -O2 \"$F/smashed.c\" -o p");
    const char *folded = profile("./p");
    assert_takes(folded, CUT_SHORT ";smashed", 1);
    assert_contains(scratch_read("p.json"), CUT_SHORT);
    assert_takes(folded, "recurse;*;recurse", 2);
}

/* With a larger alignment, the loader would not reuse an address. */
#define PLUGIN "gcc -O2 -shared -fPIC -Wl,-z,max-page-size=$(getconf PAGESIZE) \"$F/plugin.c\""
#define BUILD_PLUGINS                                                                              \
    "gcc -O1 \"$F/host.c\" -o host;" PLUGIN " -o a.so;" PLUGIN                                     \
    " -DNAME=second -DMIB=2 -DPADDING=3000 -o b.so;"

Test(files, libraries_at_one_address_keep_their_own_frames)
{
    shell(BUILD_PLUGINS);
    g_auto(GStrv) addresses = g_strsplit(
        output_of(pagetrace("-q", "-o", "p.json", "./host", "./a.so", "./b.so")), "\n", -1);
    cr_assert_str_eq(addresses[0], addresses[1]);
    assert_takes(report("folded"), "main;call*;enter;first", 1);
    assert_takes(report("folded"), "main;call*;enter;second", 2);
}

Test(files, a_library_overwritten_and_then_emptied)
{
    shell(BUILD_PLUGINS);
    const char *folded = profile("--trace-children=no", "./host", "./a.so", "!cat b.so > a.so",
                                 "./a.so", "!: > a.so");
    assert_takes(folded, "main;call*;enter;first", 1);
    assert_takes(folded, "main;call*;enter;second", 2);
}

Test(files, a_deleted_executable)
{
    shell("gcc -O2 \"$F/deleted.c\" -o p");
    assert_takes(profile("./p"), "main;nameless", 1);
}

Test(files, stripped_code_shows_as_module_and_offset)
{
    shell(BUILD_PLUGINS "strip a.so");
    assert_takes(profile("./host", "./a.so"), "main;call*;enter;a.so+0x*", 1);
}

Test(files, a_separate_debug_file)
{
    shell("gcc -O2 -g -pthread \"$F/paths.c\" -o p;"
          "objcopy --only-keep-debug --compress-debug-sections p p.debug;"
          "objcopy -S --add-gnu-debuglink=p.debug p");
    assert_takes(profile("./p"), "main;outer;inlined;inner", 1);
}

Test(files, an_eh_frame_hdr_with_no_table)
{
    shell("gcc -O2 -pthread \"$F/paths.c\" -o p");
    overwrite_section(".eh_frame_hdr", 2, "\\377\\377");
    assert_takes(profile("./p"), "main;outer;inner", 1);
    assert_no_stack_is_cut_short();
}

Test(files, damaged_tables_cost_no_bytes)
{
    static const char *const sections[] = {".eh_frame", ".eh_frame_hdr", ".debug_info",
                                           ".debug_abbrev", ".debug_line"};
    shell("gcc -O2 -g \"$F/expression.c\" -o whole");
    for (size_t i = 0; i < G_N_ELEMENTS(sections); i++) {
        shell("cp whole p");
        overwrite_section(sections[i], 2, "\\377\\377\\377\\177\\377\\377\\377\\177\\377\\377");
        assert_takes(profile("./p"), "*inner", 1);
    }
}

Test(files, a_debuginfod_server_is_never_asked)
{
    /* A server can be a folder; a client that asked it would find the names. */
    shell("gcc -O2 -g -pthread -Wl,--build-id=0xabcdef12 \"$F/paths.c\" -o whole; strip whole -o p;"
          "mkdir -p server/buildid/abcdef12; cp whole server/buildid/abcdef12/debuginfo");
    g_setenv("DEBUGINFOD_URLS", text_of("file://%s", scratch_path("server")), true);
    g_setenv("DEBUGINFOD_CACHE_PATH", scratch_path("cache"), true);
    assert_lacks(profile("./p"), "inner");
    cr_assert(!g_file_test(scratch_path("cache"), G_FILE_TEST_EXISTS));
}
