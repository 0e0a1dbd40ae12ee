/* The supervisor reads the program's files without harming it, and lets go of them. */
#include "tests/tracer/expect.h"

#include <unistd.h>

TestSuite(files, .timeout = 120);

static const char *program(const char *name)
{
    return fixture(text_of("../files/%s", name));
}

/* Runs a script with mounts of its own. It has the recording command as $0, and a program as $1. */
static const char *with_own_mounts(const char *script, const char *name)
{
    if (run("unshare", "-m", "true").code)
        cr_skip_test("mounting needs root");
    const char *recording = PAGETRACE_PATH " -q -o p.json";
    return output_of(run("unshare", "-m", "sh", "-ec", script, recording, program(name)));
}

/* `job` is traced with the server of mnt/owner, whose id is $!. Only a forced unmount would end a
 * deadlock. */
static const char *with_traced_server(const char *job, const char *name)
{
    skip_without("squashfuse");
    skip_without("mksquashfs");
    if (access("/dev/fuse", R_OK | W_OK) < 0)
        cr_skip_test("there is no FUSE device");
    output_of(run("mksquashfs", program("owner"), "image", "-quiet", "-no-progress"));
    scratch_write("job", text_of("squashfuse -f image mnt &\n"
                                 "until [ -e mnt/owner ]; do kill -0 $!; done\n%s\numount mnt\n",
                                 job));
    return with_own_mounts(
        "mkdir mnt; timeout -s KILL 60 $0 sh -e job \"$1\" || { umount -f mnt; exit 1; }", name);
}

Test(files, a_program_served_from_within_the_tree_runs_and_is_named)
{
    check_expectations(with_traced_server("mnt/owner", "owner"));
}

Test(files, a_stopped_server_holds_up_nobody_for_good)
{
    assert_contains(with_traced_server("\"$1\" mnt/owner $!", "stopped_server"), "expect");
}

Test(files, a_lease_is_not_broken)
{
    check(program("leased"));
}

Test(files, deleted_programs_take_no_room)
{
    with_own_mounts("mkdir mnt; mount -t tmpfs -o size=5m none mnt;"
                    "$0 sh -ec 'for i in 1 2 3 4 5; do cp $0 mnt/p; mnt/p; rm mnt/p; done' $1",
                    "owner");
    assert_equal(bytes_of("mapped", "peak", "main;culprit"), 8 * MIB);
}

Test(files, the_program_can_unmount_what_it_ran)
{
    check_expectations(with_own_mounts("mkdir mnt; mount -t tmpfs none mnt; cp $1 mnt/p;"
                                       "$0 sh -ec 'mnt/p; rm mnt/p; umount mnt'",
                                       "owner"));
}

Test(files, the_caller_can_unmount_while_a_daemon_is_still_traced)
{
    check_expectations(with_own_mounts("mkdir mnt; mount -t tmpfs none mnt; cp $1 mnt/p;"
                                       "mkfifo hold; $0 sh -c 'read x <hold & exec mnt/p';"
                                       "umount mnt || failed=1; echo >hold; exit $failed",
                                       "owner"));
}

Test(files, a_program_in_a_memfd_is_named)
{
    check(program("from_memfd"), program("owner"));
}

Test(files, a_program_under_any_path_is_named)
{
    const char *const names[] = {"caf\xe9", "two\nlines"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        output_of(run("cp", program("owner"), names[i]));
        check(scratch_path(names[i]));
    }
}

static long long growth(const char *kind, const char *rounds)
{
    return strtoll(output_of(record(program("churn"), kind, rounds, program("plugin.so"))), NULL,
                   10);
}

/* What stays is each one's call stack, in the profile's table of calls. */
Test(files, unloaded_libraries_leave_only_their_names)
{
    cr_assert_lt(growth("libraries", "2000"), 1000 * (long long)(4 * KIB));
    assert_contains(report("--view", "tree", "--metric", "mapped", "--threshold", "0"),
                    "plugin_calls (plugin.c:5)");
}

Test(files, generated_code_takes_bounded_memory)
{
    cr_assert_lt(growth("code", "36000"), (long long)MIB);
}
