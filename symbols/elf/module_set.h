/* The files that hold a traced program's code.
 *
 *     in use --last release--> idle --module_set_close_idle--> closed, or freed if nothing kept it
 *        ^                       |                                |
 *        +---- opened again -----+--------------------------------+
 *
 * A module is shared by every process that maps its file. An idle one can still be named, although
 * the process or the file is gone. A closed one is only a path, and holds no file, mapping or
 * mount. Any thread may call these. Each that returns a module counts one use of it. */
#pragma once

#include "symbols/elf/module.h"

ModuleSet *module_set_create(void);
void module_set_destroy(ModuleSet *set);

/* The only one of these that waits on file systems. `path` is the name to show. `open_path` reaches
 * the file now (/proc/PID/fd/N and the like), and `root` is the program's root folder
 * (/proc/PID/root), for debug files; both may be NULL, and may stop working once this returns.
 * Never fails: an unreadable or damaged file gives a module without names or unwind tables. */
Module *module_set_open_file(ModuleSet *set, const char *path, const char *open_path,
                             const char *root);
/* NULL unless that very file is open already. */
Module *module_set_find_file(ModuleSet *set, const char *path, const struct stat *status);
/* The same by less evidence: while a module is in use, its inode cannot pass to another file.
 * `device` is the one that was given to module_set_device. */
Module *module_set_find_in_use(ModuleSet *set, const char *path, uint64_t device, uint64_t inode);
/* The kernel's maps and stat disagree on the device of some file systems. */
void module_set_device(Module *module, uint64_t device);

/* For a file that is not to be read. `trouble` is a literal. */
Module *module_set_open_unread(ModuleSet *set, const char *path, const char *trouble);
/* For an ELF image that has no file: the vdso. Copies the bytes; equal images share a module. */
Module *module_set_open_image(ModuleSet *set, const char *name, const void *bytes, size_t size);
/* Stands for all code of one process that is in no file. The perf map need not exist yet, or
 * ever, and may grow; it is trusted only if `owner_uid`, root or we own it. */
Module *module_set_open_generated(ModuleSet *set, const char *perf_map_path, unsigned owner_uid);

Module *module_use(Module *module);
void module_release(Module *module);
/* The pointer stays valid as long as the set. Only a module that is kept may be named. */
void module_keep(Module *module);

/* Counts the times that a module fell idle. */
uint64_t module_set_clock(ModuleSet *set);
typedef enum { IDLE_NONE, IDLE_SOME, IDLE_MANY, IDLE_TOO_MANY } IdleLevel;
IdleLevel module_set_idle_level(ModuleSet *set);
/* Of the modules that were idle when the clock read `clock`, closes all, or those that are
 * unlikely to be used again soon. `last_look` sees each one that was kept, just before. No other
 * thread may be naming. */
void module_set_close_idle(ModuleSet *set, uint64_t clock, bool all,
                           void (*last_look)(void *context, Module *module), void *context);
