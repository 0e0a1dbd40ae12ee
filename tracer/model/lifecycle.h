/* Births, execs and deaths. */
#pragma once

#include "tracer/model/address_space.h"

/* Gives a tracee an address space with no mappings. */
AddressSpace *tracee_add_space(Model *model, Tracee *owner, int tid, const AddressSpace *parent);
/* The same, with those that the kernel lists; `pseudo_frame` owns them. */
void tracee_load(Model *model, Tracee *owner, int tid, const char *pseudo_frame);
/* `child` has a copy of its parent's memory. */
void task_fork(Task *parent, Task *child);
/* At the entry of an exec. Returns whether the memory will go with it. */
bool task_before_exec(Task *task);
void task_exec(Model *model, Task *task);

typedef enum {
    LEAVE_DEAD,    /* its memory can no longer be read */
    LEAVE_ALONE,   /* stopped, and the other threads go on */
    LEAVE_PROCESS, /* stopped, and the process ends with it */
} Leaving;

/* The main process stays in the model when it ends, with its ending in the profile's facts. */
void task_leave(Model *model, Task *task, Ending ending, Leaving how);
void task_die(Model *model, Task *task, Ending ending);
