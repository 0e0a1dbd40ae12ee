/* Picks the blocks to record, and remembers them so that their frees are recorded too.
 *
 * A block of at least the interval is always recorded. A thread's smaller blocks are laid end to
 * end, and one byte is drawn at random from each interval of that line. So a block of N bytes holds
 * N / interval samples on average, whatever pattern the program follows. */
#include "tracer/agent/inside/inside.h"

enum { OVERFLOWED = UINT8_MAX }; /* a count that stays: all frees with that hash are recorded */

static uint64_t draw(Stripe *stripe, uint64_t interval)
{
    uint64_t place =
        hash_mix(hash_mix(config.seed, ++stripe->draws), (uintptr_t)stripe) % interval + 1;
    uint64_t step = stripe->rest_bytes % interval + place;
    stripe->rest_bytes = interval - place;
    return step;
}

bool sampler_picks(uint64_t stack_pointer, uint64_t bytes, uint8_t *samples)
{
    uint64_t interval = config.sample_bytes;
    *samples = 0;
    if (bytes >= interval)
        return true;
    Stripe *stripe = &config.samples->stripes[stripe_of(stack_pointer)];
    uint64_t until = *(volatile uint64_t *)&stripe->until_bytes;
    if (!until || until > 2 * interval) /* threads that share the stripe can take it below 0 */
        until = draw(stripe, interval);
    for (; until <= bytes && *samples < 3; ++*samples)
        until += draw(stripe, interval);
    stripe->until_bytes = until - bytes;
    return *samples;
}

static _Atomic uint8_t *count_of(uint64_t address)
{
    return &config.samples->filter[(uint32_t)address * HASH_32 >> (32 - FILTER_BITS)];
}

static bool swap_in_bucket(uint64_t address, uint64_t from, uint64_t to)
{
    _Atomic uint64_t *slots = config.samples->buckets[hash_to_bits(address, BUCKET_BITS)];
    for (unsigned i = 0; i < BUCKET_SLOTS; i++) {
        uint64_t held = LOAD(slots[i]);
        if (held == from && atomic_compare_exchange_strong(&slots[i], &held, to))
            return true;
    }
    return false;
}

static void change_count(_Atomic uint8_t *count, int change)
{
    uint8_t held = LOAD(*count);
    while (held != OVERFLOWED && !atomic_compare_exchange_weak(count, &held, held + change))
        ;
}

void sampled_add(uint64_t address)
{
    if (!config.sample_bytes)
        return;
    if (swap_in_bucket(address, 0, address))
        change_count(count_of(address), 1);
    else
        *count_of(address) = OVERFLOWED;
}

bool sampled_remove(uint64_t address)
{
    if (!config.sample_bytes)
        return true;
    uint8_t count = LOAD(*count_of(address));
    if (!count || !swap_in_bucket(address, address, 0))
        return count == OVERFLOWED;
    change_count(count_of(address), -1);
    return true;
}
