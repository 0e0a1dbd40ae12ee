/* Threads and processes: their birth, exec and end. */
#pragma once

#include "tracer/session.h"

Task *task_find(const Session *session, int tid);
/* A task of no process, until task_join. */
Task *task_create(Session *session, int tid);
void task_join(Task *task, Tracee *tracee);
/* It has passed its last stop, or died without one. `stopped`: it is at that stop. */
void task_leave(Session *session, Task *task, Ending ending, bool stopped);
void task_die(Session *session, Task *task, Ending ending);
void task_destroy(Session *session, Task *task);

/* Our own descriptor for what the task has open as `fd`; negative on failure. */
int task_copy_fd(const Session *session, const Task *task, int fd);

/* NULL if there is none. */
Tracee *tracee_find(const Session *session, int pid);
/* `parent` may be NULL. The new process has no image yet. */
Tracee *tracee_create(Session *session, int pid, const Tracee *parent);
/* `task` is the thread that called exec, under its new id. */
void tracee_exec(Session *session, Task *task);
/* Whether it is still just a copy of its parent, whose memory says nothing about what it execs. */
bool tracee_is_bare_fork(const Tracee *tracee);
