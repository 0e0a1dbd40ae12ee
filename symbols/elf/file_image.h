/* The contents of a file. They outlive the file's name, and reading them never waits for a process.
 *
 * A small file is copied. So is one whose pages a traced process might have to supply, as through
 * FUSE, and one that takes much of its file system's room, which a mapping would keep taken after
 * the file is deleted. Any other is mapped, so that only the parts in use are ever read, and can
 * then change under us: pages cut off by truncation read as zeros, and whoever reads must ask
 * file_image_intact() before trusting what it found. Any thread may read an image. */
#pragma once

#include "base/bytes.h"

#include <glib.h>
#include <stdatomic.h>
#include <sys/stat.h>
#include <sys/statfs.h>

typedef struct FileImage FileImage;

/* What is left for images to take. They give it back. */
typedef struct {
    atomic_long small_copy_bytes;
    struct statfs root; /* our own, which no traced process serves */
} FileBudget;

void file_budget_init(FileBudget *budget);

/* Opens only regular files, and never waits on a FIFO or wakes a device. Returns -1 otherwise. */
int open_regular_file(const char *path, int flags, struct stat *status);

/* NULL with errno set if the file is unreadable, and with ENOEXEC if it is not ELF. */
FileImage *file_image_open(const char *path, FileBudget *budget, bool copy_if_small);
FileImage *file_image_copy(Bytes bytes);
void file_image_destroy(FileImage *image);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FileImage, file_image_destroy)

Bytes file_image_bytes(const FileImage *image);
size_t file_image_copied_bytes(const FileImage *image);
/* Once false, always false. */
bool file_image_intact(FileImage *image);
/* Mapped images are compared by size and by their first and last bytes. */
bool file_image_same(const FileImage *a, const FileImage *b);
