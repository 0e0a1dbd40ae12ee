/* Gets records to the supervisor. */
#include "tracer/agent/inside/inside.h"

#include <linux/futex.h>
#include <sys/syscall.h>

enum { SPINS = 400 };

bool is_listening(void)
{
    return *(volatile const uint64_t *)&config.state->magic == AGENT_MAGIC;
}

uint64_t ask(Ask question, const void *address)
{
    long answer = ask_gate((long)&config.state->magic, FUTEX_WAKE_PRIVATE, 0, question,
                           (long)address, (long)AGENT_MARKER << 32, SYS_futex);
    if (answer <= 0)
        config.state->magic = 0;
    return answer > 0 ? answer : 0;
}

uint64_t read_clock(void)
{
#ifdef __x86_64__
    return __builtin_ia32_rdtsc();
#else
    uint64_t count;
    __asm__ volatile("isb; mrs %0, cntvct_el0" : "=r"(count));
    return count;
#endif
}

/* A lock holds an address on its owner's stack. If that is ours, a signal handler has jumped out of
 * an earlier visit, which will never go on. */
static bool try_lock(_Atomic uint64_t *lock, const void *owner)
{
    uint64_t held = LOAD(*lock);
    return held == (uintptr_t)owner ||
           (!held && atomic_compare_exchange_strong(lock, &held, (uintptr_t)owner));
}

bool ring_try(Record *record, RecordType type, unsigned words)
{
    record->type = type;
    record->words = words += 2;
    record->check = record_check(record);
    State *state = config.state;
    for (unsigned spins = 0; !try_lock(&state->lock, &words); spins++) {
        if (spins == SPINS)
            return false;
#ifdef __x86_64__
        __builtin_ia32_pause();
#endif
    }
    uint64_t head = LOAD(state->head), size = config.ring_words;
    _Atomic uint64_t *ring = config.ring;
    bool fits = head + words - config.tail <= size && (type != RECORD_CALL || config.takes_calls);
    for (unsigned i = 0; fits && i < words; i++)
        STORE(ring[(head + i) & (size - 1)], ((const uint64_t *)record)[i]);
    if (fits)
        atomic_store_explicit(&state->head, head + words, memory_order_release);
    atomic_store_explicit(&state->lock, 0, memory_order_release);
    return fits;
}

void ring_send(Record *record, RecordType type, unsigned words)
{
    if (!ring_try(record, type, words))
        ask(ASK_RECORD, record);
}

unsigned slot_claim(const Entry *entry)
{
    unsigned slot = 0;
    while (slot < SLOT_COUNT && !try_lock(&config.state->slots[slot], entry))
        slot++;
    return slot;
}

void slot_release(unsigned slot)
{
    atomic_store_explicit(&config.state->slots[slot], 0, memory_order_release);
}

_Atomic uint64_t *sent_entry(uint64_t key)
{
    return &config.sent[key >> (64 - config.sent_bits)];
}
