/* The records of processes and threads, kept within bounds however many come and go. */
#pragma once

#include "profile/data/profile.h"

typedef struct {
    GPtrArray *ended;     /* Process *, in order of ending */
    GPtrArray *detailed;  /* those of them that still have a history */
    GHashTable *overflow; /* name -> the record that stands for further runs of that command */
    unsigned thread_count;
} ProcessLog;

void process_log_init(ProcessLog *log);
void process_log_deinit(ProcessLog *log);

/* Takes over a process that has ended, with its history. */
void process_log_add(ProcessLog *log, Process *process);
/* Adds an ended thread to its process's record. */
void process_log_add_thread(ProcessLog *log, Process *process, const Thread *thread);
