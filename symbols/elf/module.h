/* One file of a traced program's code, or all of a process's code that is in no file. */
#pragma once

#include "symbols/elf/elf_file.h"

typedef struct ModuleSet ModuleSet;
typedef struct Module Module;

/* A place in the code, the same in every process and run. */
typedef struct {
    Module *module;  /* never NULL */
    uint64_t offset; /* as the module's symbol table counts; the address itself in generated code */
} CodeAddress;

struct Module {
    /* Fixed while the module is open, so any thread may read them. Each may be NULL. */
    char *path; /* NULL for generated code */
    ElfFile *file;
    ElfFile *debug_file;
    ElfFile *shared_debug_file;
    const char *trouble; /* why its file gives no names */
    char *perf_map_path;
    unsigned owner_uid;
    bool is_hidden; /* its frames are left out of call stacks */

    struct FrameRules *rules; /* belong to the thread that unwinds */
    void (*destroy_rules)(struct FrameRules *rules);
    void *allocators; /* one block, which the module frees */

    /* Under the set's lock. */
    ModuleSet *set;
    char *identity, *place; /* its keys in the set; NULL when it has none, or another took it */
    uint64_t inode;
    bool settled; /* any further write to the file will change its timestamps */
    bool kept, closed;
    unsigned users;
    GList idle_link;
    uint64_t idle_clock;
    int64_t idle_since_us;
};

/* False once one of its files has been written over. */
bool module_intact(const Module *module);
/* The file or the debug file, whichever has the section; else NULL. */
const ElfFile *module_file_with(const Module *module, const char *section);
