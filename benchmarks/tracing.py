"""How well the stages add up to the engine's own latency, and what tracing costs.

python benchmarks/tracing.py DIRECTORY
"""

import argparse
import sys
import threading
from pathlib import Path
from statistics import median

from iolab_agent.measure.workspace import Workspace
from iolab_agent.tracing import trace, why_cannot_trace
from iolab_agent.wire.case import Case
from iolab_agent.wire.job import JobSpec
from iolab_agent.wire.trace import STAGES

CASES = (
    ("psync", 1),
    ("libaio", 1),
    ("libaio", 32),
    ("io_uring", 1),
    ("io_uring", 32),
    ("io_uring+sqpoll", 32),
)
TOLERANCE = 0.15


def one_round(workspace: Workspace, spec: JobSpec) -> list[float]:
    """The sum as a share, the stages, then the latency: with tracepoints, while sampling, and untraced."""
    [plain] = workspace.measure(spec)
    [sampled], found = trace(workspace, spec, threading.Event())
    if not found or not found.stages or found.missing.stages:
        sys.exit(f"{spec.case.describe()}: {found.missing.stages if found else sampled.reason}")
    stages = found.stages
    latencies = [stages.latency_ns, sampled.metrics["mean_ns"].value, plain.metrics["mean_ns"].value]
    share = sum(stages.mean_ns.values()) / stages.latency_ns
    return [share, *(stages.mean_ns[stage] for stage in STAGES), *latencies]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, help="for a scratch file")
    parser.add_argument("--runtime", type=float, default=2)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    if reasons := why_cannot_trace().reasons():
        sys.exit(" ".join(reasons))
    print(f"Medians in µs: {', '.join(STAGES)} | latency timed, sampled, untraced | range of the sum")
    worst = 0.0
    with Workspace(options.directory) as workspace:
        for engine, depth in CASES:
            case = Case(engine=engine, rw="randread", block_size=4096, iodepth=depth)
            spec = JobSpec(case=case, runtime_s=options.runtime)
            shares, *times = zip(*(one_round(workspace, spec) for _ in range(options.rounds)), strict=True)
            cells = [f"{median(values) / 1000:9.1f}" for values in times]
            parts = ["".join(cells[:4]), "".join(cells[4:]), f"{min(shares):.1%} to {max(shares):.1%}"]
            print(f"{engine:16} {depth:3}{' | '.join(parts)}", flush=True)
            worst = max(worst, *(abs(share - 1) for share in shares))
    if worst > TOLERANCE:
        sys.exit(f"The stages missed the latency by {worst:.1%}, which is more than {TOLERANCE:.0%}.")


if __name__ == "__main__":
    main()
