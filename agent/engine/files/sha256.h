/* SHA-256 (FIPS 180-4), here so that the engine needs no library but liburing. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define SHA256_BYTES 32
#define SHA256_BLOCK 64

struct sha256 {
    uint32_t state[8];
    uint64_t length;
    uint8_t partial[SHA256_BLOCK];
};

/* Switches to the CPU's SHA instructions where it has them, as a real hasher would. */
void sha256_choose_implementation(void);

void sha256_begin(struct sha256 *hash);
void sha256_add(struct sha256 *hash, const uint8_t *data, size_t size);
/* Finishes the hash. */
bool sha256_equals(struct sha256 *hash, const uint8_t digest[SHA256_BYTES]);
