/* Makes the channels, and takes them in turn. */
#include "ipc.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

static void open_channel(int ends[2])
{
    if ((job.sockets ? socketpair(AF_UNIX, SOCK_STREAM, 0, ends) : pipe(ends)) < 0)
        unsupported("%" PRIu64 " channels could not be opened (%s): raise `ulimit -n`, or watch fewer descriptors.",
                    job.descriptors, strerror(errno));
    /* The writer is also the reader, so a message that does not fit would block it for ever. */
    if (job.sockets) {
        int room = 0;
        getsockopt(ends[1], SOL_SOCKET, SO_SNDBUF, &room, &(socklen_t){sizeof(room)});
        if ((uint64_t)room / 2 < job.request_bytes)
            unsupported("A socket here cannot hold one message: raise the sysctl net.core.wmem_default.");
    } else if ((uint64_t)fcntl(ends[1], F_GETPIPE_SZ) < job.request_bytes) {
        unsupported("With this many pipes, one cannot hold a message: raise the sysctl fs.pipe-user-pages-soft, "
                    "or use fewer descriptors or smaller messages.");
    }
}

static void start(struct worker *worker)
{
    struct channels *channels = worker->workload_state = allocate(1, sizeof(*channels));
    channels->fds = allocate(2 * job.descriptors, sizeof(*channels->fds));
    channels->carried = allocate(job.descriptors, sizeof(*channels->carried));
    channels->message = allocate(job.request_bytes + 1, 1);
    for (unsigned i = 0; i < job.descriptors; i++) {
        int ends[2];
        open_channel(ends);
        channels->fds[i] = ends[0];
        channels->fds[job.descriptors + i] = ends[1];
    }
    worker->prepares_data = job.untimed_write;
    char *received = allocate(job.request_bytes + 1, 1);
    for (unsigned slot = 0; slot < job.depth; slot++) {
        worker->requests[slot].buffer = received;
        worker->requests[slot].length = job.request_bytes;
    }
}

static void explain(const struct request *request, int error)
{
    fail("A message on channel %u was lost (%s): look in the kernel log.", request->file, strerror(error));
}

void ipc_send(struct worker *worker, const struct request *request)
{
    const struct channels *channels = ipc_channels(worker);
    worker->syscalls++;
    ssize_t sent = write(channels->fds[job.descriptors + request->file], channels->message, request->length);
    if (unlikely(sent != request->length))
        explain(request, sent < 0 ? errno : EMSGSIZE);
}

static bool next(struct worker *worker, struct request *request)
{
    struct channels *channels = ipc_channels(worker);
    request->file = channels->next;
    channels->carried[request->file] = request;
    if (++channels->next == job.descriptors)
        channels->next = 0;
    if (job.untimed_write)
        ipc_send(worker, request);
    return true;
}

const struct workload ipc_workload = {
    .name = "ipc",
    .engines = (const struct engine *const[]){&ipc_getpid, &ipc_blocking, &ipc_poll, &ipc_epoll, &ipc_uring, NULL},
    .shares_latency = true,
    .start = start,
    .next = next,
    .explain = explain,
};
