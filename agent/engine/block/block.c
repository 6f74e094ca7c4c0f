/* Chooses each request's file, offset, direction and data. */
#include "block.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/random.h>

#include "clock.h"
#include "random.h"
#include "results.h"
#include "zipf.h"

#define SECTOR 512
#define HOT_BLOCK_STREAM UINT64_MAX

struct state {
    struct block_files files;  /* first, for block_files() */
    uint64_t *starts;          /* where each file's region begins */
    char *write_buffers;
    uint64_t blocks;           /* in each file */
    uint64_t offset_stream, data_stream, shuffle_key;
    uint64_t position[2];      /* requests so far, for reads and for writes */
    uint64_t unsynced_writes;
    unsigned next_file, last_written_file;
    enum { UNIFORM, SKEWED, IN_ORDER } placement;
    struct zipf zipf;
    uint64_t hot_block_key;
};

static unsigned distinct_files(void)
{
    return job.files * (job.shared_files ? 1 : job.threads);
}

static void prepare(void)
{
    if (!job.request_bytes || job.file_bytes < job.request_bytes ||
        (job.path_count != 1 && job.path_count != distinct_files()))
        fail("The engine was given no data to work on: run it through iolab-agent bench.");
}

static int open_file(const char *path, bool is_first)
{
    int flags = (job.read_percent == 100 ? O_RDONLY : O_RDWR) | (job.buffered ? 0 : O_DIRECT) |
                (job.dsync ? O_DSYNC : 0);
    /* Keeping access times costs every read, and writes to the disk. Only a file's owner may skip it. */
    int fd = open(path, flags | O_NOATIME);
    bool refused = fd < 0 && errno == EPERM;
    if (refused)
        fd = open(path, flags);
    if (is_first)
        results_note("access_times", refused ? "kept" : "skipped");
    if (fd < 0 && errno == EINVAL)
        unsupported("This file system has no direct I/O (O_DIRECT): use a target on a disk, or buffered I/O.");
    if (fd < 0)
        fail("The target could not be opened (%s): check its permissions and `ulimit -n`.", strerror(errno));
    posix_fadvise(fd, 0, 0, job.random ? POSIX_FADV_RANDOM : POSIX_FADV_SEQUENTIAL);
    return fd;
}

static void make_buffers(struct state *state)
{
    struct block_files *files = &state->files;
    bool reads = job.read_percent > 0, writes = job.read_percent < 100;
    files->buffer_stride = round_up(job.request_bytes, SECTOR);
    /* Reads get buffers of their own, lest what they bring in be written out again. */
    files->buffer_count = job.depth * (reads + writes);
    files->buffers = allocate_pages(files->buffer_count * files->buffer_stride);
    if (!writes)
        return;
    state->write_buffers = files->buffers + (reads ? job.depth * files->buffer_stride : 0);
    /* Not from the job's seed: a repeat must not write what is there already. */
    if (getrandom(&state->data_stream, sizeof(state->data_stream), GRND_NONBLOCK) < 0)
        state->data_stream = monotonic_ns();
    uint64_t *words = (uint64_t *)state->write_buffers;
    for (size_t i = 0; i < job.depth * files->buffer_stride / sizeof(*words); i++)
        words[i] = random_next(&state->data_stream);
}

/* Threads that shuffle the same files take turns through one order, so that no block is read twice. */
static bool takes_turns(void)
{
    return job.no_repeats && job.random && job.shared_files;
}

static void begin_pass(struct worker *worker)
{
    struct state *state = worker->workload_state;
    state->position[DIRECTION_READ] = takes_turns() ? worker->index : 0;
    state->shuffle_key = random_next(&state->offset_stream);
}

static void start(struct worker *worker)
{
    struct state *state = worker->workload_state = allocate(1, sizeof(*state));
    state->files.fds = allocate(job.files, sizeof(int));
    state->starts = allocate(job.files, sizeof(uint64_t));
    for (unsigned i = 0; i < job.files; i++) {
        unsigned file = (job.shared_files ? 0 : worker->index * job.files) + i;
        bool is_region = job.path_count == 1;
        state->files.fds[i] = open_file(job.paths[is_region ? 0 : file], worker->index == 0 && i == 0);
        state->starts[i] = is_region ? (job.first_region + file) * job.file_bytes : 0;
    }
    state->blocks = job.file_bytes / job.request_bytes;
    state->offset_stream = random_stream(job.seed, takes_turns() ? 0 : worker->index);
    state->placement = job.zipf_millionths ? SKEWED : job.random && !job.no_repeats ? UNIFORM : IN_ORDER;
    if (state->placement == SKEWED) {
        state->zipf = zipf_over(state->blocks * job.files, job.zipf_millionths / 1e6);
        /* Threads that share files find the same blocks hot. */
        state->hot_block_key = random_stream(job.seed, HOT_BLOCK_STREAM - (job.shared_files ? 0 : worker->index));
    }
    worker->prepares_data = job.read_percent < 100 || state->placement == SKEWED;
    make_buffers(state);
    begin_pass(worker);
}

static void evict(struct worker *worker)
{
    /* The whole file, since a large page that straddles two regions would survive either eviction. */
    for (unsigned i = 0; i < job.files; i++)
        posix_fadvise(block_files(worker)->fds[i], 0, 0, POSIX_FADV_DONTNEED);
    begin_pass(worker);
}

/* Random words under a new key are new random words, at a fraction of the cost of drawing them. */
static void renew_data(char *buffer, size_t size, uint64_t key)
{
    typedef uint64_t lanes __attribute__((vector_size(16)));
    for (lanes *at = (lanes *)buffer, *end = (lanes *)(buffer + size); at < end; at += 4) {
        at[0] ^= key;
        at[1] ^= key;
        at[2] ^= key;
        at[3] ^= key;
    }
}

/* Sequential I/O, and random reads that must miss the cache, visit every block once in a pass. */
static bool place_in_order(struct state *state, struct request *request, uint64_t *block)
{
    uint64_t *position = &state->position[request->direction];
    if (*position >= state->blocks * job.files) {
        if (job.evict)
            return false;
        *position = 0;
    }
    request->file = *position % job.files;
    *block = *position / job.files;
    if (job.random)
        *block = random_shuffled(*block, state->blocks, state->shuffle_key);
    *position += takes_turns() ? job.threads : 1;
    return true;
}

/* The shuffle scatters the hot blocks. Out of line, so that the other patterns do not pay for its registers. */
static __attribute__((noinline)) uint64_t draw_skewed(struct state *state)
{
    uint64_t rank = zipf_draw(&state->zipf, &state->offset_stream);
    return random_shuffled(rank, state->blocks * job.files, state->hot_block_key);
}

static bool next(struct worker *worker, struct request *request)
{
    struct state *state = worker->workload_state;
    if (unlikely(job.fsync_every && state->unsynced_writes == job.fsync_every)) {
        state->unsynced_writes = 0;
        request->direction = DIRECTION_SYNC;
        request->file = state->last_written_file;
        request->length = 0;
        return true;
    }

    bool reads = job.read_percent == 100 ||
                 (job.read_percent && random_below(&state->offset_stream, 100) < job.read_percent);
    request->direction = reads ? DIRECTION_READ : DIRECTION_WRITE;
    uint64_t block;
    if (state->placement == UNIFORM) {
        block = random_below(&state->offset_stream, state->blocks);
        request->file = state->next_file;
        if (++state->next_file == job.files)
            state->next_file = 0;
    } else if (state->placement == SKEWED) {
        uint64_t drawn = draw_skewed(state);
        request->file = drawn % job.files;
        block = drawn / job.files;
    } else if (!place_in_order(state, request, &block)) {
        return false;
    }
    request->offset = state->starts[request->file] + block * job.request_bytes;
    request->length = job.request_bytes;
    request->buffer = (reads ? state->files.buffers : state->write_buffers) +
                      request->slot * state->files.buffer_stride;
    if (!reads) {
        renew_data(request->buffer, state->files.buffer_stride, random_next(&state->data_stream));
        state->unsynced_writes++;
        state->last_written_file = request->file;
    }
    return true;
}

static void explain(const struct request *request, int error)
{
    if (error == EOPNOTSUPP && job.iopoll)
        unsupported("The target cannot poll for completions: use an NVMe drive with poll queues "
                    "(nvme.poll_queues=N), or leave out iopoll.");
    if (error == ENOSPC || error == EDQUOT)
        fail("The disk is full (%s): free some space, or lower the size.", strerror(error));
    if (request->direction == DIRECTION_SYNC)
        fail("An %s failed (%s): look in the kernel log, and check the drive.",
             job.datasync ? "fdatasync" : "fsync", strerror(error));
    if (error == EINVAL && !job.buffered)
        fail("A block size of %" PRIu64 " B is misaligned for direct I/O (O_DIRECT) on this target: "
             "use a multiple of its logical block size, such as 4k, or buffered I/O.", job.request_bytes);
    fail("A %s at offset %" PRIu64 " failed (%s): look in the kernel log, and check the drive.",
         request->direction == DIRECTION_READ ? "read" : "write", request->offset, strerror(error));
}

const struct workload block_workload = {
    .name = "block",
    .engines = (const struct engine *const[]){&block_psync, &block_posixaio, &block_libaio, &block_uring, NULL},
    .prepare = prepare,
    .start = start,
    .next = next,
    .rewind = evict,
    .explain = explain,
};
