"""The engine's arrival times and Zipf offsets, compiled on their own and set beside exact answers."""

import ctypes
from ctypes import c_bool, c_double, c_uint64, c_void_p
from math import ceil

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from tests.support.engine import compile_with_engine

SECOND = 10**9
EXPORTS = """
#include "arrivals.h"
#include "zipf.h"

void draw(uint64_t ranks, double exponent, uint64_t count, uint64_t *drawn)
{
    struct zipf zipf = zipf_over(ranks, exponent);
    uint64_t stream = random_stream(1, 0);
    while (count--)
        *drawn++ = zipf_draw(&zipf, &stream);
}

/* Fills in pairs: when a request is due, and how many were said to be left. */
uint64_t schedule(uint64_t rate, uint64_t burst, uint64_t workers, uint64_t ramp_ns, uint64_t runtime_ns,
                  uint64_t worker, bool poisson, uint64_t room, uint64_t *pairs)
{
    struct load load = {rate, burst, workers, ramp_ns, runtime_ns, poisson};
    struct arrivals arrivals = arrivals_of(load, worker, random_stream(1, worker));
    uint64_t count = 0;
    for (; arrivals.due_ns != NEVER && count < room; count++, arrivals_advance(&arrivals)) {
        *pairs++ = arrivals.due_ns;
        *pairs++ = arrivals_left(&arrivals);
    }
    return count;
}
"""


@pytest.fixture(scope="module")
def engine(tmp_path_factory):
    library = compile_with_engine(EXPORTS, tmp_path_factory.mktemp("arrivals"))
    library.draw.argtypes = c_uint64, c_double, c_uint64, c_void_p
    library.schedule.argtypes = *[c_uint64] * 6, c_bool, c_uint64, c_void_p
    library.schedule.restype = ctypes.c_uint64
    return library


def drawn(engine, ranks, exponent, count=300_000):
    ranks_drawn = np.zeros(count, np.int64)
    engine.draw(ranks, exponent, count, ranks_drawn.ctypes.data)
    return ranks_drawn


def schedules(engine, rate, runtime_ns, *, burst=1, workers=1, ramp_ns=0, poisson=False):
    """For each worker, the due times and the requests left."""
    room = 2 * (rate * (ramp_ns + runtime_ns) // SECOND + burst) + 10
    for worker in range(workers):
        pairs = np.zeros((room, 2), np.int64)
        count = engine.schedule(
            rate, burst, workers, ramp_ns, runtime_ns, worker, poisson, room, pairs.ctypes.data
        )
        yield pairs[:count].T


@pytest.mark.parametrize("exponent", [0.01, 0.5, 0.99, 1, 1.000001, 1.2, 4])
@pytest.mark.parametrize("ranks", [2, 10, 1000])
def test_zipf_fits_its_exact_distribution(engine, ranks, exponent):
    counts = np.bincount(drawn(engine, ranks, exponent), minlength=ranks)
    weights = np.arange(1, ranks + 1.0) ** -exponent
    expected = counts.sum() * weights / weights.sum()
    # Ranks too rare for the test count as one.
    starts = np.arange(np.sum(expected >= 10))
    assert len(counts) == ranks
    assert stats.chisquare(np.add.reduceat(counts, starts), np.add.reduceat(expected, starts)).pvalue > 0.001


def test_zipf_holds_over_the_blocks_of_a_petabyte(engine):
    ranks, powers = 2**38, np.arange(1, 39)
    found = drawn(engine, ranks, 1)
    harmonic = np.euler_gamma + np.log(2.0**powers) + 0.5 / 2.0**powers - 1 / (12 * 4.0**powers)
    assert found.max() < ranks
    assert [np.mean(found < 2**power) for power in powers] == pytest.approx(
        harmonic / harmonic[-1], abs=0.003
    )
    assert not drawn(engine, 1, 0.99, 100).any()


@settings(derandomize=True, max_examples=300, deadline=None)
@given(
    rate=st.integers(1, 3000),
    runtime_ns=st.integers(1, 2 * SECOND),
    ramp_ns=st.just(0) | st.integers(0, SECOND),
    burst=st.integers(1, 70),
    workers=st.integers(1, 5),
    poisson=st.booleans(),
)
def test_every_run_is_offered_exactly_its_rate_in_order(
    engine, rate, runtime_ns, ramp_ns, burst, workers, poisson
):
    shape = {"burst": burst, "workers": workers, "ramp_ns": ramp_ns, "poisson": poisson}
    ramping = measured = 0
    for due, left in schedules(engine, rate, runtime_ns, **shape):
        assert (np.diff(due) >= 0).all()
        assert (due < ramp_ns + runtime_ns).all()
        assert list(left) == list(range(len(due), 0, -1))
        ramping += np.sum(due < ramp_ns)
        measured += np.sum(due >= ramp_ns)
    assert measured == ceil(rate * runtime_ns / SECOND)
    assert 0 <= rate * ramp_ns / SECOND - ramping <= burst


def test_fixed_arrivals_of_all_threads_are_evenly_spaced_from_the_ramp_on(engine):
    due = np.concatenate([due for due, _ in schedules(engine, 1000, SECOND, workers=3, ramp_ns=SECOND // 7)])
    assert set(np.diff(np.sort(due))) == {10**6}


def test_a_burst_falls_due_at_once(engine):
    ((due, _),) = schedules(engine, 1000, SECOND, burst=300)
    times, counts = np.unique(due, return_counts=True)
    assert (list(times / SECOND), list(counts)) == ([0, 0.3, 0.6, 0.9], [300, 300, 300, 100])


def test_poisson_gaps_are_exponential_and_independent(engine):
    each = schedules(engine, 10_000, 8 * SECOND, workers=3, ramp_ns=2 * SECOND, poisson=True)
    gaps = np.diff(np.sort(np.concatenate([due for due, _ in each]))) / 10**5
    assert stats.kstest(gaps, "expon").pvalue > 0.001
    assert abs(np.corrcoef(gaps[1:], gaps[:-1])[0, 1]) < 0.01
