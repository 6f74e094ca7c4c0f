/* A task for each file, handed to a pool of threads as async runtimes do. Its locks are what it measures. */
#include "files.h"

/* Never full, since it has room for every request. */
struct queue {
    pthread_mutex_t lock;
    pthread_cond_t filled;
    struct request **requests;
    unsigned head, count;
};

struct state {
    struct queue waiting, finished;
};

static void queue_init(struct queue *queue)
{
    pthread_mutex_init(&queue->lock, NULL);
    pthread_cond_init(&queue->filled, NULL);
    queue->requests = allocate(job.depth, sizeof(*queue->requests));
}

static void queue_put(struct queue *queue, struct request *request)
{
    pthread_mutex_lock(&queue->lock);
    queue->requests[(queue->head + queue->count++) % job.depth] = request;
    pthread_mutex_unlock(&queue->lock);
    pthread_cond_signal(&queue->filled);
}

static struct request *queue_take(struct queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    while (!queue->count)
        pthread_cond_wait(&queue->filled, &queue->lock);
    struct request *request = queue->requests[queue->head];
    queue->head = (queue->head + 1) % job.depth;
    queue->count--;
    pthread_mutex_unlock(&queue->lock);
    return request;
}

static void *serve(void *argument)
{
    const struct worker *worker = argument;
    struct state *state = worker->engine_state;
    for (;;) {
        struct request *request = queue_take(&state->waiting);
        files_visit(worker, request);
        queue_put(&state->finished, request);
    }
    return NULL;
}

static void start(struct worker *worker)
{
    struct state *state = worker->engine_state = allocate(1, sizeof(*state));
    queue_init(&state->waiting);
    queue_init(&state->finished);
    for (unsigned i = 0; i < job.pool_threads; i++)
        start_thread(serve, worker);
}

static void exchange(struct worker *worker, struct batch fresh, struct batch done)
{
    struct state *state = worker->engine_state;
    for (unsigned i = 0; i < fresh.count; i++)
        queue_put(&state->waiting, fresh.requests[i]);
    for (unsigned i = 0; i < done.count; i++)
        done.requests[i] = queue_take(&state->finished);
}

const struct engine files_pool = {.name = "pool", .hides_syscalls = true, .start = start, .exchange = exchange};
