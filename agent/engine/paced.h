/* The loop for a job with a rate. */
#pragma once

#include "progress.h"

struct paced;

/* Before the clock starts. */
struct paced *paced_start(struct worker *worker, const struct workload *workload, const struct engine *engine);

/* Issues each request when it is due, or as soon afterwards as the depth allows, and adds to `pacing`. */
void paced_run(struct paced *paced, struct progress *progress, struct pacing *pacing);

/* Once the window has closed, accounts for the requests that were still waiting. */
void paced_finish(struct paced *paced, struct progress *progress, uint64_t ended_ns);
