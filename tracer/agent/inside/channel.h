/* What the preloaded library and the supervisor agree on.
 *
 * One memory file holds the library and, from CHANNEL_OFFSET on, a Channel that every traced
 * process maps. Each thread that reports owns one ring in it, and is that ring's only writer.
 *
 * An event takes a number from `order`, is written, and is then published by moving `head`. A free
 * is published before the block is released, and an allocation is numbered after it is obtained.
 * So an event that depends on another has the higher number, and a reader that notes `order`
 * first and the heads second can apply everything numbered below it. A thread that is killed or
 * stopped half-way has published nothing, and holds nobody up.
 *
 * The library asks for things with the system call of pagetrace.h, which stops the thread:
 *
 *     madvise(NULL, 0, MADV_DONTNEED, PAGETRACE_REQUEST + request, ring, argument)
 *
 * A request that goes unanswered means that recording is over. */
#pragma once

#include "base/hash.h"

#include <stdatomic.h>
#include <stdbool.h>

#define CHANNEL_OFFSET (1 << 20)

typedef enum {
    ASK_ATTACH = 64, /* the thread has claimed this ring; the argument is report_custom's address */
    ASK_DRAIN_SOON,
    ASK_DRAIN_NOW,
    ASK_RULE,      /* for a return address: a StepRule */
    ASK_STACK_TOP, /* for a stack pointer: where the readable memory above it ends */
    ASK_UNWIND,    /* the supervisor's number for this thread's call stack */
    ASK_END
} Ask;

/* An event is a header, and the words listed here. */
typedef enum {
    EVENT_ALLOCATE,     /* address, site, bytes, slack << 2 | samples */
    EVENT_FREE,         /* address */
    EVENT_RESIZE_BEGIN, /* address: it may be reused from now on, but still counts */
    EVENT_RESIZE_DONE,
    EVENT_RESIZE_FAILED,
    EVENT_SITE, /* site, SiteFacts, the heap's name if it has one, return addresses */
} EventType;

static inline uint64_t event_header(uint64_t order, EventType type, unsigned words)
{
    return order << 16 | words << 4 | type;
}

static inline uint64_t event_order(uint64_t header)
{
    return header >> 16;
}

/* The header included. */
static inline unsigned event_words(uint64_t header)
{
    return header >> 4 & 0xfff;
}

static inline EventType event_type(uint64_t header)
{
    return header & 0xf;
}

enum {
    SITE_NAME_WORDS = 8,
    SITE_FRAMES_MAX = 240,
    EVENT_WORDS_MAX = 3 + SITE_NAME_WORDS + SITE_FRAMES_MAX,
};

typedef union {
    struct {
        uint32_t stack; /* from ASK_UNWIND, in place of return addresses; else 0 */
        bool cut_short, is_named;
    };
    uint64_t word;
} SiteFacts;

typedef enum {
    STEP_RULE_TABLE = 1,
    STEP_RULE_GUESS, /* where it leads off the stack, the stack is cut short */
    STEP_RULE_OUTERMOST,
    STEP_RULE_NOT_CODE,
    STEP_RULE_ASK, /* only the supervisor can get past this frame */
} StepRuleKind;

/* From a frame to its caller's. The caller's stack pointer is the canonical frame address, and its
 * pc is stored at an offset from that. */
typedef union {
    struct {
        int32_t cfa_offset;
        int16_t fp_offset;
        int16_t pc_offset : 9;
        uint16_t kind : 3;
        bool cfa_from_fp : 1, cfa_is_stored : 1;
        bool fp_is_stored : 1, fp_from_fp : 1;
    };
    uint64_t word;
} StepRule;
_Static_assert(sizeof(StepRule) == sizeof(uint64_t), "a rule is one word");

typedef struct {
    _Alignas(128) _Atomic uint64_t head; /* in words, ever rising */
    /* The supervisor writes the rest. */
    _Alignas(64) _Atomic uint64_t tail;
    _Atomic uint64_t site_seed;  /* differs between processes, and changes with the next */
    _Atomic uint64_t code_epoch; /* changes when code is unmapped, which voids the rules */
    _Atomic uint64_t answer;
    _Atomic bool answered;
} Ring;

/* A few rings are large, and the many are for programs with many threads. Sizes are in words. */
enum {
    LARGE_RINGS = 16,
    LARGE_RING_WORDS = 1 << 16,
    MEDIUM_RINGS = 112,
    MEDIUM_RING_WORDS = 1 << 13,
    SMALL_RINGS = 3968,
    SMALL_RING_WORDS = 1 << 9,
    RING_COUNT = LARGE_RINGS + MEDIUM_RINGS + SMALL_RINGS,
};

typedef struct {
    _Atomic uint64_t order;
    char apart[120]; /* what follows is read often, and keeps off that cache line */
    uint64_t sample_bytes, random_seed;
    uint32_t frame_limit;
    _Atomic bool ran_out;    /* a thread found no ring, and reports nothing */
    _Atomic bool unanswered; /* a process has stopped reporting */
    _Atomic bool claimed[RING_COUNT];
    Ring rings[RING_COUNT];
    uint64_t large[LARGE_RINGS][LARGE_RING_WORDS];
    uint64_t medium[MEDIUM_RINGS][MEDIUM_RING_WORDS];
    uint64_t small[SMALL_RINGS][SMALL_RING_WORDS];
} Channel;

typedef struct {
    uint64_t *words;
    uint64_t mask;
} RingBuffer;

static inline RingBuffer channel_buffer(Channel *channel, unsigned ring)
{
    if (ring < LARGE_RINGS)
        return (RingBuffer){channel->large[ring], LARGE_RING_WORDS - 1};
    if (ring < LARGE_RINGS + MEDIUM_RINGS)
        return (RingBuffer){channel->medium[ring - LARGE_RINGS], MEDIUM_RING_WORDS - 1};
    return (RingBuffer){channel->small[ring - LARGE_RINGS - MEDIUM_RINGS], SMALL_RING_WORDS - 1};
}
