/* Messages through pipes and socket pairs. One thread writes a batch of them, and then reads them. */
#pragma once

#include "engine.h"

struct channels {
    /* job.descriptors read ends, then as many write ends. */
    int *fds;
    /* For each channel, the request whose message is in it. */
    struct request **carried;
    char *message;
    unsigned next;
};

static inline struct channels *ipc_channels(const struct worker *worker)
{
    return worker->workload_state;
}

/* Writes a request's message with an ordinary system call. */
void ipc_send(struct worker *worker, const struct request *request);

extern const struct engine ipc_getpid, ipc_blocking, ipc_poll, ipc_epoll, ipc_uring;
