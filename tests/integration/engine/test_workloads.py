"""Every engine of every workload, under AddressSanitizer and UndefinedBehaviorSanitizer."""

import os
import subprocess

import pytest

import engine_build
from iolab_agent.measure import child
from iolab_agent.measure.workspace import Workspace
from iolab_agent.wire.case import Case
from tests.support.engine import MIB, block, check_status, files, grouped, ipc, measure, ok, operations, short

FILE_ENGINES = ["loop", "threads", "pool", "io_uring", "io_uring+linked"]
CASES = [
    *(
        block(engine, "randrw", fsync_every=2, files=2)
        for engine in ("psync", "posixaio", "libaio", "io_uring")
    ),
    *(block(engine, depth=4096) for engine in ("libaio", "io_uring", "io_uring+sqpoll")),
    *(block(e, depth=7, submit_batch=5, complete_batch=3) for e in ("posixaio", "libaio", "io_uring")),
    block("io_uring+sqpoll+fixedbufs", "rw", depth=1, linked_fsync=True),
    block("io_uring+sqpoll", cpus=1),
    block("io_uring+regring+single_issuer+defer_taskrun", "write", threads=3, linked_fsync=True),
    block("libaio", threads=72, files=4, depth=8, cpus=1),
    block(rw="randwrite", block_size=1001, buffered=True),
    block(block_size=MIB, threads=3, shared_files=True, buffered=True),
    *(
        block(engine, "randrw", threads=2, rate=2000, arrival="poisson", burst=3, zipf=1.1, fdatasync_every=5)
        for engine in ("psync", "posixaio", "libaio", "io_uring", "io_uring+sqpoll")
    ),
    block("io_uring+fixedbufs+single_issuer+defer_taskrun", "write", rate=500, linked_fsync=True),
    block("io_uring+sqpoll", "write", depth=1, rate=500, dsync=True, cpus=1),
    block(threads=2, files=3, shared_files=True, buffered=True, rate=5000),
    block(files=3, zipf=0.5),
    grouped(log={"rw": "write", "rate": 200}, reads={"rw": "randread", "numjobs": 2, "files_of": "log"}),
    ipc("getpid"),
    *(ipc(engine, descriptors=100, batch=7, untimed_write=True) for engine in ("blocking", "poll", "epoll")),
    *(ipc(engine, descriptors=100, batch=100) for engine in ("io_uring", "io_uring+sqpoll")),
    *(
        ipc(engine, transport="socketpair", descriptors=9, batch=3, message_size=32768)
        for engine in ("epoll", "io_uring+fixedfiles", "io_uring+multishot", "io_uring+sqpoll+multishot")
    ),
    *(files(engine, operation="hash", file_size=300_001, cache="cold") for engine in FILE_ENGINES),
    *(files(engine, operation="hash", file_size=1900) for engine in ("loop", "io_uring+linked")),
    *(files(engine, operation="statx") for engine in FILE_ENGINES[:-1]),
]


@pytest.fixture(scope="module", autouse=True)
def sanitized_engine(tmp_path_factory):
    directory = tmp_path_factory.mktemp("sanitized")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SANITIZE", "1")
        engine_build.build_engine(directory)
        patch.setattr(child, "ENGINE", directory / engine_build.ENGINE)
        assert b"__asan_init" in child.ENGINE.read_bytes()
        yield


@pytest.mark.parametrize("case", CASES, ids=Case.describe)
def test_a_case_runs_clean_and_leaves_nothing(case, tmp_path):
    runs = measure(tmp_path, case, ramp_s=0.02, runtime_s=0.2)
    for run in runs:
        assert run.case_id == case.identity()
        recorded = sum(count for _, count in run.histogram)
        # On a busy machine, some requests at a rate are never issued, and those have a latency too.
        assert 0 < operations(run) == recorded or (
            "offered_iops" in run.metrics and operations(run) < recorded
        )
        assert check_status(run, "complete_io") == "passed"
        assert (run.tool, run.kernel) == ("iolab/1", os.uname().release)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("engine", FILE_ENGINES)
def test_every_engine_arrives_at_the_digest_of_sha256sum_and_notices_a_changed_byte(engine, tmp_path):
    spec = short(files(engine, operation="hash", file_size=600_001), size=600_001)
    with Workspace(tmp_path) as workspace:
        (run,) = ok(workspace.measure(spec))
        (file,) = tmp_path.glob("*/0/0")
        printed = subprocess.run(["sha256sum", file], capture_output=True, text=True, check=True).stdout
        assert (file.parent.parent / "digests").read_bytes().hex() == printed.split()[0]
        assert check_status(run, "digests") == "passed"
        assert run.bandwidth_bytes_per_s == pytest.approx(600_001 * run.iops)

        content = bytearray(file.read_bytes())
        content[-1] ^= 1
        file.write_bytes(content)
        (run,) = workspace.measure(spec)
    assert run.status == "failed"
    assert "SHA-256" in run.reason


@pytest.mark.parametrize("engine", FILE_ENGINES)
def test_a_truncated_file_fails_the_run_rather_than_speeding_it_up(engine, tmp_path):
    spec = short(files(engine, file_size=5000), size=5000)
    with Workspace(tmp_path) as workspace:
        ok(workspace.measure(spec))
        os.truncate(next(tmp_path.glob("*/0/0")), 1000)
        (run,) = workspace.measure(spec)
    assert run.status == "failed"
    assert "another size" in run.reason


def test_more_cpus_than_the_host_has_is_unsupported(tmp_path):
    with Workspace(tmp_path) as workspace:
        (run,) = workspace.measure(short(block(cpus=4096)))
    assert (run.status, run.iops) == ("unsupported", None)
    assert "lower the cpus option" in run.reason
