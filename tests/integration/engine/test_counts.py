"""What the engine says it did, set beside the kernel's counters, strace and the data itself."""

import lzma
import os
import re
import resource
import shutil
import subprocess
import time
from collections import Counter
from pathlib import Path

import pytest

from iolab_agent.measure.child import ENGINE
from iolab_agent.measure.data import DataSet
from iolab_agent.measure.native import engine_arguments
from iolab_agent.measure.outcome import Outcome
from iolab_agent.measure.workspace import Workspace
from iolab_agent.wire.case import Case
from tests.support.engine import MIB, block, check_status, files, ipc, measure, ok, on_disk, operations, short
from tests.support.loops import loop_device

ENGINES = [
    "psync",
    "posixaio",
    "libaio",
    "io_uring",
    "io_uring+sqpoll",
    "io_uring+fixedbufs+fixedfiles+regring",
    "io_uring+coop_taskrun+single_issuer+defer_taskrun",
]


@pytest.fixture
def data(tmp_path):
    path = tmp_path / "data"
    path.write_bytes(os.urandom(2 * MIB))
    return path


def sectors_moved(device):
    rows = (line.split() for line in Path("/proc/diskstats").read_text().splitlines())
    row = next(row for row in rows if row[2] == device.name)
    return int(row[5]), int(row[9])


def traced(case, data, tmp_path, **fields):
    """The engine's outcome, and the system calls that it made in its measured window."""
    if not shutil.which("strace"):
        pytest.skip("needs strace")
    log = tmp_path / "trace"
    with data.open("r+b") as file:
        arguments = engine_arguments(short(case, **fields), DataSet((file.fileno(),), 1, 2 * MIB))
        command = ["strace", "-s", "8", "-o", log, ENGINE, *arguments]
        done = subprocess.run(command, input="", capture_output=True, text=True, pass_fds=[file.fileno()])
    if '"unsupported"' in done.stdout or "ptrace" in done.stderr:
        pytest.skip(done.stdout + done.stderr)
    window = log.read_text().partition('"begin\\n"')[2].partition('"end\\n"')[0]
    # Between the marks and the loop, the engine waits for the agent and reads its own usage.
    timed = window.split("getrusage")[1].splitlines()
    calls = [line for line in timed if re.match(r"(?!futex|clock_gettime|read\(.*, 24\))\w+\(", line)]
    return Outcome.model_validate_json(done.stdout.splitlines()[-1]), calls


@pytest.mark.parametrize("engine", ENGINES)
def test_the_device_moved_exactly_what_the_engine_counted(engine, data):
    with loop_device(data) as device:
        read_before, written_before = sectors_moved(device)
        reads, writes = measure(device, block(engine, "randrw", threads=2))
        read_after, written_after = sectors_moved(device)
    assert written_after - written_before == 8 * operations(writes)
    # udev may look at a device that has just been attached or written.
    assert 0 <= read_after - read_before - 8 * operations(reads) <= 3 * 4096
    assert sum(count for _, count in reads.histogram) == operations(reads)
    assert reads.bandwidth_bytes_per_s == pytest.approx(4096 * reads.iops)


@pytest.mark.parametrize(
    ("case", "per_operation"),
    [
        (block("psync", buffered=True, cache="hot"), 1),
        (block("libaio", depth=1, buffered=True, cache="hot"), 2),
        (block(depth=8, buffered=True, cache="hot"), 1),
        (block(depth=8, submit_batch=8, complete_batch=8, buffered=True, cache="hot"), 1 / 8),
        (ipc("getpid"), 1),
        (ipc("blocking"), 2),
        (ipc("poll", descriptors=9), 3),
        (ipc("epoll", descriptors=9, batch=4), 2 + 1 / 4),
        (ipc("io_uring", descriptors=9, batch=4, transport="socketpair"), 1 / 4),
    ],
    ids=lambda value: value.describe() if isinstance(value, Case) else "",
)
def test_strace_sees_the_system_calls_that_the_engine_counted(case, per_operation, data, tmp_path):
    outcome, calls = traced(case, data, tmp_path)
    assert outcome.syscalls == len(calls)
    assert outcome.syscalls / outcome.directions["read"].operations == pytest.approx(per_operation, rel=0.1)


def offsets(case, data, tmp_path, **fields):
    _, calls = traced(case, data, tmp_path, **fields)
    return [int(found[1]) for call in calls if (found := re.match(r"pread64\(.*, (\d+)\)", call))]


def test_a_seed_fixes_the_random_offsets(data, tmp_path):
    case = block("psync", buffered=True, cache="hot")
    first, again, other = (offsets(case, data, tmp_path, seed=seed, runtime_s=0.3) for seed in (5, 5, 6))
    assert first[:10] == again[:10] != other[:10]
    assert all(offset % 4096 == 0 and offset < 2 * MIB for offset in first)


def test_sequential_reads_go_in_order_and_wrap_round(data, tmp_path):
    case = block("psync", "read", block_size=MIB // 2, buffered=True, cache="hot")
    seen = offsets(case, data, tmp_path, runtime_s=0.3)
    assert len(seen) > 4
    assert seen == [index % 4 * MIB // 2 for index in range(len(seen))]


def test_an_fsync_follows_every_nth_write_and_is_a_run_of_its_own(data, tmp_path):
    case = block("psync", "write", buffered=True, fsync_every=3)
    outcome, calls = traced(case, data, tmp_path, runtime_s=0.5)
    names = [call.partition("(")[0] for call in calls]
    assert names == [["pwrite64", "pwrite64", "pwrite64", "fsync"][index % 4] for index in range(len(names))]
    assert outcome.directions["sync"].operations == Counter(names)["fsync"]
    assert [run.direction for run in measure(data, case, runtime_s=0.5)] == ["write", "sync"]


@pytest.mark.parametrize("engine", ["psync", "libaio", "io_uring"])
def test_strace_sees_the_system_calls_of_a_run_at_a_rate(engine, data, tmp_path):
    outcome, calls = traced(block(engine, rate=100, arrival="poisson"), data, tmp_path, runtime_s=0.5)
    reads = outcome.directions["read"]
    assert outcome.syscalls == len(calls)
    assert reads.operations + reads.unserved == 50


def test_at_a_rate_an_fdatasync_follows_every_write_and_is_no_arrival(data, tmp_path):
    case = block("psync", "write", rate=20, fdatasync_every=1)
    outcome, calls = traced(case, data, tmp_path, runtime_s=0.5)
    names = [call.partition("(")[0] for call in calls if "nanosleep" not in call]
    writes, syncs = outcome.directions["write"], outcome.directions["sync"]
    assert names == [["pwrite64", "fdatasync"][index % 2] for index in range(len(names))]
    assert Counter(names) == {"pwrite64": 10 - writes.unserved, "fdatasync": syncs.operations}


@pytest.mark.parametrize("engine", ENGINES[:5])
@pytest.mark.parametrize("durable", [{"fdatasync_every": 1}, {"dsync": True}], ids=["fdatasync", "dsync"])
def test_every_write_of_a_log_reaches_the_device_and_is_flushed(engine, durable, data):
    with loop_device(data) as device:
        stat = Path("/sys/block", device.name, "stat")
        before = stat.read_text().split()
        run = measure(device, block(engine, "write", depth=1, rate=50, **durable), runtime_s=0.3)[0]
        sectors, flushes = (int(stat.read_text().split()[at]) - int(before[at]) for at in (6, 15))
    assert sectors == 8 * operations(run)
    assert flushes >= operations(run) - 1 > 0


def test_skewed_reads_follow_zipf_and_their_hot_blocks_are_scattered(data, tmp_path):
    case = block("psync", buffered=True, cache="hot", zipf=1.2, rate=1500)
    seen = offsets(case, data, tmp_path, runtime_s=1)
    hottest = Counter(seen).most_common(8)
    all_weights = sum(rank**-1.2 for rank in range(1, 513))
    assert hottest[0][1] / len(seen) == pytest.approx(1 / all_weights, abs=2 / len(seen) ** 0.5)
    assert max(hottest)[0] - min(hottest)[0] > MIB // 2
    assert all(offset % 4096 == 0 and offset < 2 * MIB for offset in seen)
    assert offsets(case, data, tmp_path, runtime_s=0.2)[:10] == seen[:10]


def test_at_a_rate_a_cold_cache_is_read_without_repeats(data, tmp_path):
    seen = offsets(block("psync", buffered=True, rate=1000), data, tmp_path, runtime_s=0.4)
    assert len(set(seen)) == len(seen) > 1


def test_a_linked_fsync_flushes_the_device_after_every_write(data):
    with loop_device(data) as device:
        stat = Path("/sys/block", device.name, "stat")
        before = int(stat.read_text().split()[15])
        (run,) = measure(device, block(rw="write", depth=1, linked_fsync=True))
        flushes = int(stat.read_text().split()[15]) - before
    assert operations(run) <= flushes <= operations(run) + 2


@pytest.mark.parametrize("engine", ["psync", "libaio", "io_uring+fixedbufs"])
def test_written_data_neither_compresses_nor_repeats_and_stays_within_the_size(engine, tmp_path):
    path = tmp_path / "zeros"
    path.write_bytes(bytes(MIB))
    size = MIB // 8
    _, writes = measure(path, block(engine, "rw", threads=2, buffered=True), size=size, runtime_s=0.3)
    assert operations(writes) >= size // 4096
    content = path.read_bytes()
    assert content[size:] == bytes(MIB - size)
    assert len(lzma.compress(content[:size])) > 0.99 * size
    assert len({content[at : at + 512] for at in range(0, size, 512)}) == size // 512


def test_a_mixed_pattern_keeps_its_share_of_reads(tmp_path):
    reads, writes = measure(tmp_path, block("psync", "randrw", buffered=True, read_percent=80), runtime_s=0.3)
    assert reads.iops / (reads.iops + writes.iops) == pytest.approx(0.8, abs=0.04)
    assert reads.id != writes.id


@pytest.mark.parametrize(
    "case",
    [
        block(buffered=True),
        block("psync", "read", depth=1, buffered=True),
        block(threads=2, shared_files=True, buffered=True),
        files("io_uring", cache="cold"),
        files("threads", cache="cold"),
    ],
    ids=Case.describe,
)
def test_a_cold_cache_stays_cold_however_often_the_data_is_read(case, tmp_path):
    size = MIB // 4
    with Workspace(on_disk(tmp_path)) as workspace:
        ok(workspace.measure(short(case, size=size)))
        before = read_by_children()
        (run,) = ok(workspace.measure(short(case, size=size, runtime_s=0.4)))
        fetched = read_by_children() - before
    wanted = run.bandwidth_bytes_per_s * run.runtime_s
    assert wanted > 2 * size
    assert fetched > 0.9 * wanted
    assert check_status(run, "reached_device") != "failed"


def read_by_children():
    return 512 * resource.getrusage(resource.RUSAGE_CHILDREN).ru_inblock


def test_a_hot_cache_is_hot_from_the_first_read(tmp_path):
    with Workspace(on_disk(tmp_path)) as workspace:
        ok(workspace.measure(short(block(), size=8 * MIB)))
        before = read_by_children()
        ok(workspace.measure(short(block(buffered=True, cache="hot"), size=8 * MIB)))
    assert read_by_children() - before < MIB


def test_the_ramp_is_run_but_not_counted(data):
    with loop_device(data) as device:
        before = sectors_moved(device)[1]
        (run,) = measure(device, block(rw="randwrite"), ramp_s=0.6, runtime_s=0.2)
        written = (sectors_moved(device)[1] - before) // 8
    assert 0.2 <= run.runtime_s < 0.8
    assert operations(run) < 0.8 * written


def test_the_timeline_the_clock_and_the_depth_agree_with_the_totals(tmp_path):
    started = time.monotonic()
    (run,) = measure(tmp_path, block(depth=16, threads=2, buffered=True, cache="hot"), runtime_s=2)
    assert 2 <= run.runtime_s < time.monotonic() - started
    assert len(run.timeline) == 2
    # What is in flight when the time is up finishes after the last whole second.
    assert 0 < operations(run) - sum(run.timeline) <= 2 * 17
    values = run.metric_values()
    assert 13 < values["achieved_depth"] <= 16
    assert values["p10_ns"] <= run.p50_ns <= run.p99_ns <= values["p999_ns"] <= values["max_ns"]
    mean_of_histogram = sum(ns * count for ns, count in run.histogram) / operations(run)
    assert values["mean_ns"] == pytest.approx(mean_of_histogram, rel=0.01)


@pytest.mark.parametrize("case", [block("io_uring+sqpoll"), files("io_uring", operation="statx")])
def test_cpu_time_includes_the_kernels_threads(case, tmp_path):
    """The SQPOLL thread or io-wq does most of the work here, and the kernel charges it to our children."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    (run,) = measure(tmp_path, case, runtime_s=1)
    charged_s = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    assert run.metrics["cpu_ns_per_op"].value * operations(run) / 1e9 == pytest.approx(charged_s, rel=0.15)
