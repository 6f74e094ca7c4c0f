"""Runs a job on iolab's own engine."""

import json
import threading
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, ExitStack

from iolab_agent.checks.watcher import Watcher, Window
from iolab_agent.measure.child import Child
from iolab_agent.measure.data import DataSet
from iolab_agent.measure.outcome import NoResult, Outcome, Unsupported
from iolab_agent.wire.case import Case
from iolab_agent.wire.engines import split_engine
from iolab_agent.wire.job import JobSpec
from iolab_agent.wire.runnable import MIXED_PATTERNS, options_of, reads_past_cache, writes
from iolab_agent.wire.workloads import BlockOptions, FilesOptions, IpcOptions

# The number is the revision of the method. Raise it when a change makes new runs unlike old ones.
TOOL = "iolab/1"

Arguments = Mapping[str, int]
# Given an engine's process id, and entered for the measured window. Without a ramp, the engine waits for it.
Observer = Callable[[int], AbstractContextManager[object]]


def run_engine(
    spec: JobSpec, data: DataSet, watcher: Watcher, stop: threading.Event | None, observe: Observer | None
) -> tuple[Outcome, Window]:
    window, watching, other_lines = None, False, []
    with Child(engine_arguments(spec, data), spec, data.fds, stop) as child, ExitStack() as observing:
        try:
            while (line := child.read_line()) is not None:
                if line == "begin":
                    if observe:
                        observing.enter_context(observe(child.pid))
                    watcher.start()
                    watching = True
                    child.go()
                elif line == "end":
                    window, watching = watcher.stop(), False
                    observing.close()
                elif line.startswith('{"status"') and line.endswith("}"):
                    outcome = _outcome_of(line)
                    assert window
                    return outcome, window
                else:
                    other_lines.append(line)
        finally:
            if watching:
                watcher.stop()
        said = " ".join(other_lines)[:2000].strip()
        raise NoResult(
            f"The engine ended without a result ({child.ending()}{': ' + said if said else ''}): "
            "see whether it was killed or ran out of memory, and run the job again."
        )


def _outcome_of(line: str) -> Outcome:
    report = json.loads(line)
    if report["status"] != "ok":
        raise (Unsupported if report["status"] == "unsupported" else NoResult)(report["reason"])
    return Outcome.model_validate(report)


def engine_arguments(spec: JobSpec, data: DataSet) -> list[str]:
    case = spec.case
    family, flags = split_engine(case.engine or "")
    of_workload = {"block": _block, "ipc": _ipc, "files": _files}[case.workload]
    numbers = {
        "ramp_ns": round(spec.ramp_s * 1e9),
        "runtime_ns": max(1, round(spec.runtime_s * 1e9)),
        "seed": spec.seed,
        **dict.fromkeys(flags, 1),
        **of_workload(case, family, data),
    }
    return [
        f"workload={case.workload}",
        f"engine={family}",
        *(f"{name}={int(value)}" for name, value in numbers.items()),
        *(f"path={path}" for path in data.paths),
    ]


def _queue(depth: int, submit_batch: int, complete_batch: int) -> Arguments:
    return {"depth": depth, "submit_batch": submit_batch, "complete_batch": complete_batch}


def _block(case: Case, family: str, data: DataSet) -> Arguments:
    options = options_of(case, BlockOptions)
    queue = _queue(case.iodepth or 1, options.submit_batch, options.complete_batch)
    return {
        **(_queue(1, 1, 1) if family == "psync" else queue),
        **options.model_dump(
            include={"buffered", "files", "shared_files", "fsync_every", "linked_fsync", "cpus"}
        ),
        "threads": case.numjobs or 1,
        "request_bytes": case.block_size or 0,
        "file_bytes": data.file_bytes,
        "random": (case.rw or "").startswith("rand"),
        "read_percent": options.read_percent if case.rw in MIXED_PATTERNS else 0 if writes(case) else 100,
        "evict": reads_past_cache(case, options),
    }


def _ipc(case: Case, family: str, _: DataSet) -> Arguments:
    options = options_of(case, IpcOptions)
    return {
        **_queue(options.batch, options.batch, options.batch),
        "request_bytes": 0 if family == "getpid" else options.message_size,
        "descriptors": options.descriptors,
        "sockets": options.transport == "socketpair",
        "untimed_write": options.untimed_write,
    }


def _files(case: Case, family: str, data: DataSet) -> Arguments:
    options = options_of(case, FilesOptions)
    threads, batch = min(options.threads, data.count), min(options.batch, data.count)
    shapes = {
        "loop": {},
        "threads": {"threads": threads},
        "pool": {"pool_threads": threads, **_queue(batch, 1, 1)},
        "io_uring": _queue(batch, batch, batch),
    }
    return {
        **shapes[family],
        "files": data.count,
        "request_bytes": data.file_bytes,
        "hash": options.operation == "hash",
        "statx": options.operation == "statx",
        "evict": options.cache == "cold",
    }
