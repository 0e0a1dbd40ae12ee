#include "tracer/kernel/program.h"

#include "base/error.h"

#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* 0, or why it cannot be run. */
static int check_runnable(const char *path)
{
    struct stat status;
    if (stat(path, &status) < 0)
        return errno;
    if (S_ISDIR(status.st_mode))
        return EISDIR;
    return eaccess(path, X_OK) == 0 ? 0 : errno;
}

static char *search_path(const char *name, int *code)
{
    g_auto(GStrv) folders = g_strsplit(g_getenv("PATH") ?: "/bin:/usr/bin", ":", -1);
    *code = ENOENT;
    for (char **folder = folders; *folder && *name; folder++) {
        g_autofree char *path = g_build_filename(**folder ? *folder : ".", name, NULL);
        int problem = check_runnable(path);
        if (!problem)
            return g_steal_pointer(&path);
        if (problem == EACCES && access(path, F_OK) == 0)
            *code = EACCES;
    }
    return NULL;
}

char *program_find(const char *name, int *status, GError **error)
{
    bool has_folder = strchr(name, '/');
    int code = has_folder ? check_runnable(name) : 0;
    char *path = !has_folder ? search_path(name, &code) : code ? NULL : g_strdup(name);
    if (path)
        return path;
    *status = code == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
    if (code == ENOENT && !has_folder && check_runnable(name) == 0)
        fail(error, "'%s' is not in PATH; to run the one in this folder, write ./%s", name, name);
    else if (code == ENOENT)
        fail(error, "cannot run '%s': not found%s", name, has_folder ? "" : " in PATH");
    else
        fail(error, "cannot run '%s': %s%s", name, g_strerror(code),
             code == EACCES ? "; make it executable with chmod +x" : "");
    return NULL;
}

static bool has_dynamic_name(Elf *elf, const char *const *signs)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        /* A runtime that is linked in exports its entry there too. */
        if (!gelf_getshdr(section, &header) || header.sh_type != SHT_STRTAB ||
            !(header.sh_flags & SHF_ALLOC))
            continue;
        const Elf_Data *names = elf_rawdata(section, NULL);
        for (const char *const *sign = signs; names && names->d_buf && *sign; sign++) {
            if (memmem(names->d_buf, names->d_size, *sign, strlen(*sign)))
                return true;
        }
    }
    return false;
}

typedef struct {
    int fd;
    Elf *elf; /* NULL when it is unreadable */
} Program;

static Program program_open(const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    elf_version(EV_CURRENT);
    return (Program){fd, fd < 0 ? NULL : elf_begin(fd, ELF_C_READ_MMAP, NULL)};
}

static void program_close(Program *program)
{
    elf_end(program->elf);
    if (program->fd >= 0)
        close(program->fd);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Program, program_close)

bool program_checks_leaks(const char *path)
{
    static const char *const signs[] = {"__asan_init", "__lsan_init", "liblsan.so", NULL};
    g_auto(Program) program = program_open(path);
    return program.elf && has_dynamic_name(program.elf, signs);
}
