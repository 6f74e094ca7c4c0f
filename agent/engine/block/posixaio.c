/* POSIX AIO, which glibc carries out on threads of its own, one request at a time for each descriptor. */
#include <aio.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "block.h"

struct state {
    struct aiocb *controls;        /* by slot */
    const struct aiocb **waiting;  /* oldest first */
    unsigned waiting_count;
};

static void start(struct worker *worker)
{
    struct state *state = worker->engine_state = allocate(1, sizeof(*state));
    state->controls = allocate(job.depth, sizeof(*state->controls));
    state->waiting = allocate(job.depth, sizeof(*state->waiting));
#ifdef __GLIBC__
    /* Its default of 20 threads is for the whole process, where separate programs would have 20 each. */
    if (worker->index == 0)
        aio_init(&(struct aioinit){.aio_threads = 20 * job.threads, .aio_num = job.depth * job.threads});
#endif
}

static void submit(struct worker *worker, const struct request *request)
{
    struct state *state = worker->engine_state;
    struct aiocb *control = &state->controls[request->slot];
    control->aio_fildes = block_files(worker)->fds[request->file];
    control->aio_buf = request->buffer;
    control->aio_nbytes = request->length;
    control->aio_offset = request->offset;
    control->aio_sigevent.sigev_notify = SIGEV_NONE;
    int result = request->direction == DIRECTION_READ    ? aio_read(control)
                 : request->direction == DIRECTION_WRITE ? aio_write(control)
                                                         : aio_fsync(job.datasync ? O_DSYNC : O_SYNC, control);
    if (result < 0)
        fail("POSIX AIO refused a request (%s): lower the depth or the threads.", strerror(errno));
    state->waiting[state->waiting_count++] = control;
}

/* Moves up to `limit` finished requests to `done`, and returns how many. */
static unsigned collect(struct worker *worker, struct request **done, unsigned limit)
{
    struct state *state = worker->engine_state;
    unsigned found = 0, kept = 0;
    for (unsigned i = 0; i < state->waiting_count; i++) {
        const struct aiocb *control = state->waiting[i];
        int error = found < limit ? aio_error(control) : EINPROGRESS;
        if (error == EINPROGRESS) {
            state->waiting[kept++] = control;
            continue;
        }
        size_t slot = control - state->controls;
        ssize_t bytes = aio_return(&state->controls[slot]);
        worker->requests[slot].result = error ? -error : bytes;
        done[found++] = &worker->requests[slot];
    }
    state->waiting_count = kept;
    return found;
}

static void exchange(struct worker *worker, struct batch fresh, struct batch done)
{
    struct state *state = worker->engine_state;
    for (unsigned i = 0; i < fresh.count; i++)
        submit(worker, fresh.requests[i]);
    for (unsigned found = 0; found < done.count;) {
        found += collect(worker, done.requests + found, done.count - found);
        /* Each descriptor is served in order, so the oldest few are the ones that can finish next. */
        if (found < done.count)
            aio_suspend(state->waiting, smaller(state->waiting_count, job.files + 7), NULL);
    }
}

static unsigned exchange_until(struct worker *worker, struct batch fresh, struct request **done, uint64_t deadline)
{
    struct state *state = worker->engine_state;
    struct timespec left;
    for (unsigned i = 0; i < fresh.count; i++)
        submit(worker, fresh.requests[i]);
    if (state->waiting_count)
        aio_suspend(state->waiting, state->waiting_count, time_until(deadline, &left));
    else
        sleep_until(worker, deadline);
    return collect(worker, done, job.depth);
}

const struct engine block_posixaio = {
    .name = "posixaio", .hides_syscalls = true, .start = start, .exchange = exchange,
    .exchange_until = exchange_until,
};
