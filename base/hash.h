/* Fibonacci hashing. Freestanding, for the code inside the program too. */
#pragma once

#include <stdint.h>

#define HASH_MULTIPLIER UINT64_C(0x9e3779b97f4a7c15)

static inline uint64_t hash_to_bits(uint64_t word, unsigned bits)
{
    return word * HASH_MULTIPLIER >> (64 - bits);
}

static inline uint64_t hash_mix(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * HASH_MULTIPLIER;
    return hash ^ hash >> 32;
}
