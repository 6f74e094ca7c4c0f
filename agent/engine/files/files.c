/* Deals out the files of the tree, and checks what is read against the digests that the agent wrote. */
#include "files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "sha256.h"

#define FILES_PER_DIRECTORY 1000

struct state {
    unsigned next_file;
    struct sha256 *hashes;  /* by slot */
};

int files_root;
static char (*paths)[20];
static uint8_t (*digests)[SHA256_BYTES];

static void load_digests(void)
{
    digests = allocate(job.files, sizeof(*digests));
    int fd = openat(files_root, "digests", O_RDONLY);
    ssize_t size = job.files * sizeof(*digests);
    if (fd < 0 || read(fd, digests, size) != size)
        fail("The scratch tree has lost its digests: run the job again.");
    close(fd);
}

static void prepare(void)
{
    files_root = job.path_count == 1 ? open(job.paths[0], O_RDONLY | O_DIRECTORY) : -1;
    if (files_root < 0)
        fail("The scratch tree could not be opened: run the job again.");
    paths = allocate(job.files, sizeof(*paths));
    for (unsigned file = 0; file < job.files; file++)
        snprintf(paths[file], sizeof(*paths), "%u/%u", file / FILES_PER_DIRECTORY, file);
    if (job.hash) {
        sha256_choose_implementation();
        load_digests();
    }
}

const char *files_path(const struct request *request)
{
    return paths[request->file];
}

static void start(struct worker *worker)
{
    struct state *state = worker->workload_state = allocate(1, sizeof(*state));
    state->next_file = worker->index;
    state->hashes = allocate(job.depth, sizeof(*state->hashes));
    size_t stride = round_up(job.statx ? sizeof(struct statx) : smaller(job.request_bytes, FILES_CHUNK_BYTES), 64);
    char *buffers = allocate_pages(job.depth * stride);
    for (unsigned slot = 0; slot < job.depth; slot++) {
        worker->requests[slot].buffer = buffers + slot * stride;
        worker->requests[slot].length = job.statx ? 0 : job.request_bytes;
    }
}

static bool next(struct worker *worker, struct request *request)
{
    struct state *state = worker->workload_state;
    if (state->next_file >= job.files) {
        if (job.evict)
            return false;
        state->next_file = worker->index;
    }
    request->file = state->next_file;
    request->offset = 0;
    request->result = 0;
    state->next_file += job.threads;
    if (job.hash)
        sha256_begin(&state->hashes[request->slot]);
    return true;
}

static void explain(const struct request *request, int error)
{
    if (error == EMFILE)
        unsupported("Too many files are open at once: raise `ulimit -n`, or lower the batch.");
    fail("The scratch file %s could not be read (%s): look in the kernel log, and check the drive.",
         files_path(request), strerror(error));
}

static void evict(struct worker *worker)
{
    struct state *state = worker->workload_state;
    state->next_file = worker->index;
    for (unsigned file = worker->index; file < job.files; file += job.threads) {
        int fd = openat(files_root, paths[file], O_RDONLY);
        if (fd < 0)
            explain(&(struct request){.file = file}, errno);
        posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
        close(fd);
    }
}

static _Noreturn void changed(const struct request *request, const char *what)
{
    fail("The scratch file %s has another %s than was written: something changed it, or the storage "
         "corrupts data.", files_path(request), what);
}

bool files_take_chunk(const struct worker *worker, struct request *request, int64_t result)
{
    if (unlikely(result < 0))
        explain(request, -result);
    if (unlikely(result == 0))
        changed(request, "size");
    request->result = request->offset += result;
    bool has_more = request->result < request->length;
    if (job.hash) {
        const struct state *state = worker->workload_state;
        struct sha256 *hash = &state->hashes[request->slot];
        sha256_add(hash, (const uint8_t *)request->buffer, result);
        if (!has_more && !sha256_equals(hash, digests[request->file]))
            changed(request, "SHA-256");
    }
    return has_more;
}

void files_take_status(struct request *request, int result)
{
    if (unlikely(result < 0))
        explain(request, -result);
    if (unlikely(((const struct statx *)request->buffer)->stx_size != job.request_bytes))
        changed(request, "size");
}

unsigned files_visit(const struct worker *worker, struct request *request)
{
    if (job.statx) {
        struct statx *status = (struct statx *)request->buffer;
        files_take_status(request, RESULT_OF(statx(files_root, files_path(request), 0, STATX_BASIC_STATS, status)));
        return 1;
    }
    int fd = openat(files_root, files_path(request), O_RDONLY);
    if (unlikely(fd < 0))
        explain(request, errno);
    unsigned reads = 1;
    while (files_take_chunk(worker, request, RESULT_OF(read(fd, request->buffer, files_chunk(request)))))
        reads++;
    close(fd);
    return reads + 2;
}

static void exchange_one(struct worker *worker, struct batch fresh, struct batch done)
{
    worker->syscalls += files_visit(worker, fresh.requests[0]);
    done.requests[0] = fresh.requests[0];
}

/* These differ only in how many workers the job has. */
const struct engine files_loop = {.name = "loop", .exchange = exchange_one};
const struct engine files_threads = {.name = "threads", .exchange = exchange_one};

const struct workload files_workload = {
    .name = "files",
    .engines = (const struct engine *const[]){&files_loop, &files_threads, &files_pool, &files_uring, NULL},
    .prepare = prepare,
    .start = start,
    .next = next,
    .rewind = evict,
    .explain = explain,
};
