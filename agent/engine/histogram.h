/* Log-linear latency buckets: exact below 128 ns, and above that within 0.8% of the value they stand for. */
#pragma once

#include <stdint.h>

#include "support.h"

#define HISTOGRAM_PRECISION_BITS 6
#define HISTOGRAM_RANGE_BITS 40  /* 18 minutes; longer waits share the last bucket */
#define HISTOGRAM_BUCKETS ((HISTOGRAM_RANGE_BITS - HISTOGRAM_PRECISION_BITS + 1) << HISTOGRAM_PRECISION_BITS)

static inline unsigned histogram_bucket(uint64_t ns)
{
    ns = smaller(ns, (UINT64_C(1) << HISTOGRAM_RANGE_BITS) - 1);
    unsigned top_bit = 63 - __builtin_clzll(ns | (1u << HISTOGRAM_PRECISION_BITS));
    unsigned shift = top_bit - HISTOGRAM_PRECISION_BITS;
    return (shift << HISTOGRAM_PRECISION_BITS) + (ns >> shift);
}

/* The middle of a bucket. */
static inline uint64_t histogram_value(unsigned bucket)
{
    unsigned octave = bucket >> HISTOGRAM_PRECISION_BITS;
    unsigned shift = octave ? octave - 1 : 0;
    uint64_t lowest = (uint64_t)(bucket - (shift << HISTOGRAM_PRECISION_BITS)) << shift;
    return lowest + ((UINT64_C(1) << shift) >> 1);
}
