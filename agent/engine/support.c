#include "support.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define CACHE_LINE 64
#define STACK_BYTES (256 * 1024)

static _Noreturn void end_with(const char *status, const char *format, va_list arguments)
{
    char reason[512];
    vsnprintf(reason, sizeof(reason), format, arguments);
    for (char *c = reason; *c; c++)
        if (*c == '"' || *c == '\\' || *c < ' ' || *c > '~')
            *c = '?';
    /* Never unlocked: of several failing threads, only the first speaks. */
    flockfile(stdout);
    printf("{\"status\":\"%s\",\"reason\":\"%s\"}\n", status, reason);
    fflush(stdout);
    _exit(EXIT_FAILURE);
}

void fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    end_with("failed", format, arguments);
}

void unsupported(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    end_with("unsupported", format, arguments);
}

static _Noreturn void out_of_memory(size_t size)
{
    fail("There is no memory for %zu more bytes: lower the depth, the block size or the threads.", size);
}

void *allocate(size_t count, size_t size)
{
    void *memory;
    size_t bytes = round_up(count * size, CACHE_LINE);
    if (posix_memalign(&memory, CACHE_LINE, bytes) != 0)
        out_of_memory(bytes);
    return memset(memory, 0, bytes);
}

void *allocate_pages(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (memory == MAP_FAILED)
        out_of_memory(size);
    return memory;
}

pthread_t start_thread(void *(*run)(void *), void *argument)
{
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    int error = pthread_create(&thread, &attributes, run, argument);
    pthread_attr_destroy(&attributes);
    if (error)
        fail("A thread could not be started (%s): use fewer, or raise the limit on processes.", strerror(error));
    return thread;
}
