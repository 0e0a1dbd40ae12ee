/* Picks the blocks to report, for --heap-sample.
 *
 * A block of at least the interval is always reported. A thread's smaller blocks are laid end to
 * end, and one byte is drawn at random from each interval of that line. So a block of N bytes holds
 * N / interval samples on average, whatever pattern the program follows. */
#pragma once

#include "tracer/agent/inside/channel.h"

typedef struct {
    uint64_t until_bytes; /* up to and including the next sample; 0 before the first draw */
    uint64_t rest_bytes;  /* of its interval, beyond that sample */
    uint64_t random;
} Sampler;

enum { SAMPLED_BUCKET_BITS = 14 };

extern uint64_t sample_bytes; /* 0: every block is reported */
/* By bucket: which of its slots are in use, and whether it has ever overflowed. */
extern _Atomic uint16_t sampled_marks[1 << SAMPLED_BUCKET_BITS];

void sampler_start(uint64_t interval_bytes, uint64_t seed);

/* The quick way out: takes the block, and returns true, if it surely holds no sample. */
static inline bool sampler_passes(Sampler *sampler, uint64_t bytes)
{
    if (bytes >= sampler->until_bytes || bytes >= sample_bytes)
        return false;
    sampler->until_bytes -= bytes;
    return true;
}

/* How many samples a block below the interval holds: 0, 1 or 2. */
unsigned sampler_count(Sampler *sampler, uint64_t bytes);

static inline unsigned sampled_bucket(uint64_t address)
{
    return hash_to_bits(address, SAMPLED_BUCKET_BITS);
}

static inline bool sampled_surely_not(uint64_t address)
{
    return sample_bytes &&
           !atomic_load_explicit(&sampled_marks[sampled_bucket(address)], memory_order_relaxed);
}

/* The set of reported blocks, whose frees must be reported too. */
void sampled_add(uint64_t address);
/* Returns whether it may have been there. */
bool sampled_remove(uint64_t address);
