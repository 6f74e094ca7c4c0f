"""From what a tool counted to checked runs."""

from itertools import zip_longest
from uuid import uuid4

from iolab_agent.checks.evaluation import evaluate
from iolab_agent.checks.evidence import Evidence, Rated
from iolab_agent.checks.watcher import Window
from iolab_agent.measure.data import DataSet
from iolab_agent.measure.outcome import NoResult, Outcome, Tally
from iolab_agent.wire.case import Case
from iolab_agent.wire.metrics import known_metrics
from iolab_agent.wire.run import Check, Run, direction_of

_PERCENTILES = {"p10_ns": 10, "p90_ns": 90, "p95_ns": 95, "p999_ns": 99.9}
# The engine ends the run as failed at the first digest that differs.
_DIGESTS_AGREE = Check(
    name="digests", status="passed", message="Every file that was hashed had the SHA-256 it was written with."
)


def _directions(case: Case) -> list[str]:
    if case.workload != "block":
        return ["read"]
    only = direction_of(case.rw)
    return ([only] if only else ["read", "write"]) + (["sync"] if case.options.get("fsync_every") else [])


def runs_without_result(tagged: Run, ending: NoResult) -> list[Run]:
    """`tagged` holds the case and the environment."""
    fields = {"status": ending.status, "reason": str(ending)}
    return [
        tagged.model_copy(update={"id": uuid4(), "direction": direction, **fields})
        for direction in _directions(tagged)
    ]


def measured_runs(
    tagged: Run, data: DataSet, outcome: Outcome, window: Window, rated: Rated | None
) -> list[Run]:
    """Costs cannot be told apart by direction, so every run has the whole measurement's, per I/O."""
    evidence = _evidence(tagged, data, outcome, rated)
    if not evidence.operations or not outcome.elapsed_ns:
        raise NoResult("No operation finished in the measured time: run for longer.")
    evaluation = evaluate(evidence, window)
    checks = evaluation.checks + [_DIGESTS_AGREE] * (tagged.options.get("operation") == "hash")
    totals = {
        "cpu_ns_per_op": outcome.cpu_ns,
        "cycles_per_op": outcome.cycles,
        "syscalls_per_op": outcome.syscalls,
        "context_switches_per_op": outcome.context_switches,
    }
    costs = known_metrics(
        **{name: total / evidence.operations for name, total in totals.items() if total is not None},
        cpu_percent=100 * outcome.cpu_ns / outcome.elapsed_ns,
        interrupts_per_op=evaluation.interrupts_per_op,
        achieved_depth=evidence.achieved_depth,
        device_depth=evaluation.device_depth,
    )
    facts = tagged.facts | {f"tool.{name}": value for name, value in outcome.notes.items()}
    shared = tagged.model_copy(update={"checks": checks, "metrics": costs, "facts": facts})
    return [
        _run(shared, direction, outcome.directions[direction], evidence.runtime_s)
        for direction in _directions(tagged)
    ]


def _evidence(case: Case, data: DataSet, outcome: Outcome, rated: Rated | None) -> Evidence:
    reads, written = outcome.directions["read"], outcome.directions["write"]
    in_flight_ns = outcome.in_flight_ns or sum(tally.total_ns for tally in outcome.directions.values())
    block = case.workload == "block"
    return Evidence(
        case=case,
        runtime_s=outcome.elapsed_ns / 1e9,
        operations=reads.operations + written.operations,
        read_bytes=reads.bytes,
        write_bytes=written.bytes,
        # Little's law: the time that requests spent in flight, over the time that passed.
        achieved_depth=in_flight_ns / max(outcome.elapsed_ns, 1) / (case.numjobs or 1) if block else None,
        timeline=[sum(second) for second in zip_longest(reads.timeline, written.timeline, fillvalue=0.0)],
        short_ios=reads.short_operations + written.short_operations,
        failed_ios=0,  # The first one would have ended the run.
        cpu_s=outcome.cpu_ns / 1e9,
        files=data.paths if block and reads.operations else (),
        file_bytes=data.bytes_per_fd if block else None,
        rated=rated,
    )


def _run(shared: Run, direction: str, tally: Tally, seconds: float) -> Run:
    run = shared.model_copy(update={"id": uuid4(), "direction": direction, "runtime_s": seconds})
    if not tally.operations:
        run.status, run.metrics = "failed", {}
        run.reason = f"No {direction} finished in the measured time: run for longer."
        return run
    run.iops = tally.operations / seconds
    run.bandwidth_bytes_per_s = tally.bytes / seconds if tally.bytes else None
    run.p50_ns, run.p99_ns = tally.percentile(50), tally.percentile(99)
    run.histogram, run.timeline = tally.histogram or None, tally.timeline or None
    run.metrics = shared.metrics | known_metrics(
        **{name: tally.percentile(percent) for name, percent in _PERCENTILES.items()},
        mean_ns=tally.total_ns / tally.operations,
        max_ns=tally.max_ns,
    )
    return run
