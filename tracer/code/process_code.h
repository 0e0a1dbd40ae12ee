/* Gives an address space's unwinder the files of its code, and lets go of those no longer mapped.
 *
 * Files are read by workers. Meanwhile the threads of that address space, and only those, stay at
 * their next stop, so no call stack passes through code that we do not know yet. */
#pragma once

#include "tracer/code/library.h"
#include "tracer/kernel/maps.h"
#include "tracer/kernel/proc.h"

typedef struct {
    Library *library;
    ProcFiles *files;
    Unwinder *unwinder;
    GQueue requests;
    unsigned generation; /* counts the additions of code */
} ProcessCode;

/* `code` has its library and files. `parent` is NULL unless this is a fork. `attached`: the process
 * may have ids and a /tmp of its own. */
void process_code_init(ProcessCode *code, const ProcessCode *parent, int pid, bool attached);
/* Forgets all its code; the unwinder stays. */
void process_code_clear(ProcessCode *code);

/* `mapping` is executable, and was just made from that descriptor of the thread at `dir`. */
void process_code_add(ProcessCode *code, const Mapping *mapping, ProcDir dir, int fd);
/* Adds the executable files and the vdso in `range` that the unwinder does not know. */
void process_code_find(ProcessCode *code, RangeMap *mappings, Range range);
/* The same for all of `entries` (MapsEntry). An exec has broken any lease on them. */
void process_code_find_among(ProcessCode *code, const GArray *entries, bool at_exec);
/* Has every file closed that no process maps, which would keep its mount busy. */
void process_code_close_idle(ProcessCode *code);
/* Whether its threads can go on. With `patient`, it waits briefly. */
bool process_code_is_ready(ProcessCode *code, bool patient);
