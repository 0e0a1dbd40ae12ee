#include "tests/support/run.h"

#define PACKAGE(name) "\nPackage: " name "\nVersion: 1\nArchitecture: all\nMaintainer: x\n"
#define INSTALLED(name) PACKAGE(name) "Description: x\nStatus: install ok installed\n"
#define OFFERED(name) PACKAGE(name) "Filename: " name ".deb\nSize: 1\n"

/* Installs a list with the real apt, which here only simulates, on a system of made-up packages. */
static Result install(const char *list)
{
    if (run("sh", "-c", "command -v apt-get").code)
        cr_skip_test("apt-get is not installed");
    output_of(run("mkdir", "-p", "scripts/packages", "etc/apt/apt.conf.d", "etc/apt/preferences.d",
                  "var/lib/dpkg", "var/lib/apt/lists", "var/cache/apt", "offered"));
    scratch_write("scripts/packages/list.txt", list);
    scratch_write("var/lib/dpkg/status", INSTALLED("users-own") "Provides: old-name (= 1)\n");
    scratch_write("offered/Packages",
                  OFFERED("plain") OFFERED("other") OFFERED("rival") "Conflicts: users-own\n");
    scratch_write("etc/apt/sources.list",
                  text_of("deb [trusted=yes] file:%s ./\n", scratch_path("offered")));
    const char *settings = text_of("Dir \"%s\"; Dir::State::status \"%s\";\n"
                                   "APT::Get::Simulate true;\n",
                                   scratch_dir(), scratch_path("var/lib/dpkg/status"));
    g_setenv("APT_CONFIG", scratch_write("apt.conf", settings), true);
    g_setenv("DPKG_ADMINDIR", scratch_path("var/lib/dpkg"), true);
    const char *common = SOURCE_DIR "/scripts/common.sh";
    return run("bash", "-euo", "pipefail", "-c",
               ". \"$0\"; root=$PWD; as_root() { \"$@\"; }; install_packages list 2>&1", common);
}

Test(packages, one_that_conflicts_is_left_out)
{
    const char *log = output_of(install("plain\nrival\nother\n"));
    assert_lacks(log, "Remv ");
    assert_lacks(log, "Inst rival");
    assert_contains(log, "Going on without rival");
    assert_contains(log, "Inst plain");
    assert_contains(log, "Inst other");
}

Test(packages, one_that_the_release_lacks_is_left_out)
{
    const char *log = output_of(install("unknown\nplain\n"));
    assert_contains(log, "Going on without unknown");
    assert_contains(log, "Inst plain");
}

Test(packages, nothing_is_done_when_nothing_is_missing)
{
    cr_assert_str_empty(output_of(install("users-own\nold-name\nplain m68k\n")));
}

/* Checks the results of a real Criterion program, whose one test is skipped. */
static Result check_skip(const char *test, const char *reason)
{
    scratch_write("skips.c", text_of("#include <criterion/criterion.h>\n"
                                     "Test(massif, %s) { cr_skip_test(\"%s\"); }\n",
                                     test, reason));
    output_of(run("sh", "-ec",
                  "cc skips.c -o skips $(pkg-config --cflags --libs criterion)\n"
                  "env -u BXFI_MAP ./skips --tap=results.tap"));
    const char *check_skips = SOURCE_DIR "/scripts/check-skips";
    return run(check_skips, "results.tap");
}

Test(skips, only_a_listed_test_with_its_listed_reason_is_accepted)
{
    const char *test = "published_samples";
    const char *reason = "other people's Massif files are not part of the project";
    output_of(check_skip(test, reason));

    Result result = check_skip(test, "another reason");
    assert_equal(result.code, 1);
    assert_contains(result.err, text_of("massif::%s: another reason", test));
    assert_equal(check_skip("another_test", reason).code, 1);
}
