/* Walks the thread's stack by rules that the supervisor has taught. It reads no unwind tables, and
 * no memory but the part of the stack that the supervisor has itself unwound. */
#include "tracer/agent/inside/inside.h"

#define ADDRESS_MASK ((UINT64_C(1) << EPOCH_SHIFT) - 1) /* aarch64 signs return addresses above */

typedef struct {
    uint64_t pc, sp, fp;
} Frame;

static bool holds(unsigned thread, uint64_t stack_pointer, Extent *stack)
{
    *stack = stack_unpack(config.stacks[thread]);
    return stack_pointer - stack->start < stack->end - stack->start;
}

static unsigned find_stack(uint64_t stack_pointer, Extent *stack)
{
    uint8_t *hint = &config.state->stack_hints[stripe_of(stack_pointer)];
    unsigned thread = *(volatile uint8_t *)hint;
    if (thread < STACK_COUNT && holds(thread, stack_pointer, stack))
        return thread;
    for (thread = 0; thread < config.stack_count; thread++) {
        if (holds(thread, stack_pointer, stack))
            return *hint = thread;
    }
    return NO_THREAD;
}

/* `latest` has the last rule used at this depth. It can be loaded before the address is known,
 * which halves the time from one frame to the next. */
static inline StepRule find_rule(KnownRule *latest, uint64_t key)
{
    uint64_t rule = LOAD(latest->rule);
    if (__builtin_expect((LOAD(latest->check) ^ rule) == key, true))
        return (StepRule){.word = rule};
    KnownRule *probe = &config.rules[hash_to_bits(key, config.rule_bits)];
    for (unsigned i = 0; i < RULE_PROBES; i++, probe++) {
        rule = LOAD(probe->rule);
        if ((LOAD(probe->check) ^ rule) == key) {
            STORE(latest->rule, rule);
            STORE(latest->check, key ^ rule);
            return (StepRule){.word = rule};
        }
    }
    return (StepRule){.kind = STEP_ASK};
}

static inline bool read_word(Extent stack, uint64_t address, uint64_t *word)
{
    if (__builtin_expect(address - stack.start > stack.end - stack.start - sizeof *word, false))
        return false;
    __builtin_memcpy(word, (const void *)address, sizeof *word);
    return true;
}

static inline bool step(Extent stack, StepRule rule, uint64_t link, Frame *frame)
{
    uint64_t cfa = (rule.cfa_from_fp ? frame->fp : frame->sp) + rule.cfa_offset;
    if ((rule.cfa_is_stored && !read_word(stack, cfa, &cfa)) || cfa + (link != 0) <= frame->sp)
        return false;
    uint64_t fp_slot = (rule.fp_from_fp ? frame->fp : cfa) + rule.fp_offset;
    frame->sp = cfa;
    frame->pc = link;
    return (rule.pc_in_link ? link : read_word(stack, cfa + rule.pc_offset, &frame->pc)) &&
           (!rule.fp_is_stored || read_word(stack, fp_slot, &frame->fp));
}

/* As if the hooked function had returned. */
static inline void leave_hook(const Entry *entry, Frame *frame)
{
    frame->pc = entry->return_address;
    frame->sp = entry->registers[SP];
#ifdef __x86_64__
    frame->sp += sizeof frame->pc;
#endif
}

void walk_stack(const Entry *entry, unsigned limit, uint64_t *addresses, Walk *walk)
{
    Frame frame = {entry->hook->pc + 1, entry->registers[SP], entry->registers[FP]};
    uint64_t link = 0, hash = 0, epoch = config.epoch;
#ifdef __aarch64__
    link = entry->hook->kind == HOOK_CUSTOM ? 0 : entry->registers[LINK];
#endif
    if (entry->hook->kind == HOOK_CUSTOM)
        leave_hook(entry, &frame);
    Extent stack;
    *walk = (Walk){.thread = find_stack(frame.sp, &stack), .end = STEP_ASK};
    if (walk->thread == NO_THREAD || stack.end - frame.sp < sizeof frame.pc)
        return;
    stack.start = frame.sp;
    KnownRule *latest = config.state->latest;
    uint64_t spread = (uint64_t)walk->thread * 0x1550;
    unsigned count = 0;
    StepKind end = STEP_OUTERMOST;
    bool lost_sp = false;
    for (; count < limit && (frame.pc &= ADDRESS_MASK); link = 0) {
        if (__builtin_expect(frame.pc == (uintptr_t)agent_landing, false) &&
            stack.end - frame.sp >= sizeof(Entry)) {
            walk->wrapper = walk->wrapper ?: (Entry *)frame.sp;
            leave_hook((const Entry *)frame.sp, &frame);
            continue;
        }
        uint64_t address = frame.pc - 1;
        StepRule rule =
            find_rule(&latest[(frame.sp + spread) / sizeof *latest % (1 << LATEST_BITS)],
                      rule_key(epoch, address));
        if (lost_sp && rule.kind == STEP_TAKE && !rule.cfa_from_fp)
            rule.kind = STEP_ASK;
        lost_sp = rule.loses_sp;
        walk->is_nested |= rule.in_allocator && count;
        hash = hash_mix(hash, address);
        if (addresses)
            addresses[count] = address;
        if (++count < limit && (rule.kind != STEP_TAKE || !step(stack, rule, link, &frame))) {
            end = rule.kind == STEP_TAKE ? STEP_ASK : rule.kind;
            break;
        }
    }
    walk->hash = hash;
    walk->count = count;
    walk->end = end;
}

static uint64_t copy_name(const char *name, uint64_t words[SITE_NAME_WORDS])
{
    char *bytes = (char *)words;
    for (unsigned i = 0; i < SITE_NAME_WORDS * sizeof *words; i++) {
        bytes[i] = i + 1 < SITE_NAME_WORDS * sizeof *words ? *name : '\0';
        name += bytes[i] != '\0';
    }
    return SITE_NAME_WORDS;
}

__attribute__((noinline)) static void describe(const Entry *entry, unsigned frames, uint64_t site,
                                               uint64_t facts, const char *name, unsigned slot)
{
    Record *record = (Record *)config.state->buffers[slot];
    *record = (Record){.thread = NO_THREAD};
    record->at[0] = site;
    record->at[1] = facts;
    unsigned words = 2 + (name ? copy_name(name, record->at + 2) : 0);
    Walk walk = {0};
    if (!(facts >> SITE_STACK_SHIFT))
        walk_stack(entry, frames, record->at + words, &walk);
    ring_send(record, RECORD_SITE, words + walk.count);
}

uint64_t site_of(const Entry *entry, const Walk *walk, uint64_t facts, const char *name,
                 unsigned slot)
{
    facts |= (walk->end == STEP_CUT_SHORT ? SITE_CUT_SHORT : 0) | (name ? SITE_NAMED : 0);
    uint64_t site = hash_mix(hash_mix(config.seed, facts), walk->hash) | UINT64_C(1) << 32;
    _Atomic uint64_t *sent = sent_entry(site);
    if (atomic_load_explicit(sent, memory_order_acquire) == site)
        return site;
    unsigned own = slot == SLOT_COUNT ? slot_claim(entry) : slot;
    if (own == SLOT_COUNT)
        return 0;
    describe(entry, walk->count, site, facts, name, own);
    atomic_store_explicit(sent, site, memory_order_release);
    if (own != slot)
        slot_release(own);
    return site;
}
