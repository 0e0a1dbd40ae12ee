#include "tracer/agent/heap_preload.h"

#include "base/error.h"
#include "base/units.h"
#include "tracer/kernel/program.h"
#include "tracer/model/unwind.h"

#include <elf.h>
#include <errno.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/uio.h>
#include <unistd.h>

#define VARIABLE "LD_PRELOAD="
#define VARIABLE_BYTES_MAX (32 * KIB)
#define OUT_OF_REACH "could not be made to load the library"

extern const char heap_library_start[], heap_library_end[];

bool preload_init(Preload *preload, GError **error)
{
    ssize_t size = heap_library_end - heap_library_start;
    g_assert(size <= CHANNEL_OFFSET);
    int fd = preload->fd = memfd_create(PRELOAD_FILE_NAME, MFD_CLOEXEC);
    bool filled = fd >= 0 && ftruncate(fd, CHANNEL_OFFSET + sizeof(Channel)) == 0 &&
                  write(fd, heap_library_start, size) == size;
    preload->channel =
        filled ? mmap(NULL, sizeof(Channel), PROT_READ | PROT_WRITE, MAP_SHARED, fd, CHANNEL_OFFSET)
               : MAP_FAILED;
    if (preload->channel == MAP_FAILED)
        return fail(error,
                    "--heap needs a memory file of %s: %s; check 'ulimit -f' and 'ulimit -v'",
                    size_text(CHANNEL_OFFSET + sizeof(Channel)).text, g_strerror(errno));
    g_autofree char *pid = g_file_read_link("/proc/self", NULL);
    g_snprintf(preload->path, sizeof preload->path, "/proc/%s/fd/%d", pid ?: "0", fd);
    return true;
}

bool preload_write(const Task *task, uint64_t address, const void *bytes, size_t size)
{
    struct iovec here = {(void *)bytes, size}, there = {(void *)address, size};
    return process_vm_writev(task->tid, &here, 1, &there, 1, 0) == (ssize_t)size;
}

static bool is_same_file(const char *a, const char *b)
{
    struct stat left, right;
    return stat(a, &left) == 0 && stat(b, &right) == 0 && left.st_dev == right.st_dev &&
           left.st_ino == right.st_ino;
}

static bool is_same_line(const char *a, const char *b, const char *key)
{
    const char *left = proc_value(a, key), *right = proc_value(b, key);
    return left && right && strncmp(left, right, strcspn(left, "\n") + 1) == 0;
}

/* The kernel's rule for opening another process's descriptors, erring towards no. */
static const char *check_access(const Preload *preload, const ProcDir *dir)
{
    g_autofree char *ours = proc_dir_read(&(ProcDir){"/proc/self"}, "status", NULL);
    g_autofree char *theirs = proc_dir_read(dir, "status", NULL);
    g_autofree char *users = g_strconcat(dir->path, "/ns/user", NULL);
    bool same_users = is_same_file(users, "/proc/self/ns/user") || access(users, F_OK) < 0;
    if (!is_same_line(ours, theirs, "Uid") || !is_same_line(ours, theirs, "Gid") || !same_users ||
        proc_number(ours, "CapPrm", 16) & ~proc_number(theirs, "CapEff", 16))
        return "runs with other credentials than pagetrace";
    g_autofree char *seen = g_strconcat(dir->path, "/root", preload->path, NULL);
    return is_same_file(seen, preload->path) ? NULL : "does not see pagetrace's /proc";
}

/* What the kernel leaves at the stack pointer: argc, then the arguments, the variables and the
 * auxiliary pairs, each list ending with 0. */
typedef struct {
    GArray *words;
    unsigned variables, variables_end;
} Vectors;

static bool read_word(Task *task, uint64_t start, GArray *words, unsigned index, uint64_t *word)
{
    while (index >= words->len) {
        uint64_t more[512];
        size_t got = space_read(task, start + words->len * sizeof *more, more, sizeof more);
        if (got < sizeof *more)
            return false;
        g_array_append_vals(words, more, got / sizeof *more);
    }
    *word = g_array_index(words, uint64_t, index);
    return true;
}

static const char *read_vectors(Task *task, uint64_t start, Vectors *vectors)
{
    uint64_t word = 0, value;
    if (!read_word(task, start, vectors->words, 0, &word))
        return OUT_OF_REACH;
    unsigned at = vectors->variables = word + 2;
    while (read_word(task, start, vectors->words, at, &word) && word)
        at++;
    vectors->variables_end = at++;
    for (; read_word(task, start, vectors->words, at + 1, &value); at += 2) {
        word = g_array_index(vectors->words, uint64_t, at);
        if (word == AT_SECURE && value)
            return "is setuid, or has capabilities";
        if (word == AT_NULL) {
            g_array_set_size(vectors->words, at + 2);
            return NULL;
        }
    }
    return OUT_OF_REACH;
}

/* Returns the value that the loader would go by, or NULL, and sets *slot to its place. */
static char *find_variable(Task *task, const Vectors *vectors, unsigned *slot)
{
    for (*slot = vectors->variables_end; (*slot)-- > vectors->variables;) {
        uint64_t address = g_array_index(vectors->words, uint64_t, *slot);
        char start[sizeof VARIABLE] = "";
        space_read(task, address, start, strlen(VARIABLE));
        if (strcmp(start, VARIABLE) == 0)
            return space_read_string(task, address + strlen(VARIABLE), VARIABLE_BYTES_MAX);
    }
    return NULL;
}

/* The vectors move down, and the variable's text goes into the room that this makes above them. */
static const char *add_variable(const Preload *preload, Task *task, Cpu *cpu)
{
    g_autoptr(GArray) words = g_array_new(false, false, sizeof(uint64_t));
    Vectors vectors = {.words = words};
    const char *obstacle = read_vectors(task, cpu_stack_pointer(cpu), &vectors);
    if (obstacle)
        return obstacle;
    uint64_t end = cpu_stack_pointer(cpu) + words->len * sizeof(uint64_t);
    unsigned slot;
    g_autofree char *others = find_variable(task, &vectors, &slot);
    if (others && (strstr(others, "san.so") || strstr(others, "libclang_rt.")))
        return "runs under a sanitizer";
    if (others && strlen(others) >= VARIABLE_BYTES_MAX)
        return OUT_OF_REACH;
    if (!others)
        g_array_insert_val(words, slot = vectors.variables_end, (uint64_t){0});
    g_autofree char *text = g_strconcat(VARIABLE, preload->path, others ? ":" : NULL, others, NULL);
    size_t text_bytes = strlen(text) + 1, vector_bytes = words->len * sizeof(uint64_t);
    uint64_t start = (end - text_bytes - vector_bytes) & -16;
    g_array_index(words, uint64_t, slot) = start + vector_bytes;
    g_array_set_size(words, words->len + text_bytes / sizeof(uint64_t) + 1);
    memcpy(words->data + vector_bytes, text, text_bytes);
    cpu_set_stack_pointer(cpu, start);
    bool done = preload_write(task, start, words->data, vector_bytes + text_bytes) &&
                cpu_write(task->tid, cpu);
    return done ? NULL : OUT_OF_REACH;
}

/* What the library maps must not be what makes the program run out. */
static bool has_room(int pid)
{
    struct rlimit space = {0}, data = {0};
    prlimit(pid, RLIMIT_AS, NULL, &space);
    prlimit(pid, RLIMIT_DATA, NULL, &data);
    return space.rlim_cur >= 8 * sizeof(Channel) && data.rlim_cur >= sizeof(Channel);
}

const char *preload_inject(const Preload *preload, Task *task)
{
    const ProcDir *dir = &task_space(task)->files.dir;
    g_autofree char *program = g_strconcat(dir->path, "/exe", NULL);
    Cpu cpu;
    if (!cpu_read(task->tid, &cpu))
        return OUT_OF_REACH;
    if (cpu.compat)
        return "is a 32-bit program";
    const char *obstacle = program_hides_malloc(program) ?: check_access(preload, dir);
    if (!obstacle && !has_room(task->tid))
        return "has too low a 'ulimit -v' or 'ulimit -d'";
    return obstacle ?: add_variable(preload, task, &cpu);
}
