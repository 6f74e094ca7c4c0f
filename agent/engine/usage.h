/* What the measurement costs the machine, with the kernel's threads that work for its rings. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct usage {
    int64_t cpu_ns, context_switches, cycles;
    int64_t kernel_threads_cpu_ns;  /* the part of cpu_ns that other engines on the host count too */
};

/* Call before any thread or ring exists, so that they inherit the cycle counter. */
void usage_start(void);

/* For kernels before 5.12, whose SQPOLL thread and io-wq workers are not part of the process. */
void usage_include_kernel_threads(void);

bool usage_counts_cycles(void);

/* Adds the usage so far to `total`, times `sign`: -1 where a period begins, and 1 where it ends. */
void usage_add(struct usage *total, int sign);
