"""Load at a rate, on the real engine. Every bound holds however busy the machine is."""

import os
import re
import signal
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from iolab_agent.measure.workspace import Workspace
from tests.support.engine import block, check_status, measure, ok, operations, short

ENGINES = [
    "psync",
    "posixaio",
    "libaio",
    "io_uring",
    "io_uring+sqpoll",
    "io_uring+single_issuer+defer_taskrun",
]
HOT = {"buffered": True, "cache": "hot"}


def recorded(run, from_s=0.0):
    """The requests with at least this latency, allowing for the width of a bucket."""
    return sum(count for ns, count in run.histogram if ns >= 0.99e9 * from_s)


def switches_of(pid):
    return sum(map(int, re.findall(r"ctxt_switches:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())))


def stalled(directory, case, stall_s, runtime_s):
    """The run of an engine that was stopped, and for how long it was, at the least."""
    stopped_s = []

    def stall(pid):
        # The engine's clock must be running, and an engine that waits for the agent never switches.
        under_way, give_up = switches_of(pid) + 10, time.monotonic() + 0.5
        while switches_of(pid) < under_way and time.monotonic() < give_up:
            time.sleep(0.005)
        os.kill(pid, signal.SIGSTOP)
        os.waitid(os.P_PID, pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        since = time.monotonic()
        time.sleep(stall_s)
        stopped_s.append(time.monotonic() - since)
        os.kill(pid, signal.SIGCONT)

    @contextmanager
    def observe(pid):
        thread = threading.Thread(target=stall, args=[pid])
        thread.start()
        yield
        thread.join()

    with Workspace(directory) as workspace:
        (run,) = ok(workspace.measure(short(case, runtime_s=runtime_s), observe=observe))
    return run, stopped_s[0]


@pytest.mark.parametrize("engine", ENGINES)
def test_a_stall_shows_in_the_tail_as_queueing_theory_says(engine, tmp_path):
    """In a stall of S seconds, rate x (S - t) requests come to wait for t or longer."""
    rate = 1000
    run, stall_s = stalled(tmp_path, block(engine, rate=rate, **HOT), 0.2, runtime_s=1.5)
    longest_s = run.metrics["max_ns"].value / 1e9
    assert recorded(run) == 1.5 * rate
    for wait_s in (0.02, 0.05, 0.1, 0.15, 0.19):
        assert recorded(run, wait_s) >= rate * (stall_s - wait_s) - 2
    assert run.p99_ns >= 0.99e9 * (stall_s - 0.017)
    assert run.metrics["mean_ns"].value >= 0.98e9 * stall_s**2 / 2 / 1.5
    # The stall is charged to those that it held up, and not to all that came after.
    assert run.metrics["p10_ns"].value < 0.5e9 * stall_s or longest_s > 0.5


def test_flat_out_the_same_stall_is_seen_by_the_requests_in_flight_alone(tmp_path):
    run, _ = stalled(tmp_path, block("psync", **HOT), 0.2, runtime_s=1)
    assert recorded(run, 0.15) <= 5
    assert run.p99_ns < 0.02e9


def test_requests_still_waiting_at_the_end_count_with_their_wait(tmp_path):
    run, stall_s = stalled(tmp_path, block(rate=1000, **HOT), 1.7, runtime_s=0.8)
    never_issued = recorded(run) - operations(run)
    assert recorded(run) == 800
    assert recorded(run, stall_s - 0.8) >= never_issued > 0
    assert check_status(run, "rate") == "warned"
    assert f"{never_issued} were never issued" in next(c.message for c in run.checks if c.name == "rate")


def test_a_rate_far_below_capacity_is_held(tmp_path):
    # The best of three, since a busy machine can stall any one run.
    runs = (measure(tmp_path, block(rate=100, **HOT), runtime_s=2)[0] for _ in range(3))
    assert any(check_status(run, "rate") == "passed" and run.iops >= 99 for run in runs)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(
    "shape", [{}, {"arrival": "poisson", "burst": 7, "threads": 2}], ids=["fixed", "bursty"]
)
def test_exactly_the_offered_requests_are_issued_and_none_early(engine, shape, tmp_path):
    (run,) = measure(tmp_path, block(engine, rate=500, **shape, **HOT), runtime_s=0.5)
    assert recorded(run) == 250
    assert run.iops <= 500 == run.metrics["offered_iops"].value
    # One that was issued early could finish before it was due.
    assert run.histogram[0][0] > 0
    assert not {"depth", "steady"} & {check.name for check in run.checks}


@pytest.mark.parametrize("engine", [engine for engine in ENGINES if "sqpoll" not in engine])
def test_the_engine_sleeps_between_requests(engine, tmp_path):
    (run,) = measure(tmp_path, block(engine, rate=100, **HOT), runtime_s=0.3)
    assert run.metrics["cpu_percent"].value < 20
    assert engine == "posixaio" or run.metrics["syscalls_per_op"].value <= 3.2


def test_overload_is_reported_however_long_the_backlog(tmp_path):
    reads, writes = measure(tmp_path, block(rw="randrw", rate=100_000_000, read_percent=75), runtime_s=0.2)
    assert recorded(reads) + recorded(writes) == 20_000_000
    assert recorded(reads) == pytest.approx(15_000_000, rel=0.01)
    # Almost all were due evenly over the run time, and waited until the end.
    assert reads.p50_ns == pytest.approx(1e9 * (reads.runtime_s - 0.1), rel=0.02)
    assert check_status(reads, "rate") == "warned"
