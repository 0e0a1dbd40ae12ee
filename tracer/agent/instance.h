/* The agent of one address space, as the supervisor knows it. */
#pragma once

#include "profile/record/blocks.h"
#include "tracer/agent/inside/protocol.h"
#include "tracer/model/calls.h"

/* What a tracee's own seccomp filters or settings rule out. Children inherit it. */
enum { BARS_CALLS = 1, BARS_PLACING = 2, BARS_ASKING = 4 };
enum { BARS_ALL = BARS_CALLS | BARS_PLACING | BARS_ASKING };

enum { PATCH_BYTES_MAX = 5 };
typedef struct {
    uint64_t address;
    uint8_t size;
    uint8_t original[PATCH_BYTES_MAX], patched[PATCH_BYTES_MAX];
    Range function; /* empty unless it is an allocation function's */
} Patch;

/* Room for stubs, within a jump's reach of some code. */
typedef struct {
    Range range;
    uint64_t used_bytes;
} Island;

/* Stands for whichever thread holds one of the agent's slots. */
typedef struct {
    Task task;
    Call call;
    bool is_open;
} Ghost;

typedef struct Agent {
    AddressSpace *space;
    GList link;             /* in Agents.placed */
    bool is_declined;       /* nothing more is placed here */
    const char *blind_spot; /* why some of its blocks go unseen, in words that follow its name */

    /* place.c */
    Range region; /* empty until it is placed */
    uint64_t config_address, exports_address;
    Exports exports;
    Config config, written; /* as it should be, and as it is */
    GArray *islands, *patches;
    bool is_pinned; /* the program may hold an address in it, so it can never be unmapped */
    bool needs_patches_again;

    /* hooks.c */
    GHashTable *site_stops; /* the address after a system call instruction -> its stops */
    GArray *hot_sites;      /* HotSite */
    bool has_call_hooks, has_allocator, may_hide_allocator, can_throw, has_other_unwinder;
    unsigned code_generation;
    GHashTable *seen_code; /* the addresses of code that was searched for allocators */
    GArray *throwers;      /* Target: not hooked until an exception can pass the agent */
    uint64_t custom_hook;

    /* rules.c */
    uint64_t *rule_keys;
    Task *threads[STACK_COUNT]; /* whose each of Config.stacks is */
    unsigned next_stack;
    bool knows_generated_code;

    /* main_stack.c */
    uint64_t stack_top, kernel_peak_bytes;
    Mapping stack_growth;

    /* records.c */
    GArray *pending; /* words */
    unsigned applied_words, round, described;
    GHashTable *sites, *files, *resizing;
    Ghost ghosts[SLOT_COUNT];
    Blocks *blocks;
    bool needs_reconciling, is_frozen, has_just_looked, may_raise_allowance, uses_huge_pages;
} Agent;

typedef struct Agents {
    GQueue placed;
    Module *module;
    uint32_t malloc_kind;
    uint64_t seeds, fetched_at; /* Model.sequence */
    bool is_draining, is_behind, has_figures;
    unsigned absences;
} Agents;

bool agent_read(Agent *agent, uint64_t address, void *buffer, size_t size);
bool agent_write(Agent *agent, uint64_t address, const void *bytes, size_t size);
/* Writes what has changed of the config. */
void agent_write_config(Agent *agent);
/* Has every site and file described again. */
void agent_renew_seed(Agent *agent);
/* Says that blocks of this address space go unseen. `reason` is a literal that follows its name. */
void agent_note_blind_spot(Agent *agent, const char *reason);
/* Some process's blocks are seen, so `heap` is available. */
void agent_note_figures(Model *model);
/* It records nothing more. Its code and patches stay. */
void agent_silence(Agent *agent, const char *reason);

static inline bool agent_is_placed(const Agent *agent)
{
    return agent && agent->region.end;
}
