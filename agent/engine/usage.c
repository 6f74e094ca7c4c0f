#include "usage.h"

#include <dirent.h>
#include <inttypes.h>
#include <linux/perf_event.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "support.h"

#define PF_KTHREAD 0x00200000

static int cycle_counter = -1;
static atomic_bool has_kernel_threads;

void usage_start(void)
{
    /* Kernel cycles are the point, so a counter that may see only user space is no use. */
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_HARDWARE,
        .size = sizeof(attributes),
        .config = PERF_COUNT_HW_CPU_CYCLES,
        .read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
        .inherit = 1,
    };
    cycle_counter = syscall(SYS_perf_event_open, &attributes, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
}

void usage_include_kernel_threads(void)
{
    has_kernel_threads = true;
}

bool usage_counts_cycles(void)
{
    return cycle_counter >= 0 && !has_kernel_threads;
}

static int64_t cycles_so_far(void)
{
    struct {
        uint64_t cycles, enabled_ns, running_ns;
    } counter;
    if (cycle_counter < 0 || read(cycle_counter, &counter, sizeof(counter)) != sizeof(counter))
        return 0;
    /* A counter shared with other users runs only part of the time. */
    return counter.running_ns ? (double)counter.cycles * counter.enabled_ns / counter.running_ns : 0;
}

/* The CPU time of a process, if it is one of io_uring's kernel threads. */
static int64_t ring_thread_cpu_ns(const char *pid)
{
    char path[300], name[64];
    snprintf(path, sizeof(path), "/proc/%s/stat", pid);
    FILE *file = fopen(path, "re");
    if (!file)
        return 0;
    unsigned flags;
    int64_t user, system;
    int fields = fscanf(file, "%*d (%63[^)]) %*c %*d %*d %*d %*d %*d %u %*u %*u %*u %*u %" SCNd64 " %" SCNd64,
                        name, &flags, &user, &system);
    fclose(file);
    if (fields != 4 || !(flags & PF_KTHREAD))
        return 0;
    if (!strstr(name, "io_uring-sq") && !strstr(name, "io_wq") && !strstr(name, "io_ring-"))
        return 0;
    return (user + system) * (NS_PER_S / sysconf(_SC_CLK_TCK));
}

static int64_t kernel_threads_cpu_ns(void)
{
    DIR *processes = opendir("/proc");
    if (!processes)
        return 0;
    int64_t total = 0;
    for (struct dirent *entry; (entry = readdir(processes));)
        if (entry->d_name[0] >= '1' && entry->d_name[0] <= '9')
            total += ring_thread_cpu_ns(entry->d_name);
    closedir(processes);
    return total;
}

void usage_add(struct usage *total, int sign)
{
    int64_t cpu_ns = has_kernel_threads ? kernel_threads_cpu_ns() : 0;
    total->kernel_threads_cpu_ns += sign * cpu_ns;
    struct timespec cpu;
    struct rusage resources;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &cpu);
    getrusage(RUSAGE_SELF, &resources);
    cpu_ns += cpu.tv_sec * NS_PER_S + cpu.tv_nsec;
    total->cpu_ns += sign * cpu_ns;
    total->context_switches += sign * (resources.ru_nvcsw + resources.ru_nivcsw);
    total->cycles += sign * cycles_so_far();
}
