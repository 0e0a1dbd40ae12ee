/* churn libraries|code ROUNDS [PLUGIN]: prints by how much the supervisor grew in the second
 * half of the rounds. */
#include "tests/fixtures/fixture.h"

#include <dlfcn.h>
#include <sys/sendfile.h>

static const char *plugin;

OWN_FRAME void take_page(void)
{
    munmap(map(PAGE), PAGE);
}

static void load_library(long round)
{
    char path[64];
    snprintf(path, sizeof path, "./%ld.so", round);
    int from = open(plugin, O_RDONLY), to = creat(path, 0700);
    require(sendfile(to, from, NULL, MIB) > 0 && close(to) == 0 && close(from) == 0);
    void *library = dlopen(path, RTLD_NOW);
    require(library && unlink(path) == 0);
    ((void (*)(void (*)(void)))dlsym(library, "plugin_calls"))(take_page);
    dlclose(library);
}

/* Each round calls its argument from a new address. */
static void run_code(long round)
{
#ifdef __x86_64__
    static const uint8_t calls[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3};
#else
    static const uint32_t calls[] = {0xa9bf7bfd, 0x910003fd, 0xd63f0000, 0xa8c17bfd, 0xd65f03c0};
#endif
    static char *arena;
    arena = arena ?: map_with(NULL, 64 * MIB, READ_WRITE | PROT_EXEC, ANONYMOUS);
    char *code = memcpy(arena + round * sizeof calls, calls, sizeof calls);
    __builtin___clear_cache(code, code + sizeof calls);
    ((void (*)(void (*)(void)))code)(take_page);
}

static long long supervisor_figure(const char *key)
{
    char file[64];
    snprintf(file, sizeof file, "../../../%lld/status",
             kernel_figure("status", "TracerPid:") / KIB);
    return kernel_figure(file, key);
}

int main(int count, char **arguments)
{
    require(count >= 3);
    plugin = arguments[3];
    void (*step)(long) = arguments[1][0] == 'l' ? load_library : run_code;
    long long half = 0;
    for (long round = 0, rounds = strtol(arguments[2], NULL, 10); round < rounds; round++) {
        if (round == rounds / 2)
            half = supervisor_figure("RssAnon:");
        step(round);
    }
    say("%lld\n", supervisor_figure("RssAnon:") - half);
    return 0;
}
