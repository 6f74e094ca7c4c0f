#include "clock.h"

#include <stdio.h>
#include <string.h>

struct run_clock run_clock;

#ifdef __x86_64__

#define CALIBRATION_NS 10000000

/* The kernel withdraws the TSC from this list once it finds it unstable or unequal between CPUs. */
static bool kernel_trusts_tsc(void)
{
    FILE *file = fopen("/sys/devices/system/clocksource/clocksource0/available_clocksource", "re");
    if (!file)
        return false;
    char name[64];
    bool found = false;
    while (!found && fscanf(file, "%63s", name) == 1)
        found = strcmp(name, "tsc") == 0;
    fclose(file);
    return found;
}

struct reading {
    uint64_t ticks, ns;
};

/* The tightest of several tries, since one may be preempted half-way. */
static struct reading read_both_clocks(void)
{
    struct reading best = {0};
    uint64_t best_gap = UINT64_MAX;
    for (int i = 0; i < 32; i++) {
        uint64_t before = __builtin_ia32_rdtsc();
        uint64_t ns = monotonic_ns();
        uint64_t gap = __builtin_ia32_rdtsc() - before;
        if (gap < best_gap) {
            best_gap = gap;
            best = (struct reading){before + gap / 2, ns};
        }
    }
    return best;
}

void clock_calibrate(void)
{
    if (!kernel_trusts_tsc())
        return;
    struct reading first = read_both_clocks();
    while (monotonic_ns() - first.ns < CALIBRATION_NS)
        nanosleep(&(struct timespec){.tv_nsec = CALIBRATION_NS}, NULL);
    struct reading last = read_both_clocks();
    run_clock.ns_per_tick = ((unsigned __int128)(last.ns - first.ns) << 32) / (last.ticks - first.ticks);
    run_clock.uses_tsc = true;
}

#else

void clock_calibrate(void)
{
}

#endif

void clock_set(uint64_t ns)
{
#ifdef __x86_64__
    if (run_clock.uses_tsc) {
        run_clock.origin = __builtin_ia32_rdtsc() - ((unsigned __int128)ns << 32) / run_clock.ns_per_tick;
        return;
    }
#endif
    run_clock.origin = monotonic_ns() - ns;
}
