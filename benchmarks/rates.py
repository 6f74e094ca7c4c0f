"""Whether the engine holds a rate, and whether a stall shows as queueing theory says.

    python benchmarks/rates.py DIR [--seconds 5]

Exits 1 if a target is missed.
"""

import argparse
import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from iolab_agent.measure.native import Observer
from iolab_agent.measure.workspace import Workspace
from iolab_agent.wire.case import Case, OptionValue
from iolab_agent.wire.job import JobSpec
from iolab_agent.wire.run import Run

ENGINES = ("psync", "posixaio", "libaio", "io_uring", "io_uring+sqpoll", "io_uring+iopoll")
RATE_TOLERANCE = 0.01
STALL_S = 0.2
STALL_RATE = 1000
STALL_RUNTIME_S = 2
STALL_TOLERANCE = 0.1


def measure(
    workspace: Workspace, engine: str, seconds: float, observe: Observer | None = None, **options: OptionValue
) -> Run:
    case = Case(engine=engine, rw="randread", block_size=4096, iodepth=32, options=options)
    (run,) = workspace.measure(JobSpec(case=case, runtime_s=seconds), observe=observe)
    if run.status == "failed":
        sys.exit(run.reason)
    return run


def half_capacity(workspace: Workspace, seconds: float) -> bool:
    print("| Engine | Arrivals | Offered | Served | Error | Mean wait, µs | CPU per I/O, µs | Flat out |")
    print("|---|---|--:|--:|--:|--:|--:|--:|")
    errors = []
    for engine in ENGINES:
        flat_out = measure(workspace, engine, seconds).metric_values()
        for arrival in ("fixed", "poisson") if flat_out else ():
            rate = round(flat_out["iops"] / 2)
            paced = measure(workspace, engine, seconds, rate=rate, arrival=arrival).metric_values()
            errors.append(paced["iops"] / rate - 1)
            times = (paced["wait_ns"], paced["cpu_ns_per_op"], flat_out["cpu_ns_per_op"])
            cells = [f"{rate:,}", f"{paced['iops']:,.0f}", f"{errors[-1]:+.3%}"]
            print("|", " | ".join([engine, arrival, *cells, *(f"{ns / 1000:,.1f}" for ns in times)]), "|")
    return all(abs(error) <= RATE_TOLERANCE for error in errors)


@contextmanager
def stall(pid: int) -> Iterator[None]:
    def stop_and_continue() -> None:
        os.kill(pid, signal.SIGSTOP)
        time.sleep(STALL_S)
        os.kill(pid, signal.SIGCONT)

    timer = threading.Timer(STALL_RUNTIME_S / 4, stop_and_continue)
    timer.start()
    try:
        yield
    finally:
        timer.join()


def stalls(workspace: Workspace) -> bool:
    """The I/Os of a stall wait evenly from its length down to nothing, and take `load` of it to work off."""
    print("\n| Engine | p95, ms | In theory | p99, ms | In theory | p99 flat out, ms |")
    print("|---|--:|--:|--:|--:|--:|")
    errors = []
    for engine in ENGINES:
        flat_out = measure(workspace, engine, STALL_RUNTIME_S, stall).metric_values()
        if not flat_out:
            continue
        paced = measure(workspace, engine, STALL_RUNTIME_S, stall, rate=STALL_RATE).metric_values()
        load, cells = STALL_RATE / flat_out["iops"], []
        for name, tail in (("p95_ns", 0.05), ("p99_ns", 0.01)):
            theory_ns = 1e9 * (STALL_S - tail * STALL_RUNTIME_S * (1 - load))
            errors.append(paced[name] / theory_ns - 1)
            cells += [paced[name], theory_ns]
        print("|", " | ".join([engine, *(f"{ns / 1e6:,.1f}" for ns in (*cells, flat_out["p99_ns"]))]), "|")
    return all(abs(error) <= STALL_TOLERANCE for error in errors)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--seconds", type=float, default=5)
    arguments = parser.parse_args()
    with Workspace(arguments.directory) as workspace:
        met = [half_capacity(workspace, arguments.seconds), stalls(workspace)]
    if not all(met):
        sys.exit("A target was missed.")


if __name__ == "__main__":
    main()
