/* pread and pwrite, one at a time. */
#include <errno.h>
#include <unistd.h>

#include "block.h"

static void exchange(struct worker *worker, struct batch fresh, struct batch done)
{
    struct request *request = done.requests[0] = fresh.requests[0];
    int fd = block_files(worker)->fds[request->file];
    worker->syscalls++;
    if (request->direction == DIRECTION_READ)
        request->result = RESULT_OF(pread(fd, request->buffer, request->length, request->offset));
    else if (request->direction == DIRECTION_WRITE)
        request->result = RESULT_OF(pwrite(fd, request->buffer, request->length, request->offset));
    else
        request->result = RESULT_OF(job.datasync ? fdatasync(fd) : fsync(fd));
}

static unsigned exchange_until(struct worker *worker, struct batch fresh, struct request **done, uint64_t deadline)
{
    if (fresh.count)
        exchange(worker, fresh, (struct batch){done, 1});
    else
        sleep_until(worker, deadline);
    return fresh.count;
}

const struct engine block_psync = {.name = "psync", .exchange = exchange, .exchange_until = exchange_until};
