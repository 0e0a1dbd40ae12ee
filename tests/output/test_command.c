#include "tests/support/run.h"

static const char profile[] = SOURCE_DIR "/tests/output/version-1.json";

static const char *shell(const char *script)
{
    return output_of(run("sh", "-c", script, PAGETRACE_PATH, profile));
}

static void assert_refused(Result result, const char *cause)
{
    assert_equal(result.code, 125);
    assert_contains(result.err, cause);
    assert_equal(strchr(result.err, '\n') - result.err + 1, strlen(result.err));
    assert_equal(strlen(result.out), 0);
}

Test(report, refuses_bad_requests_in_one_line)
{
    assert_refused(pagetrace("report"), "one profile");
    assert_refused(pagetrace("report", "missing.json"), "missing.json: No such file");
    assert_refused(pagetrace("report", "--view", "pie", profile), "tree, sites");
    assert_refused(pagetrace("report", "--view=sites", "--format=folded", profile), "text or json");
    assert_refused(pagetrace("report", "-o", "no/where", profile), "create its folder");
    assert_refused(pagetrace("report", "--at", "cold", profile), "warm");
}

Test(report, never_overwrites_its_input)
{
    shell("cp \"$1\" p.json; ln -s p.json soft; ln p.json hard");
    assert_refused(pagetrace("report", "-o", "p.json", "p.json"), "overwrite");
    assert_refused(pagetrace("report", "-o", "soft", "./hard"), "overwrite");
    assert_refused(run("sh", "-c", "\"$0\" report p.json >>p.json", PAGETRACE_PATH), "overwrite");
    shell("cmp \"$1\" p.json");
}

Test(report, reads_pipes_and_writes_files)
{
    shell("cat \"$1\" | \"$0\" report --format folded -o out -");
    assert_equal(folded_bytes(scratch_read("out"), ""), 100 * MIB);
    assert_contains(shell("cat \"$1\" | \"$0\" report --view leaks /dev/stdin"), "at exit");
}

Test(report, colour_and_width_follow_the_terminal)
{
    const char *on_terminal =
        "python3 -c 'import pty, sys; pty.spawn(sys.argv[1:])' \"$0\" report \"$1\"";
    assert_contains(shell(text_of("NO_COLOR= TERM=xterm %s", on_terminal)), "\033[1m");
    const char *plain = shell(text_of("NO_COLOR=1 TERM=xterm %s", on_terminal));
    assert_contains(plain, "load");
    assert_lacks(plain, "\033");
    const char *narrow = shell("COLUMNS=44 \"$0\" report \"$1\"");
    assert_lacks(narrow, "\033");
    assert_contains(narrow, "└─────1──────────────\n");
}

Test(report, ms_print_reads_our_massif_files)
{
    const char *printed = shell("\"$0\" report --format massif -o out \"$1\" && ms_print out");
    assert_contains(printed, "2 (peak)");
    assert_contains(printed, "104,857,600");
    assert_contains(printed, "->60.00% (62,914,560B) 0x1A2B: load (app.c:12)");
}

Test(report, a_massif_file_comes_back_unchanged)
{
    const char *first = shell("\"$0\" report --format massif --metric heap \"$1\" | tee out");
    assert_contains(first, "mem_heap_extra_B=1048576");
    cr_assert_str_eq(output_of(pagetrace("report", "--format", "massif", "out")), first);
}
