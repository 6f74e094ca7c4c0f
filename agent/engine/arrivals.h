/*
 * When each of a worker's requests falls due. Nothing is stored for a request that waits: the schedule only
 * falls behind the clock.
 *
 * Poisson arrivals are drawn given their number, as sorted uniform times. So every run is offered the same
 * number of requests, and its rate carries no sampling noise.
 */
#pragma once

#include <math.h>
#include <stdbool.h>

#include "random.h"
#include "support.h"

/* The load of all workers together. Its bursts are dealt out to them in turn. */
struct load {
    uint64_t rate, burst, workers, ramp_ns, runtime_ns;
    bool poisson;
};

struct arrivals {
    struct load load;
    uint64_t stream;
    double interval_ns;       /* between bursts, on average */
    uint64_t last_burst;      /* cut short, so that the run is offered exactly its rate */
    int64_t turn, last_turn;  /* of bursts over all workers; 0 is the first after the ramp */
    double time_ns;
    uint64_t left_in_burst;
    uint64_t due_ns;          /* NEVER once there are no more */
};

static inline void arrivals_next_burst(struct arrivals *arrivals)
{
    const struct load *load = &arrivals->load;
    int64_t workers = load->workers, turn = arrivals->turn += workers;
    if (turn > arrivals->last_turn) {
        arrivals->due_ns = NEVER;
        return;
    }
    if (load->poisson) {
        bool ramping = turn < 0;
        double from = fmax(arrivals->time_ns, ramping ? 0 : load->ramp_ns);
        double until = load->ramp_ns + (ramping ? 0 : load->runtime_ns);
        int64_t to_come = ((ramping ? -1 : arrivals->last_turn) - turn) / workers + 1;
        /* The earliest of that many uniform times. */
        arrivals->time_ns = from - (until - from) * expm1(log1p(-random_fraction(&arrivals->stream)) / to_come);
    } else {
        arrivals->time_ns = fmax(load->ramp_ns + turn * arrivals->interval_ns, 0);
    }
    arrivals->due_ns = arrivals->time_ns;
    arrivals->left_in_burst = turn == arrivals->last_turn ? arrivals->last_burst : load->burst;
}

static inline struct arrivals arrivals_of(struct load load, unsigned worker, uint64_t stream)
{
    double interval_ns = (double)NS_PER_S * load.burst / load.rate;
    uint64_t requests = ((unsigned __int128)load.rate * load.runtime_ns + NS_PER_S - 1) / NS_PER_S;
    int64_t workers = load.workers, ramp_turns = load.ramp_ns / interval_ns;
    struct arrivals arrivals = {
        .load = load,
        .stream = stream,
        .interval_ns = interval_ns,
        .last_burst = (requests - 1) % load.burst + 1,
        .turn = worker - ((worker + ramp_turns) / workers + 1) * workers,
        .last_turn = (requests - 1) / load.burst,
    };
    arrivals_next_burst(&arrivals);
    return arrivals;
}

static inline void arrivals_advance(struct arrivals *arrivals)
{
    if (!--arrivals->left_in_burst)
        arrivals_next_burst(arrivals);
}

/* The requests still to come, with the one that is due next. */
static inline uint64_t arrivals_left(const struct arrivals *arrivals)
{
    if (arrivals->due_ns == NEVER)
        return 0;
    const struct load *load = &arrivals->load;
    uint64_t turns = arrivals->last_turn - arrivals->turn;
    bool has_last = turns && turns % load->workers == 0;
    return arrivals->left_in_burst + turns / load->workers * load->burst -
           (has_last ? load->burst - arrivals->last_burst : 0);
}
