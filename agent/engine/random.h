/* Seeded random numbers: SplitMix64, by Steele, Lea and Flood. */
#pragma once

#include <stdint.h>

static inline uint64_t random_next(uint64_t *state)
{
    uint64_t x = *state += UINT64_C(0x9e3779b97f4a7c15);
    x = (x ^ (x >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    x = (x ^ (x >> 27)) * UINT64_C(0x94d049bb133111eb);
    return x ^ (x >> 31);
}

/* The state of one of a seed's independent streams. */
static inline uint64_t random_stream(uint64_t seed, uint64_t stream)
{
    uint64_t state = random_next(&seed) + stream;
    return random_next(&state);
}

static inline uint64_t random_below(uint64_t *state, uint64_t bound)
{
    return ((unsigned __int128)random_next(state) * bound) >> 64;
}

/* From 0 up to, but never, 1. */
static inline double random_fraction(uint64_t *state)
{
    return (random_next(state) >> 11) * 0x1p-53;
}

/* Where `index` lands when 0 to count - 1 are shuffled by `key`, without a table. */
static inline uint64_t random_shuffled(uint64_t index, uint64_t count, uint64_t key)
{
    unsigned bits = 64 - __builtin_clzll(count);
    uint64_t mask = UINT64_MAX >> (64 - bits);
    /* Each step is one-to-one on `bits` bits; repeating until the value is in range keeps it so. */
    do {
        for (int round = 0; round < 3; round++) {
            index = ((index + (key >> (round * 16))) * UINT64_C(0x9e3779b97f4a7c15)) & mask;
            index ^= index >> (bits / 2 + 1);
        }
    } while (index >= count);
    return index;
}
