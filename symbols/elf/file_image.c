#include "symbols/elf/file_image.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <libdeflate.h>
#include <linux/magic.h>
#include <linux/major.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/statvfs.h>
#include <sys/sysmacros.h>
#include <unistd.h>

/* Copies keep their names even if the file is then overwritten. */
#define SMALL_MAX_BYTES (1 << 20)
#define SMALL_COPIES_MAX_BYTES (16 << 20)
#define FUSE_MAGIC 0x65735546
#define ROOM_PER_MAPPED_BYTE 8
/* An ELF file has its build id at one end, and the size of each section at the other. */
#define END_BYTES 4096

struct FileImage {
    Bytes bytes;
    uint32_t ends_checksum;
    bool mapped;
    int fd; /* of a mapped file, to see writes by, while descriptors are plenty; else -1 */
    FileBudget *budget; /* from which it took its bytes; else NULL */
    struct stat status;
    atomic_bool changed;
};

void file_budget_init(FileBudget *budget)
{
    budget->small_copy_bytes = SMALL_COPIES_MAX_BYTES;
    statfs("/", &budget->root);
}

static bool take(atomic_long *left, long amount)
{
    if (atomic_fetch_sub(left, amount) >= amount)
        return true;
    *left += amount;
    return false;
}

int open_regular_file(const char *path, int flags, struct stat *status)
{
    errno = ENOEXEC;
    if (stat(path, status) || !S_ISREG(status->st_mode))
        return -1;
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY | flags);
    if (fd < 0 || (!fstat(fd, status) && S_ISREG(status->st_mode)))
        return fd;
    close(fd);
    return -1;
}

/* Touching a mapped page past the end of its file raises SIGBUS. */
static void replace_lost_page(int number, siginfo_t *info, G_GNUC_UNUSED void *context)
{
    int saved_errno = errno;
    size_t page_bytes = getpagesize();
    void *page = (void *)((uintptr_t)info->si_addr & -page_bytes);
    if (info->si_code != BUS_ADRERR ||
        mmap(page, page_bytes, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != page) {
        signal(number, SIG_DFL);
        raise(number);
    }
    errno = saved_errno;
}

/* A fault whose signal is blocked kills, handler or not. */
static void allow_faults_in_this_thread(void)
{
    sigset_t faults;
    sigemptyset(&faults);
    sigaddset(&faults, SIGBUS);
    pthread_sigmask(SIG_UNBLOCK, &faults, NULL);
}

static uint32_t checksum_ends(Bytes bytes)
{
    size_t size = MIN(bytes.size, END_BYTES);
    uint32_t start = libdeflate_crc32(0, bytes.data, size);
    return libdeflate_crc32(start, bytes.data + bytes.size - size, size);
}

static FileImage *image_create(const void *data, size_t size)
{
    FileImage *image = g_new0(FileImage, 1);
    image->bytes = (Bytes){data, size};
    image->fd = -1;
    image->ends_checksum = checksum_ends(image->bytes);
    return image;
}

static FileImage *read_whole(int fd, size_t size)
{
    g_autofree char *data = g_try_malloc(size);
    for (ssize_t done = 0, got; data && (size_t)done < size; done += got) {
        errno = ENODATA;
        if ((got = pread(fd, data + done, size - done, done)) <= 0)
            return NULL;
    }
    return data ? image_create(g_steal_pointer(&data), size) : NULL;
}

static FileImage *map_whole(int fd, const struct stat *status)
{
    void *data = mmap(NULL, status->st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (data == MAP_FAILED)
        return NULL;
    struct sigaction action = {.sa_sigaction = replace_lost_page, .sa_flags = SA_SIGINFO};
    sigaction(SIGBUS, &action, NULL);
    allow_faults_in_this_thread();

    FileImage *image = image_create(data, status->st_size);
    image->mapped = true;
    image->status = *status;
    return image;
}

/* Overlays and the devices named here can lie on top of FUSE, or of a server. */
static bool may_map(int fd, const struct stat *status, const struct statfs *root)
{
    struct statfs system;
    if (fstatfs(fd, &system))
        return false;
    bool is_root = system.f_type == root->f_type &&
                   !memcmp(&system.f_fsid, &root->f_fsid, sizeof system.f_fsid);
    bool may_be_served = system.f_type == FUSE_MAGIC || system.f_type == OVERLAYFS_SUPER_MAGIC ||
                         major(status->st_dev) == LOOP_MAJOR || major(status->st_dev) == NBD_MAJOR;
    bool has_room =
        !system.f_blocks || system.f_flags & ST_RDONLY ||
        system.f_bavail * system.f_bsize / ROOM_PER_MAPPED_BYTE > (size_t)status->st_size;
    return (is_root || !may_be_served) && has_room;
}

static FileImage *image_of_file(int fd, const struct stat *status, FileBudget *budget,
                                bool copy_if_small)
{
    char magic[SELFMAG];
    if (pread(fd, magic, SELFMAG, 0) != SELFMAG || memcmp(magic, ELFMAG, SELFMAG) != 0) {
        errno = ENOEXEC;
        return NULL;
    }
    long size = status->st_size;
    if (copy_if_small && size <= SMALL_MAX_BYTES && take(&budget->small_copy_bytes, size)) {
        FileImage *image = read_whole(fd, size);
        if (image)
            image->budget = budget;
        else
            budget->small_copy_bytes += size;
        return image;
    }
    return may_map(fd, status, &budget->root) ? map_whole(fd, status) : read_whole(fd, size);
}

FileImage *file_image_open(const char *path, FileBudget *budget, bool copy_if_small)
{
    struct stat status;
    int fd = open_regular_file(path, 0, &status);
    if (fd < 0)
        return NULL;
    FileImage *image = image_of_file(fd, &status, budget, copy_if_small);
    /* A memfd can hold data beside its code, as that of --heap does, so a write shows nothing. */
    if (image && image->mapped && status.st_nlink && fd < getdtablesize() / 4)
        image->fd = fd;
    else
        close(fd);
    return image;
}

FileImage *file_image_copy(Bytes bytes)
{
    return bytes.size ? image_create(g_memdup2(bytes.data, bytes.size), bytes.size) : NULL;
}

void file_image_destroy(FileImage *image)
{
    if (image->mapped)
        munmap((void *)image->bytes.data, image->bytes.size);
    else
        g_free((void *)image->bytes.data);
    if (image->fd >= 0)
        close(image->fd);
    if (image->budget)
        image->budget->small_copy_bytes += (long)image->bytes.size;
    g_free(image);
}

Bytes file_image_bytes(const FileImage *image)
{
    return image->bytes;
}

size_t file_image_copied_bytes(const FileImage *image)
{
    return image->mapped ? 0 : image->bytes.size;
}

static bool written_since_mapped(const FileImage *image)
{
    const struct stat *then = &image->status;
    struct stat now;
    if (image->fd < 0 || fstat(image->fd, &now))
        return false;
    return now.st_size != then->st_size || now.st_mtim.tv_sec != then->st_mtim.tv_sec ||
           now.st_mtim.tv_nsec != then->st_mtim.tv_nsec;
}

bool file_image_intact(FileImage *image)
{
    if (!image->mapped)
        return true;
    allow_faults_in_this_thread();
    if (!image->changed &&
        (written_since_mapped(image) || checksum_ends(image->bytes) != image->ends_checksum))
        image->changed = true;
    return !image->changed;
}

bool file_image_same(const FileImage *a, const FileImage *b)
{
    if (a->mapped || b->mapped)
        return a->bytes.size == b->bytes.size && a->ends_checksum == b->ends_checksum;
    return bytes_equal(a->bytes, b->bytes);
}
