/* The files of /proc that describe a thread or its address space. */
#pragma once

#include "base/memory.h"

#include <sys/stat.h>

typedef enum {
    PROC_STATM,
    PROC_MAPS,
    PROC_PAGEMAP,
    PROC_MEM,
    PROC_SMAPS,
    PROC_SMAPS_ROLLUP,
    /* Those above are opened at once: they keep working if the program turns non-dumpable. */
    PROC_STATUS,
    PROC_STAT,
    PROC_FILE_COUNT
} ProcFile;

/* What all the ProcFiles of a run share. */
typedef struct {
    unsigned foreign_levels; /* how many pid namespaces ours is below that of /proc */
    GQueue holders;          /* the ProcFiles that keep descriptors open, oldest first */
    unsigned holders_max;
} Procfs;

void procfs_init(Procfs *procfs);

typedef struct {
    char path[48];
} ProcDir;

/* A thread's folder. Empty when it is gone. */
ProcDir procfs_dir(const Procfs *procfs, int pid, int tid);

/* Open descriptors for one address space, reached through one of its threads. */
typedef struct {
    Procfs *procfs;
    ProcDir dir;
    int tid;
    int fds[PROC_FILE_COUNT];
    int errors[PROC_FILE_COUNT]; /* why it could not be opened */
    GList link;
} ProcFiles;

void proc_files_init(ProcFiles *files, Procfs *procfs, int pid, int tid);
void proc_files_deinit(ProcFiles *files);
/* Goes through another thread from now on, as the first has exited. */
void proc_files_move(ProcFiles *files, int pid, int tid);
/* Negative when it cannot be opened. */
int proc_files_fd(ProcFiles *files, ProcFile file);
/* The whole file, for the caller to free; NULL when it is unreadable or empty. */
char *proc_files_read(ProcFiles *files, ProcFile file);
/* "/proc/12/maps: Permission denied", for the caller to free. */
char *proc_files_trouble(const ProcFiles *files, ProcFile file);

/* Returns how many bytes it could read from the start. */
size_t proc_read_memory(ProcFiles *files, int tid, uint64_t address, void *buffer, size_t size);

typedef struct {
    uint64_t bytes[METRIC_COUNT];
    bool valid;
    uint64_t private_bytes; /* RssAnon: the resident pages of no file or shared memory */
    uint64_t drift_bytes;   /* how much of the resident figures is guessed; see counters.h */
} Counters;

/* The kernel's four totals. Telling shared memory from files takes a slower read. */
Counters proc_read_counters(ProcFiles *files, bool has_shmem);
/* The page faults of all the process's threads. */
uint64_t proc_read_faults(ProcFiles *files);

/* A whole file of `dir`, for the caller to free; NULL when it is unreadable or empty. */
char *proc_dir_read(const ProcDir *dir, const char *name, size_t *length);
/* What a link such as "exe" leads to, as far as the kernel remembers: no file system is asked. */
bool proc_dir_stat_link(const ProcDir *dir, const char *name, struct stat *status);
/* The same of a descriptor. Returns the file's path, for the caller to free; NULL on failure. */
char *proc_dir_descriptor(const ProcDir *dir, int fd, struct stat *status);
/* Takes the kernel's " (deleted)" off the end. */
char *proc_trim_path(char *path);
/* The command line, cut after `limit` bytes. */
char **proc_dir_command(const ProcDir *dir, size_t limit);
/* The text after "KEY:" in a file such as status; NULL if absent. `text` may be NULL. */
const char *proc_value(const char *text, const char *key);
/* Such a value as a number, or as bytes when it is in kB; 0 if absent. */
uint64_t proc_number(const char *text, const char *key, int base);
uint64_t proc_bytes(const char *text, const char *key);
/* A field of the stat file, numbered from 1 as in proc(5). */
uint64_t proc_stat_field(const char *text, unsigned number);
