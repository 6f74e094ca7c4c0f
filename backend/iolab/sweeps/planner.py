"""Works a sweep out into jobs, refusing at once whatever could not run."""

import random
from dataclasses import dataclass, field

from sqlalchemy.orm import Session

from iolab.errors import TooLargeError
from iolab.hosts.models import Host
from iolab.hosts.service import get_host, last_report
from iolab.sweeps.presets import resolve
from iolab.sweeps.schemas import PlanOut
from iolab.sweeps.spec import Experiment, SweepSpec
from iolab_agent.errors import InputError
from iolab_agent.wire.job import JobSpec
from iolab_agent.wire.protocol import TargetReport
from iolab_agent.wire.runnable import check_runnable

MAX_JOBS = 100_000
_SEEDS = 2**31


@dataclass(frozen=True)
class PlannedJob:
    host_id: int
    target: str
    spec: JobSpec


@dataclass
class Plan:
    title: str
    cases: int
    jobs: list[PlannedJob] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def summary(self) -> PlanOut:
        seconds: dict[int, float] = {}
        for job in self.jobs:
            seconds[job.host_id] = seconds.get(job.host_id, 0) + job.spec.runtime_s + job.spec.ramp_s
        return PlanOut(jobs=len(self.jobs), cases=self.cases, seconds=max(seconds.values()), notes=self.notes)


def plan_sweep(db: Session, spec: SweepSpec) -> Plan:
    experiment, notes = resolve(spec)
    host_names = list(dict.fromkeys(spec.hosts))
    jobs = len(host_names) * experiment.repeats * sum(matrix.count() for matrix in experiment.cases)
    if jobs > MAX_JOBS:
        raise TooLargeError(f"This sweep has {jobs:,} jobs, and the limit is {MAX_JOBS:,}: split it.")
    job_specs = _job_specs(experiment)
    plan = Plan(experiment.title or _default_title(job_specs), len(job_specs), notes=notes)
    order = random.Random(spec.seed)
    for host in (get_host(db, name) for name in host_names):
        target = _choose_target(host, spec.target)
        plan.notes += _caveats(host, target, job_specs)
        # Round by round, so that drift falls on all cases alike and a sweep cut short has covered them all.
        for _ in range(experiment.repeats):
            for job_spec in order.sample(job_specs, len(job_specs)):
                seeded = job_spec.model_copy(update={"seed": order.randrange(1, _SEEDS)})
                plan.jobs.append(PlannedJob(host.id, target.name, seeded))
    return plan


def _job_specs(experiment: Experiment) -> list[JobSpec]:
    if not experiment.cases:
        raise InputError("Nothing to measure: name at least one engine, or a preset.")
    if not experiment.runtime_s:
        raise InputError("The run time must be above zero, such as 2s.")
    specs: dict[tuple[str, int | None], JobSpec] = {}
    for matrix in experiment.cases:
        size = matrix.size or experiment.size
        for case in matrix.cases():
            if case.workload == "block" and case.numjobs is None:
                case.numjobs = 1
            spec = JobSpec(
                case=case,
                tool=experiment.tool,
                runtime_s=experiment.runtime_s,
                ramp_s=experiment.ramp_s,
                size=size,
            )
            check_runnable(spec)
            specs[case.identity(), size] = spec
    return list(specs.values())


def _default_title(specs: list[JobSpec]) -> str:
    if len(specs) == 1:
        return specs[0].case.describe()
    patterns = dict.fromkeys(spec.case.rw or spec.case.workload for spec in specs)
    engines = dict.fromkeys(spec.case.engine or "" for spec in specs)
    return f"{', '.join(patterns)}: {', '.join(engines) if len(engines) <= 3 else f'{len(engines)} engines'}"


def _choose_target(host: Host, wanted: str | None) -> TargetReport:
    if host.agent is None:
        raise InputError(f"Host {host.name} has no agent, only imported results: enrol it first.")
    report = last_report(host.agent)
    if report is None:
        raise InputError(
            f"The agent of host {host.name} has not reported yet: start it with `iolab-agent run`."
        )
    # A device is used only when it is named.
    for target in report.targets:
        if target.name == wanted or (wanted is None and target.kind == "scratch"):
            return target
    granted = ", ".join(target.name for target in report.targets)
    missing = f"target {wanted!r}" if wanted else "scratch directory"
    raise InputError(
        f"Host {host.name} has not granted a {missing}: choose one of its targets ({granted}), "
        "or add one under [targets] in its agent's configuration."
    )


def _caveats(host: Host, target: TargetReport, specs: list[JobSpec]) -> list[str]:
    largest = max(spec.size or 0 for spec in specs)
    if target.capacity_bytes is not None and largest > target.capacity_bytes:
        raise InputError(
            f"The working set of {largest:,} bytes does not fit target {target.name} of host {host.name}, "
            f"which has room for {target.capacity_bytes:,}: lower the size or the scale."
        )
    return []
