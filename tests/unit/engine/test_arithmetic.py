"""The engine's histogram, shuffle and SHA-256, compiled on their own and set beside exact answers."""

import hashlib
import random
from collections import Counter
from ctypes import c_bool, c_char_p, c_size_t, c_uint64

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from iolab_agent.measure.outcome import Tally
from tests.support.engine import compile_with_engine

EXPORTS = """
#include "histogram.h"
#include "random.h"
#include "files/sha256.c"

uint64_t recorded_as(uint64_t ns) { return histogram_value(histogram_bucket(ns)); }
bool has_bucket(uint64_t ns) { return histogram_bucket(ns) < HISTOGRAM_BUCKETS; }
uint64_t shuffled(uint64_t index, uint64_t count, uint64_t key) { return random_shuffled(index, count, key); }

bool hashes_to(const uint8_t *data, size_t size, size_t split, const uint8_t *digest, bool portable)
{
    struct sha256 hash;
    compress = compress_portably;
    if (!portable)
        sha256_choose_implementation();
    sha256_begin(&hash);
    sha256_add(&hash, data, split);
    sha256_add(&hash, data + split, size - split);
    return sha256_equals(&hash, digest);
}
"""
seeded = settings(derandomize=True, max_examples=200, deadline=None)


@pytest.fixture(scope="module")
def engine(tmp_path_factory):
    library = compile_with_engine(EXPORTS, tmp_path_factory.mktemp("arithmetic"))
    for function, result, *arguments in (
        (library.recorded_as, c_uint64, c_uint64),
        (library.has_bucket, c_bool, c_uint64),
        (library.shuffled, c_uint64, c_uint64, c_uint64, c_uint64),
        (library.hashes_to, c_bool, c_char_p, c_size_t, c_size_t, c_char_p, c_bool),
    ):
        function.restype, function.argtypes = result, arguments
    return library


def test_a_latency_is_recorded_within_one_percent(engine):
    edges = [step * 2**power + nudge for power in range(33) for step in range(64, 128) for nudge in (-1, 0)]
    for ns in [*range(300), *edges]:
        assert engine.recorded_as(ns) == pytest.approx(ns, rel=0.008)
    assert engine.has_bucket(2**64 - 1)


@pytest.mark.parametrize("percent", [0.1, 10, 50, 90, 99, 99.9, 99.99, 100])
def test_percentiles_of_the_histogram_match_the_exact_ones(engine, percent):
    generator = random.Random(7)
    latencies = sorted(int(generator.lognormvariate(11, 2)) for _ in range(10_000))
    tally = Tally(
        operations=len(latencies),
        bytes=0,
        short_operations=0,
        total_ns=sum(latencies),
        max_ns=latencies[-1],
        histogram=sorted(Counter(map(engine.recorded_as, latencies)).items()),
        timeline=[],
    )
    assert tally.percentile(percent) == pytest.approx(latencies[round(percent * 100) - 1], rel=0.01)


@seeded
@given(count=st.integers(1, 1100), key=st.integers(0, 2**64 - 1))
def test_a_shuffle_visits_every_block_once(engine, count, key):
    assert sorted(engine.shuffled(index, count, key) for index in range(count)) == list(range(count))


def test_a_shuffle_leaves_nothing_for_read_ahead_to_find(engine):
    order = [engine.shuffled(index, 32768, 1) for index in range(32768)]
    strides = Counter(after - before for before, after in zip(order, order[1:], strict=False))  # noqa: RUF007
    assert max(strides.values()) < 0.01 * len(order)


@pytest.mark.parametrize("portable", [True, False])
def test_sha256_agrees_with_hashlib_at_every_length_of_padding(engine, portable):
    for size in [*range(200), 100_000]:
        data = random.Random(size).randbytes(size)
        assert engine.hashes_to(data, size, size // 3, hashlib.sha256(data).digest(), portable)
        assert not engine.hashes_to(data, size, 0, hashlib.sha256(data + b"x").digest(), portable)
