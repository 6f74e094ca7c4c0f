/* The engines that read with read(2): at once, after poll, or after epoll_wait. And the bare system call. */
#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "ipc.h"

static void send_all(struct worker *worker, struct batch fresh)
{
    if (!job.untimed_write)
        for (unsigned i = 0; i < fresh.count; i++)
            ipc_send(worker, fresh.requests[i]);
}

static struct request *receive(struct worker *worker, unsigned channel)
{
    const struct channels *channels = ipc_channels(worker);
    struct request *request = channels->carried[channel];
    worker->syscalls++;
    request->result = RESULT_OF(read(channels->fds[channel], request->buffer, request->length));
    return request;
}

static int count_ready(struct worker *worker, int result, const char *call)
{
    worker->syscalls++;
    if (unlikely(result < 0 && errno != EINTR))
        fail("%s failed (%s): watch fewer descriptors.", call, strerror(errno));
    return result;
}

static void exchange_getpid(struct worker *worker, struct batch fresh, struct batch done)
{
    worker->syscalls++;
    syscall(SYS_getpid);
    done.requests[0] = fresh.requests[0];
}

static void exchange_blocking(struct worker *worker, struct batch fresh, struct batch done)
{
    send_all(worker, fresh);
    for (unsigned i = 0; i < done.count; i++)
        done.requests[i] = receive(worker, fresh.requests[i]->file);
}

static void start_poll(struct worker *worker)
{
    struct pollfd *watched = worker->engine_state = allocate(job.descriptors, sizeof(*watched));
    for (unsigned i = 0; i < job.descriptors; i++)
        watched[i] = (struct pollfd){.fd = ipc_channels(worker)->fds[i], .events = POLLIN};
}

static void exchange_poll(struct worker *worker, struct batch fresh, struct batch done)
{
    struct pollfd *watched = worker->engine_state;
    send_all(worker, fresh);
    for (unsigned found = 0; found < done.count;) {
        int ready = count_ready(worker, poll(watched, job.descriptors, -1), "poll");
        for (unsigned channel = 0; ready > 0; channel++) {
            if (watched[channel].revents) {
                done.requests[found++] = receive(worker, channel);
                ready--;
            }
        }
    }
}

struct epoll_state {
    int fd;
    struct epoll_event *events;
};

static void start_epoll(struct worker *worker)
{
    struct epoll_state *state = worker->engine_state = allocate(1, sizeof(*state));
    state->events = allocate(job.depth, sizeof(*state->events));
    state->fd = epoll_create1(0);
    for (unsigned i = 0; i < job.descriptors; i++) {
        struct epoll_event event = {.events = EPOLLIN, .data.u32 = i};
        if (state->fd < 0 || epoll_ctl(state->fd, EPOLL_CTL_ADD, ipc_channels(worker)->fds[i], &event) < 0)
            unsupported("epoll could not watch every channel (%s): watch fewer descriptors.", strerror(errno));
    }
}

static void exchange_epoll(struct worker *worker, struct batch fresh, struct batch done)
{
    struct epoll_state *state = worker->engine_state;
    send_all(worker, fresh);
    for (unsigned found = 0; found < done.count;) {
        int ready = count_ready(worker, epoll_wait(state->fd, state->events, done.count - found, -1), "epoll_wait");
        for (int i = 0; i < ready; i++)
            done.requests[found++] = receive(worker, state->events[i].data.u32);
    }
}

const struct engine ipc_getpid = {.name = "getpid", .exchange = exchange_getpid};
const struct engine ipc_blocking = {.name = "blocking", .exchange = exchange_blocking};
const struct engine ipc_poll = {.name = "poll", .start = start_poll, .exchange = exchange_poll};
const struct engine ipc_epoll = {.name = "epoll", .start = start_epoll, .exchange = exchange_epoll};
