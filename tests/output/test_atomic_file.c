#include "output/file/atomic_file.h"
#include "tests/output/sample.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

static bool put(FILE *out, const void *text)
{
    return fputs(text, out) >= 0;
}

static const char *listing(void)
{
    return output_of(run("ls", "-A"));
}

Test(atomic_file, keeps_links_and_modes)
{
    cr_assert_eq(chmod(scratch_write("file", "old"), 0640), 0);
    cr_assert_eq(symlink("file", scratch_path("link")), 0);
    cr_assert_eq(symlink("later", scratch_path("dangling")), 0);
    cr_assert(atomic_file_write(scratch_path("link"), put, "new", NULL));
    umask(027);
    cr_assert(atomic_file_write(scratch_path("dangling"), put, "made", NULL));
    assert_text(scratch_read("file"), "new");
    assert_text(scratch_read("later"), "made");
    assert_text(output_of(run("stat", "-c", "%a", "file", "later")), "640\n640\n");
    assert_text(listing(), "dangling\nfile\nlater\nlink\n");
}

Test(atomic_file, a_failed_write_leaves_the_earlier_file)
{
    const char *path = scratch_write("file", "old");
    struct rlimit before;
    getrlimit(RLIMIT_FSIZE, &before);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){4, before.rlim_max});
    g_autoptr(GError) error = NULL;
    bool written = atomic_file_write(path, put, "more than fits", &error);
    setrlimit(RLIMIT_FSIZE, &before);
    cr_assert_not(written);
    assert_contains(error->message, "File too large");
    assert_text(scratch_read("file"), "old");
    assert_text(listing(), "file\n");
}

Test(atomic_file, streams_are_written_in_place)
{
    const char *fifo = scratch_path("fifo");
    cr_assert_eq(mkfifo(fifo, 0600), 0);
    cr_assert(atomic_file_check(fifo, NULL)); /* with no reader, opening it would block */
    int reader = open(fifo, O_RDONLY | O_NONBLOCK);
    cr_assert(atomic_file_write(fifo, put, "piped", NULL));
    char text[8] = {0};
    cr_assert_eq(read(reader, text, 7), 5);

    int fd = open(scratch_path("log"), O_WRONLY | O_CREAT, 0600);
    cr_assert_eq(write(fd, "1", 1), 1);
    cr_assert(atomic_file_is_stream(text_of("/dev/fd/%d", fd)));
    cr_assert(atomic_file_write(text_of("/dev/fd/%d", fd), put, "2", NULL));
    cr_assert_eq(write(fd, "3", 1), 1);
    assert_text(scratch_read("log"), "123");
}

Test(atomic_file, the_check_refuses_early_and_changes_nothing)
{
    scratch_write("file", "old");
    cr_assert_eq(symlink("loop", scratch_path("loop")), 0);
    cr_assert(atomic_file_check(scratch_path("file"), NULL));
    cr_assert(atomic_file_check(scratch_path("new"), NULL));
    static const char *const bad[] = {"missing/new", ".", "new/", "file/new", "loop"};
    for (size_t i = 0; i < G_N_ELEMENTS(bad); i++)
        cr_assert_not(atomic_file_check(scratch_path(bad[i]), NULL), "%s", bad[i]);
    assert_text(scratch_read("file"), "old");
    assert_text(listing(), "file\nloop\n");
}

static const char *refusal(const char *name, FileWriter *writer, const char *text)
{
    g_autoptr(GError) error = NULL;
    cr_assert_not(atomic_file_write(scratch_path(name), writer, text, &error));
    return text_of("%s", error->message);
}

/* In a mount namespace of the test's own. */
static void mount_folder(const char *name, unsigned long flags, const char *options)
{
    if (unshare(CLONE_NEWNS) < 0)
        cr_skip_test("namespaces need root here");
    cr_assert_eq(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL), 0);
    cr_assert_eq(mkdir(scratch_path(name), 0700), 0);
    cr_assert_eq(mount("none", scratch_path(name), "tmpfs", flags, options), 0);
}

static void unmount(const char *name)
{
    cr_assert_eq(umount(scratch_path(name)), 0);
}

/* As under fs.protected_symlinks, these links can be read but not followed. */
Test(atomic_file, follows_no_link_that_the_kernel_would_not)
{
    mount_folder("shared", MS_NOSYMFOLLOW, NULL);
    cr_assert_eq(symlink(scratch_write("file", "old"), scratch_path("shared/link")), 0);
    cr_assert_eq(symlink(scratch_path("later"), scratch_path("shared/dangling")), 0);
    cr_assert_eq(symlink("shared/link", scratch_path("chain")), 0);
    if (access(scratch_path("shared/link"), F_OK) == 0)
        cr_skip_test("nosymfollow needs Linux 5.10");
    static const char *const links[] = {"shared/link", "shared/dangling", "chain"};
    for (size_t i = 0; i < G_N_ELEMENTS(links); i++) {
        cr_assert_not(atomic_file_check(scratch_path(links[i]), NULL), "%s", links[i]);
        assert_contains(refusal(links[i], put, "new"), "will not follow");
    }
    assert_text(scratch_read("file"), "old");
    assert_text(listing(), "chain\nfile\nshared\n");
    unmount("shared");
}

static bool put_and_remove_link(FILE *out, const void *text)
{
    return unlink(scratch_path("link")) == 0 && put(out, text);
}

Test(atomic_file, a_link_that_has_gone_is_not_followed)
{
    cr_assert_eq(symlink(scratch_write("file", "old"), scratch_path("link")), 0);
    refusal("link", put_and_remove_link, "new");
    assert_text(scratch_read("file"), "old");
    cr_assert_eq(symlink("later", scratch_path("link")), 0);
    refusal("link", put_and_remove_link, "new");
    assert_lacks(listing(), "later");
}

Test(atomic_file, a_mounted_file_is_overwritten_or_left_whole)
{
    mount_folder("disk", 0, "size=64k");
    cr_assert_eq(mount(scratch_write("disk/file", "the earliest"), scratch_write("file", ""), NULL,
                       MS_BIND, NULL),
                 0);
    cr_assert(atomic_file_write(scratch_path("file"), put, "old", NULL));
    assert_text(scratch_read("disk/file"), "old");
    assert_contains(refusal("file", put, text_of("%*s", 200000, "new")), "No space");
    assert_text(scratch_read("disk/file"), "old");
    assert_text(listing(), "disk\nfile\n");
    unmount("file");
    unmount("disk");
}

Test(atomic_file, a_fifo_whose_reader_stalls_is_given_up)
{
    cr_assert_eq(mkfifo(scratch_path("fifo"), 0600), 0);
    int reader = open(scratch_path("fifo"), O_RDONLY | O_NONBLOCK);
    const char *text = text_of("%*s", 2 * fcntl(reader, F_GETPIPE_SZ), "end");
    assert_contains(refusal("fifo", put, text), "stopped reading");
    assert_text(output_of(run("sh", "-c", "cat fifo.*")), text);
}
