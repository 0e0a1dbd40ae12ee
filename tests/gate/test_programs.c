/* The gate on real runs. */
#include "tests/gate/sketch.h"

static const char *build(const char *name)
{
    return text_of("%s/gate/tables-%s", TESTS_BUILD_DIR, name);
}

static const char *recorded(const char *name)
{
    output_of(pagetrace("-q", "-o", name, build(name)));
    return name;
}

static json_t *compared(const char *base, const char *new, int code)
{
    return json_of(verdict_of(pagetrace("compare", "--format=json", base, new), code));
}

Test(programs, other_builds_of_one_program_pass)
{
    recorded("O0");
    const char *builds[] = {"O2", "O2-plain", "O2-stripped"};
    for (size_t i = 0; i < G_N_ELEMENTS(builds); i++) {
        json_t *root = compared("O0", recorded(builds[i]), 0);
        assert_near(json_int_at(root, "metrics.anon.grew.bytes"), 0, 64 * KIB);
        assert_near(json_int_at(root, "metrics.anon.shrank.bytes"), 0, 64 * KIB);
    }
}

Test(programs, growth_fails_with_the_guilty_function_first)
{
    json_t *root = compared(recorded("O0"), recorded("O2-grown"), 1);
    assert_near(json_int_at(root, "metrics.anon.change"), 4 * MIB, 64 * KIB);
    assert_near(json_int_at(root, "metrics.anon.grew.largest.0.change"), 4 * MIB, 64 * KIB);
    const char *out = verdict_of(pagetrace("compare", "O0", "O2-grown"), 1);
    g_autofree char *first =
        g_strdup(strstr(out, "Where anon grew:\n") + strlen("Where anon grew:\n"));
    assert_contains(strtok(first, "\n"), "< build_index < main");
}

Test(programs, runs_that_end_early_are_not_judged)
{
    static const char *const endings[][2] = {
        {"crash", "SIGSEGV"}, {"kill", "SIGKILL"}, {"fail", "exited 1"}};
    recorded("O2");
    output_of(pagetrace("-q", "-o", "script", "sh", "-c", "$0; true", build("O2")));
    for (size_t i = 0; i < G_N_ELEMENTS(endings); i++) {
        pagetrace("-q", "-o", "early", build("O2"), endings[i][0]);
        assert_undecided(pagetrace("compare", "O2", "early"), endings[i][1]);
        assert_undecided(pagetrace("check", "--max=anon=1G", "early"), endings[i][1]);
        pagetrace("-q", "-o", "early", "sh", "-c", "$0 $1; true", build("O2"), endings[i][0]);
        assert_undecided(pagetrace("compare", "script", "early"), endings[i][1]);
    }
}

Test(programs, a_program_that_was_not_measured_is_not_judged)
{
    output_of(pagetrace("-q", "-o", "base", "sh", "-c", "$0; true", build("O0")));
    output_of(pagetrace("-q", "-o", "renamed", "sh", "-c", "$0; true", build("O2")));
    compared("base", "renamed", 0);
    output_of(pagetrace("-q", "-o", "skipped", "sh", "-c", "$0; true", build("missing")));
    assert_undecided(pagetrace("compare", "base", "skipped"), "tables-O0, the largest process");
    output_of(pagetrace("-q", "-o", "untraced", "--trace-children=no", "sh", "-c", "$0; true",
                        build("O0")));
    assert_undecided(pagetrace("compare", "base", "untraced"), "--trace-children=no");
}

Test(programs, a_baseline_from_massif)
{
    output_of(run("valgrind", "-q", "--tool=massif", "--pages-as-heap=yes",
                  "--massif-out-file=base", build("O2")));
    json_t *root = compared("base", recorded("O2"), 0);
    assert_near(json_int_at(root, "metrics.mapped.change"), 0, 4 * MIB);
}

static void shell(const char *script)
{
    output_of(run("sh", "-ec", script));
}

/* A shallow clone, as CI makes, whose last commit picks the build to run. */
static void clone_with(const char *base, const char *new)
{
    g_setenv("GIT_CONFIG_GLOBAL", "/dev/null", true);
    shell(
        text_of("git init -q origin; cd origin; mkdir src\n"
                "commit() { ln -sf \"$1\" src/choice; git add .\n"
                "    git -c user.name=test -c user.email=test commit -q --allow-empty -m step; }\n"
                "commit '%s'; git branch stable; commit '%s'\n"
                "cd ..; git clone -q --depth=1 \"file://$PWD/origin\" clone",
                build(base), build(new)));
}

static Result ci_gate(const char *base, const char *options)
{
    g_setenv("PAGETRACE", PAGETRACE_PATH, true);
    g_setenv("GITHUB_STEP_SUMMARY", scratch_write("summary", ""), true);
    g_setenv("GITHUB_OUTPUT", scratch_write("outputs", ""), true);
    shell("rm -rf 'out 1'");
    return run("env", "-C", "clone/src", text_of("%s/scripts/ci-gate", SOURCE_DIR), "--base", base,
               "--runs=2", "--build", "cp -L choice app", "--run", "./app", "--output",
               scratch_path("out 1"), "--compare", options);
}

Test(ci_gate, compares_a_checkout_with_its_base)
{
    clone_with("O0", "O2-grown");
    assert_contains(verdict_of(ci_gate("stable", ""), 1), "base (2 runs) -> new (2 runs)");
    assert_contains(scratch_read("summary"), "build_index");
    assert_contains(scratch_read("outputs"), "/out 1\n");
    assert_contains(scratch_read("out 1/verdict.json"), "\"fail\"");
    verdict_of(ci_gate("origin/stable", "--max-growth '5 MB'"), 0);
    assert_lacks(output_of(run("git", "-C", "clone", "worktree", "list")), "pagetrace-base");
}

Test(ci_gate, trouble_is_not_a_verdict)
{
    clone_with("missing", "O2");
    verdict_of(ci_gate("stable", ""), 2);
    assert_contains(scratch_read("summary"), "the build of base failed");
    assert_contains(ci_gate("typo", "").err, "no commit 'typo'");
    verdict_of(ci_gate("HEAD", "--no-such-option"), 2);
    shell("cd clone; ln -sf /bin/false src/choice; git -c user.name=test -c user.email=test commit "
          "-qam step");
    assert_contains(verdict_of(ci_gate("HEAD", "--exit-code 1"), 0), "PASS");
    verdict_of(ci_gate("HEAD", ""), 2);
}

/* The branch `pull` changes nothing that matters. Its target has grown since `stable`, where it
 * began, and `merged` joins the two as GitHub does. */
static const char *open_pull_request(void)
{
    clone_with("O0", "O2-grown");
    shell("cd origin; git config user.name test; git config user.email test; git branch target\n"
          "git checkout -qb pull stable; touch notes; git add .; git commit -qm notes\n"
          "git checkout -qb merged target; git merge -q --no-edit pull; cd ..; rm -rf clone");
    return g_strchomp((char *)output_of(run("git", "-C", "origin", "rev-parse", "pull")));
}

static Result gate_pull_request(const char *base, const char *head)
{
    g_setenv("PAGETRACE", PAGETRACE_PATH, true);
    return run("env", "-C", "clone/src", text_of("%s/scripts/ci-gate", SOURCE_DIR), "--base", base,
               "--pull-request-head", head, "--runs=1", "--run", "\"$(readlink choice)\"",
               "--output", text_of("%s/out%s", scratch_dir(), head));
}

Test(ci_gate, a_merge_is_compared_with_its_first_parent)
{
    const char *head = open_pull_request();
    shell("git clone -q --depth=1 --branch merged \"file://$PWD/origin\" clone");
    verdict_of(gate_pull_request("stable", head), 0);
    verdict_of(gate_pull_request("stable", ""), 1);
}

Test(ci_gate, a_head_is_compared_with_where_it_left_its_target)
{
    const char *head = open_pull_request();
    shell("git clone -q --branch pull \"file://$PWD/origin\" clone");
    verdict_of(gate_pull_request("origin/target", head), 0);
    json_t *verdict = json_of(scratch_read(text_of("out%s/verdict.json", head)));
    assert_near(json_int_at(verdict, "metrics.anon.change"), 0, 64 * KIB);
}

Test(ci_gate, a_head_that_is_itself_a_merge_keeps_its_base)
{
    open_pull_request();
    shell("git clone -q --depth=1 --branch merged \"file://$PWD/origin\" clone");
    const char *head = g_strchomp((char *)output_of(run("git", "-C", "clone", "rev-parse", "@")));
    verdict_of(gate_pull_request("stable", head), 1);
}
