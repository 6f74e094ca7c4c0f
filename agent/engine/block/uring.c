/* Block I/O through io_uring. */
#include <errno.h>
#include <stdlib.h>

#include "block.h"
#include "results.h"
#include "ring.h"

#define MAX_REGISTERED_BYTES (UINT64_C(1) << 30)
/* Marks the completion of an fsync that is linked to the slot's write. */
#define LINKED_FSYNC (UINT64_C(1) << 32)

struct state {
    struct ring ring;
    uint8_t opcodes[2];     /* for reads and for writes */
    struct iovec *vectors;  /* by slot; only where the kernel lacks plain reads and writes */
    size_t registered_bytes;
};

/* In as few pieces as the kernel allows, since old kernels take no more than 1,024. */
static void register_buffers(struct state *state, const struct block_files *files)
{
    size_t total = files->buffer_count * files->buffer_stride;
    size_t piece = state->registered_bytes = MAX_REGISTERED_BYTES / files->buffer_stride * files->buffer_stride;
    unsigned count = round_up(total, piece) / piece;
    struct iovec *pieces = allocate(count, sizeof(*pieces));
    for (unsigned i = 0; i < count; i++)
        pieces[i] = (struct iovec){files->buffers + i * piece, smaller(piece, total - i * piece)};
    ring_register_buffers(&state->ring, pieces, count);
    free(pieces);
}

static void use_opcodes(struct worker *worker, uint8_t read, uint8_t write, const char *name)
{
    struct state *state = worker->engine_state;
    state->opcodes[DIRECTION_READ] = read;
    state->opcodes[DIRECTION_WRITE] = write;
    if (worker->index == 0)
        results_note("opcodes", name);
}

static void start(struct worker *worker)
{
    struct state *state = worker->engine_state = allocate(1, sizeof(*state));
    ring_open(&state->ring, worker, job.depth * (job.linked_fsync ? 2 : 1) + (job.rate != 0));
    if (job.fixedfiles)
        ring_register_files(&state->ring, block_files(worker)->fds, job.files);
    if (job.fixedbufs) {
        register_buffers(state, block_files(worker));
        use_opcodes(worker, IORING_OP_READ_FIXED, IORING_OP_WRITE_FIXED, "fixed");
    } else if (ring_supports(&state->ring, IORING_OP_READ)) {
        use_opcodes(worker, IORING_OP_READ, IORING_OP_WRITE, "plain");
    } else {
        state->vectors = allocate(job.depth, sizeof(*state->vectors));
        use_opcodes(worker, IORING_OP_READV, IORING_OP_WRITEV, "vectored");
    }
}

static inline struct io_uring_sqe *add_entry(struct ring *ring, struct request *request)
{
    ring->owed++;
    request->pending++;
    return ring_entry(ring);
}

static inline __attribute__((always_inline)) void stage(struct state *state, const struct block_files *files,
                                                        struct request *request)
{
    int fd = job.fixedfiles ? (int)request->file : files->fds[request->file];
    uint8_t flags = job.fixedfiles ? IOSQE_FIXED_FILE : 0;
    struct io_uring_sqe *sqe = add_entry(&state->ring, request);
    uint8_t opcode = state->opcodes[request->direction == DIRECTION_WRITE];

    if (unlikely(request->direction == DIRECTION_SYNC)) {
        io_uring_prep_fsync(sqe, fd, job.datasync ? IORING_FSYNC_DATASYNC : 0);
    } else if (unlikely(state->vectors)) {
        state->vectors[request->slot] = (struct iovec){request->buffer, request->length};
        io_uring_prep_rw(opcode, sqe, fd, &state->vectors[request->slot], 1, request->offset);
    } else {
        io_uring_prep_rw(opcode, sqe, fd, request->buffer, request->length, request->offset);
        if (job.fixedbufs)
            sqe->buf_index = (request->buffer - files->buffers) / state->registered_bytes;
    }
    sqe->flags = flags;
    sqe->user_data = request->slot;

    if (unlikely(job.linked_fsync && request->direction == DIRECTION_WRITE)) {
        sqe->flags |= IOSQE_IO_LINK;
        sqe = add_entry(&state->ring, request);
        io_uring_prep_fsync(sqe, fd, 0);
        sqe->flags = flags;
        sqe->user_data = request->slot | LINKED_FSYNC;
    }
}

static inline struct request *handle(struct ring *ring, const struct io_uring_cqe *cqe)
{
    struct request *request = &ring->worker->requests[(uint32_t)cqe->user_data];
    if (!(cqe->user_data & LINKED_FSYNC))
        request->result = cqe->res;
    /* A cancelled fsync follows a write that failed or fell short, which says more. */
    else if (cqe->res < 0 && cqe->res != -ECANCELED)
        block_workload.explain(&(struct request){.direction = DIRECTION_SYNC}, -cqe->res);
    return --request->pending ? NULL : request;
}

static void exchange(struct worker *worker, struct batch fresh, struct batch done)
{
    struct state *state = worker->engine_state;
    for (unsigned i = 0; i < fresh.count; i++)
        stage(state, block_files(worker), fresh.requests[i]);
    ring_exchange(&state->ring, done, handle);
}

static unsigned exchange_until(struct worker *worker, struct batch fresh, struct request **done, uint64_t deadline)
{
    struct state *state = worker->engine_state;
    for (unsigned i = 0; i < fresh.count; i++)
        stage(state, block_files(worker), fresh.requests[i]);
    return ring_exchange_until(&state->ring, done, deadline, handle);
}

const struct engine block_uring = {
    .name = "io_uring", .start = start, .exchange = exchange, .exchange_until = exchange_until,
};
