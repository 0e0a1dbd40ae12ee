/* scripts/ci-comment, against the stand-in for gh beside this file. */
#include "tests/support/run.h"

#define BOT "github-actions[bot]"

static json_t *comments(void)
{
    return json_of(scratch_read("comments.json"));
}

static void add(const char *login, const char *body)
{
    json_t *all = comments();
    json_array_append_new(all, json_pack("{si,s{ss},ss}", "id", (int)json_array_size(all), "user",
                                         "login", login, "body", body));
    cr_assert_eq(json_dump_file(all, scratch_path("comments.json"), 0), 0);
}

static const char *body(int id)
{
    return json_string_value(json_at(comments(), text_of("%d.body", id)));
}

static Result post(const char *key, const char *verdict)
{
    return run(text_of("%s/scripts/ci-comment", SOURCE_DIR), "7", key,
               scratch_write("verdict.md", verdict));
}

static void prepare(void)
{
    g_setenv("PATH", text_of("%s/tests/gate:%s", SOURCE_DIR, g_getenv("PATH")), true);
    scratch_write("comments.json", "[]");
    add(BOT, "coverage");
    add("someone", "thanks");
}

TestSuite(ci_comment, .init = prepare);

Test(ci_comment, rewrites_its_own_and_no_other)
{
    output_of(post("job", "first"));
    output_of(post("another \"job\" -->", "theirs"));
    const char *first = body(2);
    add("someone", first);
    add(BOT, text_of("quoted: %s", first));
    output_of(post("job", "second $(id) `id` \"\n@verdict.md"));
    assert_equal(json_array_size(comments()), 6);
    cr_assert_str_eq(body(0), "coverage");
    cr_assert_str_eq(strchr(body(2), '\n'), "\nsecond $(id) `id` \"\n@verdict.md");
    assert_contains(body(3), "theirs");
    cr_assert_str_eq(body(4), first);
    assert_lacks(body(5), "second");
}

Test(ci_comment, adds_none_when_it_cannot_look_for_its_own)
{
    g_setenv("REFUSED_METHOD", "GET", true);
    Result result = post("job", "first");
    assert_equal(result.code, 1);
    assert_contains(result.err, "403");
    assert_equal(json_array_size(comments()), 2);
}
