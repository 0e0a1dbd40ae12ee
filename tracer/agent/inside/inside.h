/* What the agent's files share. It runs on the program's threads and stacks, at any moment at which
 * they could make a system call. So it calls no library, uses only general registers and little
 * stack, and never waits. */
#pragma once

#include "tracer/agent/inside/protocol.h"

#include <stddef.h>

#pragma GCC visibility push(hidden)

extern const volatile Config config;
extern const char agent_entry[], agent_landing[], agent_entry_end[], agent_eh_frame[];

#ifdef __x86_64__
enum { SP = 7, FP = 6, CALL_NUMBER = 0 };
#else
enum { SP = 31, FP = 29, LINK = 30, CALL_NUMBER = 8 };
#endif

typedef enum { GO_ON, DONE, WRAP } Outcome;

#define LOAD(word) atomic_load_explicit(&(word), memory_order_relaxed)
#define STORE(word, value) atomic_store_explicit(&(word), value, memory_order_relaxed)

/* entry_*.S, and what it calls. */
long call_gate(long a, long b, long c, long d, long e, long f, long number);
long ask_gate(long a, long b, long c, long d, long e, long f, long number);
Outcome agent_enter(Entry *entry);
void agent_leave(Entry *entry);

/* ring.c */
bool is_listening(void);
/* 0 if nobody answers, and the agent is then quiet for good. */
uint64_t ask(Ask question, const void *address);
uint64_t read_clock(void);
/* Completes the record. False if there is no room just now, or calls are not taken. */
bool ring_try(Record *record, RecordType type, unsigned words);
/* Stops the thread rather than fail. */
void ring_send(Record *record, RecordType type, unsigned words);
/* SLOT_COUNT if all are taken. */
unsigned slot_claim(const Entry *entry);
void slot_release(unsigned slot);
/* The place that says whether `key` has been described. */
_Atomic uint64_t *sent_entry(uint64_t key);

#define RECORD_ON_STACK(name, words)                                                               \
    uint64_t name##_words[2 + (words)];                                                            \
    Record *const name = (Record *)name##_words

/* walk.c */
typedef struct {
    uint64_t hash;
    Entry *wrapper; /* the nearest call that the agent is making, unless `is_nested` */
    uint16_t count;
    uint8_t end; /* StepKind */
    uint8_t thread;
    bool is_nested; /* within another allocation function */
} Walk;

/* `addresses` may be NULL. */
void walk_stack(const Entry *entry, unsigned limit, uint64_t *addresses, Walk *walk);
/* The number of a walk that has ended, described in the slot's buffer if it is new. `facts` has
 * SiteFlags. 0 on failure. */
uint64_t site_of(const Entry *entry, const Walk *walk, uint64_t facts, const char *name,
                 unsigned slot);

/* calls.c, release.c and blocks.c */
Outcome call_enter(Entry *entry);
void release_note_mapping(Extent range, bool is_anonymous);
/* Whether the pages of `range` may go unseen. `is_anonymous`: they are known to be that. */
bool release_is_allowed(Extent range, bool is_anonymous, bool unmaps, uint8_t *buffer);
Outcome allocator_enter(Entry *entry);
Outcome custom_enter(Entry *entry);

/* sampler.c */
/* Whether to record a block, and then how many samples it holds: 0 if it stands for itself. */
bool sampler_picks(uint64_t stack_pointer, uint64_t bytes, uint8_t *samples);
void sampled_add(uint64_t address);
/* Returns whether it may have been there. */
bool sampled_remove(uint64_t address);

/* Numbered from 0, of a function or of a system call. */
static inline uint64_t argument(const Entry *entry, unsigned index)
{
#ifdef __x86_64__
    const uint32_t numbers = entry->hook->kind == HOOK_CALL ? 0x98a145 : 0x982145;
    return entry->registers[numbers >> 4 * index & 0xf];
#else
    return entry->registers[index];
#endif
}

#pragma GCC visibility pop
