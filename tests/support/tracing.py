"""Synthetic traces, and the skip for tests that need real ones."""

import json

import numpy as np
import pytest

from iolab_agent.tracing import why_cannot_trace
from iolab_agent.wire.trace import STAGES, Missing, Profile, Stack, Stages, Trace
from tests.support.runs import make_run

_SYSCALL = "[engine];entry_SYSCALL_64;io_submit_sqes"
# Made-up nanoseconds for each I/O.
OLD_COSTS = {
    "[engine];[user space]": 300,
    f"{_SYSCALL};io_read": 400,
    f"{_SYSCALL};submit_bio;nvme_queue_rq": 900,
    f"{_SYSCALL};old_helper": 250,
    "[interrupts];asm_common_interrupt;nvme_irq": 700,
}
NEW_COSTS = OLD_COSTS | {f"{_SYSCALL};old_helper": 0, f"{_SYSCALL};submit_bio;nvme_queue_rq;iommu_map": 1500}


def require_tracing():
    if reasons := why_cannot_trace().reasons():
        pytest.skip(" ".join(reasons))


def synthetic_drop(directory, old, new, **fields):
    """A file to import, whose runs lose 20% from one kernel to the other."""
    runs = [
        make_run(**fields, kernel=kernel, boot_id=f"{kernel}/{boot}", iops=iops + 100 * repeat + 30 * boot)
        for kernel, iops in ((old, 100_000), (new, 80_000))
        for boot in range(2)
        for repeat in range(5)
    ]
    file = directory / "synthetic-runs.json"
    file.write_text(json.dumps([run.model_dump(mode="json") for run in runs]))
    return file


def synthetic_profile(costs, random, samples=5000, unit="ns"):
    a_sample = sum(costs.values()) / samples
    counts = {frames: int(random.poisson(cost / a_sample)) for frames, cost in costs.items()}
    stacks = [Stack(frames=frames.split(";"), cost=n * a_sample) for frames, n in counts.items() if n]
    return Profile(unit=unit, samples=sum(counts.values()), stacks=stacks)


def synthetic_trace(new, seed, unit="ns"):
    """On the new side the block layer takes 6 µs more, and `iommu_map` appears."""
    random = np.random.default_rng(seed)
    usual = (2000, 9000 if new else 3000, 20_000, 5000)
    mean_ns = {stage: ns * random.normal(1, 0.01) for stage, ns in zip(STAGES, usual, strict=True)}
    return Trace(
        stages=Stages(mean_ns=mean_ns, latency_ns=sum(usual) / 0.97, requests=50_000),
        profile=synthetic_profile(NEW_COSTS if new else OLD_COSTS, random, unit=unit),
        notes=["These traces are synthetic."],
    )


def let_trace(agent, trace_of, missing=None):
    """Has a played agent report that it can trace, and answer each diagnostic job with `trace_of(lease)`."""
    post, outcome = agent.post, agent.outcome
    missing = missing or Missing()
    agent.post = lambda path, body=None: post(
        path, body | {"cannot_trace": missing.model_dump()} if path == "/report" else body
    )
    agent.outcome = lambda lease, **fields: (
        outcome(lease, **fields)
        | {"trace": trace_of(lease).model_dump() if lease["spec"]["traced"] else None}
    )
    agent.report()
