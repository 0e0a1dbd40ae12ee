/* Files that change, vanish or are damaged. */
#include "tests/symbols/modules.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

TestSuite(modules, .init = modules_set_up, .fini = modules_tear_down);

#define PLUGIN "gcc -O1 -g -shared -fPIC \"$F/plugin.c\""
#define OTHER_PLUGIN PLUGIN " -DNAME=other -DMIB=1 -DPADDING=1000"

/* Too large to be copied. Returns the address of its function. */
static uint64_t build_large(const char *name)
{
    shell("head -c 2000000 /dev/zero > pad; " PLUGIN " -o %s; objcopy --add-section pad=pad %s",
          name, name);
    return symbol_address(name, "first");
}

Test(modules, one_file_is_one_module)
{
    shell(PLUGIN " -o a.so");
    cr_assert_eq(open_module("a.so"), open_module("a.so"));
    cr_assert_eq(module_set_open_image(modules, "[vdso]", "text", 4),
                 module_set_open_image(modules, "[vdso]", "text", 4));
}

Test(modules, a_deleted_or_replaced_file_keeps_its_names)
{
    uint64_t first = build_large("a.so");
    shell("cp a.so b.so");
    Module *deleted = open_module("a.so"), *replaced = open_module("b.so");
    shell("rm a.so; " OTHER_PLUGIN " -o new; mv new b.so");
    cr_assert_str_eq(function_at(deleted, first), "first");
    cr_assert_str_eq(function_at(replaced, first), "first");
    cr_assert_str_eq(function_at(open_module("b.so"), first), "other");
}

Test(modules, a_file_rewritten_at_once_is_another_module)
{
    shell(PLUGIN " -o a.so; " OTHER_PLUGIN " -o b.so");
    uint64_t address = symbol_address("a.so", "first");
    const char *names[] = {"first", "other"};
    g_autoptr(GMappedFile) a = g_mapped_file_new(scratch_path("a.so"), false, NULL);
    g_autoptr(GMappedFile) b = g_mapped_file_new(scratch_path("b.so"), false, NULL);
    int fd = open(scratch_path("c.so"), O_CREAT | O_WRONLY, 0600);
    Module *opened[20];
    for (int i = 0; i < 20; i++) {
        GMappedFile *source = i % 2 ? b : a;
        cr_assert_gt(
            pwrite(fd, g_mapped_file_get_contents(source), g_mapped_file_get_length(source), 0), 0);
        opened[i] = open_module("c.so");
    }
    for (int i = 0; i < 20; i++)
        cr_assert_str_eq(function_at(opened[i], address), names[i % 2]);
}

Test(modules, a_large_file_written_over_gives_no_names_and_no_crash)
{
    uint64_t first = build_large("a.so");
    shell("cp a.so b.so; cp a.so c.so");
    Module *changed[] = {open_module("a.so"), open_module("b.so"), open_module("c.so")};
    SourceFrame frames[INLINE_DEPTH_MAX];
    for (int i = 0; i < 3; i++) {
        namer_source(namer, (CodeAddress){changed[i], first}, frames);
        cr_assert_str_eq(frames[0].function, "first");
    }
    shell(OTHER_PLUGIN " -o new; objcopy --add-section pad=pad new; cat new > a.so;"
                       "cat new > b.so; rm b.so; : > c.so; rm c.so");
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    for (int i = 0; i < 3; i++) {
        cr_assert_str_eq(function_at(changed[i], first), "(none)");
        assert_equal(namer_source(namer, (CodeAddress){changed[i], first}, frames), 1);
        cr_assert(!frames[0].function && !frames[0].file);
    }
}

Test(modules, leaves_descriptors_for_others)
{
    uint64_t first = build_large("a.so");
    shell("for i in $(seq 100); do ln a.so $i.so; done");
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = 32;
    setrlimit(RLIMIT_NOFILE, &limit);
    for (int i = 1; i <= 100; i++) {
        SourceFrame frames[INLINE_DEPTH_MAX];
        namer_source(namer, (CodeAddress){open_module(text_of("%d.so", i)), first}, frames);
        cr_assert_not_null(frames[0].file);
    }
}

Test(modules, never_waits_on_a_fifo)
{
    shell(PLUGIN " -o a.so; cp a.so a.debug; objcopy -S --add-gnu-debuglink=a.debug a.so stripped;"
                 "rm a.debug; mkfifo a.debug");
    uint64_t first = symbol_address("a.so", "first");
    cr_assert_str_eq(function_at(open_module("stripped"), first), "(none)");
    cr_assert_str_eq(function_at(open_module("a.debug"), first), "(none)");
    cr_assert_str_eq(function_at(open_module("missing"), first), "(none)");
    Module *generated = module_set_open_generated(modules, scratch_path("a.debug"), getuid());
    cr_assert_str_eq(function_at(generated, first), "(none)");
}

static void unwind_noise(Module *module, uint64_t pc, GRand *random)
{
    enum { BASE = 0x10000000, STACK = 0x70000000, WORDS = 64 };
    Unwinder *unwinder = unwinder_create(module_set_open_generated(modules, NULL, 0));
    unwinder_add_code(unwinder, BASE, BASE + 0x10000, 0, module);
    uint64_t words[WORDS];
    for (int i = 0; i < WORDS; i++)
        words[i] = g_rand_boolean(random) ? BASE + pc + g_rand_int_range(random, -64, 512)
                                          : STACK + 8UL * g_rand_int_range(random, 0, WORDS);
    Registers registers = {.abi = g_rand_int_range(random, 0, 8) % 5 % 4, .pc = BASE + pc};
    for (int i = 0; i < 32; i++)
        registers.general[i] = STACK + 8 * g_rand_int_range(random, 0, 8);
    Backtrace backtrace;
    unwinder_unwind(unwinder, &registers, read_fake_memory,
                    &(FakeMemory){STACK, words, sizeof words}, 50, &backtrace);
    cr_assert_leq(backtrace.count, 50);
    SourceFrame frames[INLINE_DEPTH_MAX];
    for (unsigned i = 0; i < backtrace.count; i++)
        cr_assert_geq(namer_source(namer, backtrace.frames[i], frames), 1);
    unwinder_destroy(unwinder);
}

Test(modules, damaged_files_and_stacks_cost_only_frames)
{
    shell("gcc -O2 -g -Wl,-z,noseparate-code \"$F/expression.c\" -o 0;"
          "clang++ -O2 -g -Wl,-z,noseparate-code \"$F/names.cc\" -o 1;"
          "objcopy --compress-debug-sections 0 2");
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int kind = 0; kind < 3; kind++) {
        const char *name = text_of("%d", kind);
        uint64_t code = symbol_address(name, kind == 1 ? "main" : "computed");
        g_autofree char *whole = NULL;
        size_t size;
        cr_assert(g_file_get_contents(scratch_path(name), &whole, &size, NULL));
        for (int round = 0; round < 400; round++) {
            g_autofree char *damaged = g_memdup2(whole, size);
            for (int count = 1 << round % 8; count; count--)
                damaged[g_rand_int_range(random, 0, size)] = g_rand_int(random);
            size_t kept = round % 16 ? size : (size_t)g_rand_int_range(random, 0, size);
            Module *module =
                module_set_open_image(modules, text_of("%d.%d", kind, round), damaged, kept);
            for (int i = 0; i < 4; i++)
                unwind_noise(module, code + g_rand_int_range(random, 0, 16), random);
        }
    }
}
