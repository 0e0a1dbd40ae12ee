#include "tracer/agent/inside/sampler.h"

enum { BUCKET_SLOTS = 8, OVERFLOWED = 1 << BUCKET_SLOTS };

uint64_t sample_bytes;
_Atomic uint16_t sampled_marks[1 << SAMPLED_BUCKET_BITS];
static _Atomic uint64_t slots[1 << SAMPLED_BUCKET_BITS][BUCKET_SLOTS];
static _Atomic uint64_t next_seed;

void sampler_start(uint64_t interval_bytes, uint64_t seed)
{
    next_seed = seed;
    sample_bytes = interval_bytes;
}

static void draw(Sampler *sampler)
{
    uint64_t place = hash_mix(hash_mix(0, ++sampler->random), 1) % sample_bytes + 1;
    sampler->until_bytes += sampler->rest_bytes + place;
    sampler->rest_bytes = sample_bytes - place;
}

unsigned sampler_count(Sampler *sampler, uint64_t bytes)
{
    if (!sampler->until_bytes) {
        sampler->random = hash_mix(0, next_seed++);
        draw(sampler);
    }
    unsigned count = 0;
    for (; sampler->until_bytes <= bytes; count++)
        draw(sampler);
    sampler->until_bytes -= bytes;
    return count;
}

void sampled_add(uint64_t address)
{
    unsigned bucket = sampled_bucket(address);
    for (unsigned i = 0; i < BUCKET_SLOTS; i++) {
        if (!(atomic_fetch_or(&sampled_marks[bucket], 1U << i) & 1U << i)) {
            slots[bucket][i] = address;
            return;
        }
    }
    sampled_marks[bucket] |= OVERFLOWED;
}

bool sampled_remove(uint64_t address)
{
    unsigned bucket = sampled_bucket(address), marks = sampled_marks[bucket];
    for (unsigned i = 0; i < BUCKET_SLOTS; i++) {
        if (marks & 1U << i && slots[bucket][i] == address) {
            slots[bucket][i] = 0;
            sampled_marks[bucket] &= ~(1U << i);
            return true;
        }
    }
    return marks & OVERFLOWED;
}
