/* pagetrace.h. */
#include "tests/tracer/expect.h"

Test(marks, give_labelled_snapshots_and_spans)
{
    check(fixture("marked"));
    json_t *spans = json_at(report_json("--view", "phases", "--metric", "mapped"), "phases");
    assert_equal(json_array_size(spans), 3);
    assert_equal(json_int_at(spans, "0.acquired_bytes"), 8 * MIB);
    assert_equal(json_int_at(spans, "1.acquired_bytes"), 8 * MIB);
    cr_assert_str_eq(json_string_value(json_at(spans, "2.name")), "request");
    assert_equal(json_int_at(spans, "2.acquired_bytes"), 3 * MIB);
    assert_equal(json_int_at(spans, "2.released_bytes"), 8 * MIB);
}

Test(marks, do_nothing_untraced)
{
    assert_contains(output_of(run(fixture("marked"), "misuse")), "expect");
}

Test(marks, misuse_is_reported_and_bounded)
{
    check(fixture("marked"), "misuse");
    const char *text = report("--view", "phases");
    assert_contains(text, "Unbalanced scopes");
    assert_contains(text, "marks were not recorded");
    assert_contains(text, "without a pause");
    cr_assert(strlen(scratch_read("p.json")) < MIB);
}

Test(marks, the_header_suits_strict_c_and_cxx)
{
    skip_without("g++");
    const char *header = SOURCE_DIR "/include/pagetrace.h";
    scratch_write("use.c", "int main(void) { pagetrace_mark(\"x\"); return 0; }\n");
    output_of(run("gcc", "-std=c89", "-pedantic", "-Wall", "-Werror", "-include", header, "use.c"));
    scratch_write("use.cc", "int main() { PagetraceScope scope(\"whole\"); }\n");
    output_of(
        run("g++", "-std=c++98", "-pedantic", "-Wall", "-Werror", "-include", header, "use.cc"));
    output_of(record("./a.out"));
    assert_contains(report("--view", "phases"), "whole");
}
