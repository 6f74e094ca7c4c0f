/* Many files: a request opens, reads and closes one file of a tree, or asks for its status. */
#pragma once

#include <sys/stat.h>

#include "engine.h"

#define FILES_CHUNK_BYTES (256 * 1024)

/* The descriptor of the tree's root, to which files_path() is relative. */
extern int files_root;

const char *files_path(const struct request *request);

/* The size of the next read. A request's offset is how far it has got. */
static inline unsigned files_chunk(const struct request *request)
{
    return smaller(FILES_CHUNK_BYTES, request->length - request->offset);
}

/* Takes the result of a read into the request's buffer. Returns whether there is more to read. */
bool files_take_chunk(const struct worker *worker, struct request *request, int64_t result);

/* Takes the result of a statx into the request's buffer. */
void files_take_status(struct request *request, int result);

/* Does a whole request with ordinary system calls, and returns how many. */
unsigned files_visit(const struct worker *worker, struct request *request);

extern const struct engine files_loop, files_threads, files_pool, files_uring;
