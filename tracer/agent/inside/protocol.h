/* What the agent and the supervisor agree on.
 *
 *     | code | Config | stubs | State | rules | sent | ring | sampled blocks |
 *     |<--- read-only there ->|<------------ private and writable --------->|
 *
 * All of it is private memory of the process, which the supervisor reads and writes through
 * /proc/PID/mem. So a fork has its own, and whatever the agent follows as a pointer lies where the
 * program cannot overwrite it.
 *
 * Threads append records to one ring, under a lock that nobody waits long for. A release is
 * recorded before it is made, and an acquisition before anyone learns of it, so the ring's order is
 * one in which they could have happened. */
#pragma once

/* The bytes that agent_entry takes of the stack, not counting the stub's. */
#ifdef __x86_64__
#define ENTRY_FRAME_BYTES 208
#else
#define ENTRY_FRAME_BYTES 352
#endif

#ifndef __ASSEMBLER__
#include "base/hash.h"

#include <stdatomic.h>
#include <stdbool.h>

/* In the unused high half of an argument, it tells the filter that a call is the agent's. */
#define AGENT_MARKER 0x70677472U
#define AGENT_MAGIC UINT64_C(0x6172746567617021)

/* The agent asks with a futex call that does nothing. An answer is its result, and is positive. */
typedef enum {
    ASK_RECORD = 1, /* takes the record at that address, for which the ring had no room */
    ASK_UNWIND,     /* from the Entry at that address; gives the stack's number, plus one */
} Ask;

typedef enum { HOOK_CALL, HOOK_ALLOCATOR, HOOK_CUSTOM, HOOK_FIND_FDE } HookKind;

/* What an allocation function's arguments are, numbered from 1. */
typedef struct {
    uint8_t old_block, size, count;
    uint8_t out; /* where it stores the block; it then returns 0 for success */
    bool frees_on_failure, has_size_word;
} Shape;

/* Lies just before its stub. */
typedef struct {
    uint64_t entry;  /* agent_entry */
    uint64_t resume; /* does what the patch displaced, and goes on */
    uint64_t done;   /* goes on as if that had been done */
    uint64_t pc;     /* the innermost frame of its call stacks */
    uint16_t kind;
    Shape shape;
} Hook;

/* A thread on its way through a hook: agent_entry's frame. */
typedef struct {
#ifdef __x86_64__
    uint64_t registers[16]; /* by DWARF number */
#else
    uint64_t registers[32];
    uint64_t flags, unused;
#endif
    const Hook *hook;
    /* For a function that the agent calls, to see its result. */
    uint64_t return_address, site, old_block, bytes, out;
    uint8_t samples, thread;
    bool is_counted, is_resizing;
    uint64_t assembly[3]; /* agent_entry's own */
} Entry;
_Static_assert(sizeof(Entry) == ENTRY_FRAME_BYTES, "the assembly makes this frame");

typedef enum {
    RECORD_SITE = 1,     /* site, SiteFlags, the heap's name if it has one, addresses */
    RECORD_FILE,         /* key, device, inode, path */
    RECORD_CALL,         /* number, six arguments, site, the key of the file, stack pointer */
    RECORD_RESULT,       /* of the latest call in its slot */
    RECORD_ALLOCATE,     /* address, site, bytes, slack << 2 | samples */
    RECORD_FREE,         /* address */
    RECORD_RESIZE_BEGIN, /* address, token: it may be reused from now on, but still counts */
    RECORD_RESIZE_END,   /* token, whether it failed */
} RecordType;

enum { SITE_CUT_SHORT = 1, SITE_NAMED = 2, SITE_STACK_SHIFT = 32 /* an answer to ASK_UNWIND */ };
enum { SITE_NAME_WORDS = 8, RECORD_WORDS_MAX = 512 };

/* The words that RecordType lists follow. */
typedef struct {
    uint32_t check;
    uint16_t words; /* these two included */
    uint8_t thread; /* an index in Config.stacks, or NO_THREAD */
    uint8_t type : 4, slot : 4;
    uint64_t time; /* the processor's counter, or 0: orders the records of different processes */
    uint64_t at[];
} Record;

static inline uint32_t record_check(const Record *record)
{
    uint64_t sum = record->time +
                   (record->words << 16 | record->thread << 8 | record->type << 4 | record->slot);
    for (unsigned i = 0; i + 2 < record->words; i++)
        sum = (sum << 7 | sum >> 57) + record->at[i];
    return hash_to_bits(sum ^ sum >> 32, 32);
}

typedef enum { STEP_TAKE = 1, STEP_OUTERMOST, STEP_CUT_SHORT, STEP_ASK } StepKind;

/* From a frame to its caller's. The caller's stack pointer is the canonical frame address, and its
 * pc is stored at an offset from that, or is in the link register. */
typedef union {
    struct {
        int32_t cfa_offset : 28;
        uint32_t kind : 3;
        bool in_allocator : 1; /* the frame is that of a hooked function */
        int16_t fp_offset;
        int16_t pc_offset : 10;
        bool loses_sp : 1; /* the caller's may be higher, so only its frame pointer leads on */
        bool cfa_from_fp : 1, cfa_is_stored : 1, pc_in_link : 1, fp_is_stored : 1, fp_from_fp : 1;
    };
    uint64_t word;
} StepRule;
_Static_assert(sizeof(StepRule) == sizeof(uint64_t), "a rule is one word");

/* `check` is key ^ rule, so an entry that is half written matches no key. */
typedef struct {
    _Atomic uint64_t check, rule;
} KnownRule;

enum { RULE_PROBES = 4, EPOCH_SHIFT = 48 };

static inline uint64_t rule_key(uint64_t epoch, uint64_t address)
{
    return epoch << EPOCH_SHIFT | address;
}

typedef struct {
    uint64_t start, end;
} Extent;

/* A stack is one word, so that it is never seen half written. */
static inline uint64_t stack_pack(Extent stack)
{
    return stack.start >> 12 << 28 | (stack.end - stack.start) >> 12;
}

static inline Extent stack_unpack(uint64_t word)
{
    return (Extent){word >> 28 << 12, ((word >> 28) + (word & 0xfffffff)) << 12};
}

enum { STACK_COUNT = 255, NO_THREAD = STACK_COUNT, GUARD_COUNT = 16 };

/* How much the agent may release before the supervisor must read the resident totals. */
typedef struct {
    int64_t unseen_bytes;   /* without any look */
    int64_t headroom_bytes; /* the growth that is sure to make no new peak */
    int64_t fall_bytes;     /* whatever its own looks say */
    uint64_t peak_bytes;
    uint64_t huge_bytes; /* what one fault may bring in, where huge pages are in use; else 0 */
} Allowance;

/* Only the supervisor writes this. */
typedef struct {
    uint64_t tail; /* of the ring, in words, ever rising */
    Allowance allowance;
    bool takes_calls, takes_blocks, dates_blocks;
    uint64_t epoch; /* changes when code is unmapped, which voids the rules */
    uint64_t seed;  /* of sites and files; a new one has them described again */
    uint32_t call_frames, block_frames, stack_count, guard_count;
    uint64_t page_bytes, sample_bytes;
    struct State *state;
    KnownRule *rules;
    _Atomic uint64_t *sent, *ring;
    struct Samples *samples;
    unsigned rule_bits, sent_bits, ring_words;
    Extent guards[GUARD_COUNT];   /* the agent and its patches: a call on these must stop */
    uint64_t stacks[STACK_COUNT]; /* all that the walker may read; likewise */
} Config;

enum { SLOT_COUNT = 8, YOUNG_BITS = 9, STRIPE_BITS = 8, LATEST_BITS = 10 };

/* A mapping that the agent made. */
typedef struct {
    uint64_t start;
    uint32_t pages;
    uint16_t generation;
    bool is_anonymous;
} Young;

typedef struct State { // NOLINT(*.Padding): the writers' lines are kept apart from the reader's
    uint64_t magic;    /* anything else keeps the agent quiet */
    _Atomic uint64_t lock, head;
    /* A thread that is making a call, or a long record, holds a slot and its buffer. */
    _Alignas(64) _Atomic uint64_t slots[SLOT_COUNT];
    /* Since the last look, and since the last stop: see release.c. */
    _Alignas(64) _Atomic int64_t old_released, young_released, young_now,
        young_peak, credit, fallen;
    _Atomic int64_t base_faults, base_high;
    _Atomic uint16_t generation;
    Young young[1 << YOUNG_BITS];
    uint8_t stack_hints[1 << STRIPE_BITS];
    KnownRule latest[1 << LATEST_BITS];
    uint64_t buffers[SLOT_COUNT][RECORD_WORDS_MAX];
} State;

/* There is no thread-local storage, so threads are told apart by their stack pointers. Two that
 * share a stripe lose no block, only some time. */
typedef struct {
    _Alignas(64) uint64_t until_bytes; /* up to and including the next sample; 0 at first */
    uint64_t wrapper;                  /* the Entry of a sampled call that is under way; or 0 */
    uint64_t rest_bytes, draws;
} Stripe;

enum { FILTER_BITS = 16, BUCKET_BITS = 14, BUCKET_SLOTS = 8 };
#define HASH_32 ((uint32_t)(HASH_MULTIPLIER >> 32))

static inline unsigned stripe_of(uint64_t stack_pointer)
{
    return (uint32_t)(stack_pointer >> 16) * HASH_32 >> (32 - STRIPE_BITS);
}

/* The stubs read the first two of these. */
typedef struct Samples {
    Stripe stripes[1 << STRIPE_BITS];
    _Atomic uint8_t filter[1 << FILTER_BITS]; /* how many sampled blocks have each hash */
    _Atomic uint64_t buckets[1 << BUCKET_BITS][BUCKET_SLOTS];
} Samples;

/* At the entry point of the agent's ELF image: offsets from there. */
typedef struct {
    int32_t entry, leaf, config;
    int32_t call_gate, ask_gate; /* system call instructions, each followed by a return */
    int32_t closed_gate;         /* what to write over one so that it fails with GATE_CLOSED */
} Exports;

enum { GATE_CLOSED = -4095, GATE_PATCH_BYTES = 4 };
#endif
