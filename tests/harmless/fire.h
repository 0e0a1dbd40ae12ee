/* For fixtures that make system calls while ignored signals arrive. */
#pragma once

#include "tests/fixtures/fixture.h"

#include <sys/prctl.h>

OWN_FRAME int is_asleep(int pid)
{
    char text[512] = "";
    snprintf(text, sizeof text, "/proc/%d/stat", pid);
    int fd = open(text, O_RDONLY);
    require(read(fd, text, sizeof text - 1) > 0 && close(fd) == 0);
    return strrchr(text, ')')[2] == 'S';
}

/* Starts a child that signals us until we end. Its pace follows the machine's speed, so that there
 * is time to get on between signals. */
OWN_FRAME void open_fire(void)
{
    int parent = getpid();
    if (fork())
        return;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    while (kill(parent, SIGWINCH) == 0) {
        for (int i = 0; i < 50; i++)
            is_asleep(getpid());
        usleep(200);
    }
    _exit(0);
}

/* Signals a process that waits in a call, and returns when it waits again. */
OWN_FRAME void disturb(int pid, int signal)
{
    while (!is_asleep(pid))
        sched_yield();
    kill(pid, signal);
    while (!is_asleep(pid))
        sched_yield();
}

typedef struct {
    const char *name;
    void (*run)(void);
} Case;

/* Runs the case that the first argument names, or all, each in a process of its own. */
OWN_FRAME int run_cases(const Case *cases, char **names)
{
    for (; cases->name; cases++) {
        if (names[0] && strcmp(names[0], cases->name) != 0)
            continue;
        int pid = fork();
        if (pid == 0) {
            cases->run();
            _exit(0);
        }
        await_success(pid);
        say("%s\n", cases->name);
    }
    return 0;
}
