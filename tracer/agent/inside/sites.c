#include "tracer/agent/inside/sites.h"

enum { ANSWER_BITS = 16, ANSWER_PROBES = 8, LATEST_BITS = 13, SENT_BITS = 17, EPOCH_SHIFT = 49 };

#define ADDRESS_MASK ((UINT64_C(1) << 48) - 1) /* aarch64 signs return addresses above these */
#define KEY_IS_STACK_PAGE (UINT64_C(1) << 48)

/* `check` is key ^ value, so an entry that two threads tore matches no key. */
typedef struct {
    _Atomic uint64_t check, value;
} Answer;

/* These tables may forget: the price is asking, or describing, once more. */
static Answer answers[(1 << ANSWER_BITS) + ANSWER_PROBES];
/* The latest answer at each stack depth. A walk can load it before it has the return address, which
 * halves the time from one frame to the next. */
static Answer latest[1 << LATEST_BITS];
static _Atomic uint64_t sent_sites[1 << SENT_BITS];

#define LOAD(word) atomic_load_explicit(&(word), memory_order_relaxed)

static inline Answer *first_probe(uint64_t key)
{
    return &answers[hash_to_bits((uint32_t)key, ANSWER_BITS)];
}

/* 0 when recording is over. */
__attribute__((noinline, cold)) static uint64_t learn(Sender *sender, uint64_t key, Ask ask,
                                                      uint64_t argument)
{
    uint64_t value;
    if (!sender_ask(sender, ask, argument, &value))
        return 0;
    Answer *first = first_probe(key), *slot = first + sender->head % ANSWER_PROBES;
    for (Answer *probe = first + ANSWER_PROBES; probe-- > first;) {
        uint64_t held = probe->check ^ probe->value;
        if (held == key || !held || (held ^ key) >> EPOCH_SHIFT)
            slot = probe;
    }
    slot->value = value;
    slot->check = key ^ value;
    return value;
}

static inline uint64_t recall(Sender *sender, uint64_t key, Ask ask, uint64_t argument)
{
    Answer *probe = first_probe(key);
    for (unsigned i = 0; i < ANSWER_PROBES; i++, probe++) {
        uint64_t value = LOAD(probe->value);
        if (__builtin_expect((LOAD(probe->check) ^ value) == key, true))
            return value;
    }
    return learn(sender, key, ask, argument);
}

static inline StepRule rule_at(Sender *sender, Answer *guess, uint64_t epoch, uint64_t pc)
{
    uint64_t key = epoch << EPOCH_SHIFT | pc, value = LOAD(guess->value);
    if (__builtin_expect((LOAD(guess->check) ^ value) != key, false)) {
        value = recall(sender, key, ASK_RULE, pc);
        atomic_store_explicit(&guess->value, value, memory_order_relaxed);
        atomic_store_explicit(&guess->check, key ^ value, memory_order_relaxed);
    }
    return (StepRule){.word = value};
}

typedef enum { WALK_WHOLE, WALK_CUT_SHORT, WALK_NEEDS_HELP } WalkEnd;

typedef struct {
    uint64_t hash;
    unsigned count;
    WalkEnd end;
} Walk;

/* Only the thread's own stack is ever read, whatever a rule or a register says. */
typedef struct {
    uint64_t low, span;
} Readable;

static inline bool read_word(Readable stack, uint64_t address, uint64_t *word)
{
    if (__builtin_expect(address - stack.low > stack.span, false))
        return false;
    __builtin_memcpy(word, (const void *)address, sizeof *word);
    return true;
}

static inline bool step(Readable stack, StepRule rule, Caller *frame)
{
    uint64_t cfa = frame->sp + rule.cfa_offset;
    if (__builtin_expect(rule.cfa_from_fp, false))
        cfa = frame->fp + rule.cfa_offset;
    if ((rule.cfa_is_stored && !read_word(stack, cfa, &cfa)) || cfa <= frame->sp)
        return false;
    frame->sp = cfa;
    uint64_t fp_slot = (rule.fp_from_fp ? frame->fp : cfa) + rule.fp_offset;
    return read_word(stack, cfa + rule.pc_offset, &frame->pc) &&
           (!rule.fp_is_stored || read_word(stack, fp_slot, &frame->fp));
}

static inline WalkEnd end_at(StepRuleKind kind)
{
    if (kind == STEP_RULE_OUTERMOST)
        return WALK_WHOLE;
    return kind == STEP_RULE_TABLE || kind == STEP_RULE_ASK ? WALK_NEEDS_HELP : WALK_CUT_SHORT;
}

static inline uint64_t stack_key(uint64_t epoch, uint64_t sp)
{
    return epoch << EPOCH_SHIFT | KEY_IS_STACK_PAGE | sp >> 12;
}

/* `frames` may be NULL. */
__attribute__((always_inline)) static inline Walk walk_stack(Sender *sender, Caller frame,
                                                             unsigned limit, uint64_t *frames)
{
    uint64_t epoch = LOAD(sender->ring->code_epoch);
    uint64_t top = recall(sender, stack_key(epoch, frame.sp), ASK_STACK_TOP, frame.sp);
    if (top < frame.sp + sizeof(uint64_t))
        return (Walk){.end = WALK_NEEDS_HELP};
    Readable stack = {frame.sp, top - sizeof(uint64_t) - frame.sp};
    uint64_t spread = hash_mix(0, (uintptr_t)sender); /* keeps threads apart */
    Walk walk = {0};
    while (walk.count < limit && frame.pc) {
        uint64_t pc = frame.pc & ADDRESS_MASK;
        Answer *guess = &latest[(frame.sp + spread) / sizeof(Answer) % (1 << LATEST_BITS)];
        StepRule rule = rule_at(sender, guess, epoch, pc);
        if (rule.kind != STEP_RULE_NOT_CODE) {
            walk.hash = hash_mix(walk.hash, pc);
            if (frames)
                frames[walk.count] = pc;
            walk.count++;
        }
        if (rule.kind > STEP_RULE_GUESS || !step(stack, rule, &frame)) {
            walk.end = end_at(rule.kind);
            break;
        }
    }
    return walk;
}

__attribute__((noinline)) static void describe(Sender *sender, uint64_t site, SiteFacts facts,
                                               const Caller *caller, unsigned frame_count,
                                               const HeapName *name)
{
    uint64_t words[EVENT_WORDS_MAX];
    unsigned count = 0;
    words[count++] = site;
    words[count++] = facts.word;
    for (unsigned i = 0; name && i < SITE_NAME_WORDS; i++)
        words[count++] = name->words[i];
    if (!facts.stack)
        count += walk_stack(sender, *caller, frame_count, words + count).count;
    sender_send(sender, EVENT_SITE, words, count);
}

/* The stack may lie in a mapping that has grown since we asked. */
__attribute__((noinline, cold)) static uint32_t get_help(Sender *sender, const Caller *caller)
{
    uint64_t stack = 0;
    learn(sender, stack_key(sender->ring->code_epoch, caller->sp), ASK_STACK_TOP, caller->sp);
    sender_ask(sender, ASK_UNWIND, 0, &stack);
    return stack;
}

uint64_t site_of(Sender *sender, const Caller *caller, const HeapName *name)
{
    const Channel *channel = connection.channel;
    unsigned limit = channel ? channel->frame_limit : 0;
    Walk walk =
        walk_stack(sender, *caller, limit < SITE_FRAMES_MAX ? limit : SITE_FRAMES_MAX, NULL);
    SiteFacts facts = {.word = 0};
    facts.cut_short = walk.end == WALK_CUT_SHORT;
    facts.is_named = name;
    if (walk.end == WALK_NEEDS_HELP)
        facts.stack = get_help(sender, caller);
    uint64_t seed = LOAD(sender->ring->site_seed) + (name ? name->hash : 0);
    uint64_t site = hash_mix(hash_mix(seed, facts.word), walk.hash);
    _Atomic uint64_t *sent = &sent_sites[site >> (64 - SENT_BITS)];
    if (atomic_load_explicit(sent, memory_order_acquire) != site) {
        describe(sender, site, facts, caller, walk.count, name);
        atomic_store_explicit(sent, site, memory_order_release);
    }
    return site;
}

void heap_name_init(HeapName *name, const char *text)
{
    *name = (HeapName){.hash = 1};
    char *bytes = (char *)name->words;
    unsigned length = 0;
    for (; text && text[length] && length < sizeof name->words - 1; length++)
        bytes[length] = text[length];
    for (unsigned i = 0; i <= length / sizeof(uint64_t); i++)
        name->hash = hash_mix(name->hash, name->words[i]);
}
