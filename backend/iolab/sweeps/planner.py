"""Works a sweep out into jobs, in the order in which they should run."""

import random
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, product

from sqlalchemy.orm import Session

from iolab.errors import TooLargeError
from iolab.hosts.service import get_host
from iolab.sweeps.cost import PlannedJob, estimate
from iolab.sweeps.fitting import Fit, fit_to_host
from iolab.sweeps.presets import resolve
from iolab.sweeps.schemas import DriveAtRisk, PlanOut
from iolab.sweeps.spec import MAX_JOBS, Experiment, SweepSpec
from iolab_agent.errors import InputError
from iolab_agent.wire.boot import BootProfile
from iolab_agent.wire.job import JobSpec
from iolab_agent.wire.preparation import Preparation
from iolab_agent.wire.runnable import check_runnable, file_count

_SEEDS = 2**31
_HOUR = 3600


@dataclass
class Plan:
    title: str
    precision: float | None
    jobs: list[PlannedJob] = field(default_factory=list)
    drives: list[DriveAtRisk] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def summary(self, db: Session) -> PlanOut:
        return estimate(db, self.jobs).model_copy(update={"drives": self.drives, "notes": self.notes})

    def require_confirmation(self, confirmed: Collection[str]) -> None:
        for drive in self.drives:
            if drive.name not in confirmed:
                raise InputError(
                    f"This destroys all data on {drive.model or 'the drive'} {drive.name} "
                    f"(target {drive.target} of host {drive.host}): agree with --confirm {drive.name}."
                )


def plan_sweep(db: Session, spec: SweepSpec) -> Plan:
    experiment = resolve(spec)
    job_specs = _job_specs(experiment)
    plan = Plan(experiment.title or _default_title(job_specs), experiment.precision)
    order = random.Random(spec.seed)
    for host in (get_host(db, name) for name in dict.fromkeys(spec.hosts)):
        fit = fit_to_host(host, spec, experiment, job_specs)
        a_repeat = len(job_specs) * len(fit.preparations) * max(1, len(fit.profiles))
        _check_size(len(plan.jobs) + a_repeat * experiment.repeats)
        plan.jobs += _with_hourly_rests(list(_host_jobs(host.id, fit, experiment, order)), experiment)
        plan.notes += [f"Host {host.name}: {note}" for note in fit.notes]
        if fit.destructive:
            model = fit.target.environment.settings.get("model")
            drive = DriveAtRisk(
                host=host.name, target=fit.target.name, name=fit.target.drive_name(), model=model
            )
            plan.drives.append(drive)
    return plan


def _check_size(jobs: int) -> None:
    if jobs > MAX_JOBS:
        raise TooLargeError(f"This sweep has over {MAX_JOBS:,} jobs, which is the limit: split it.")


def boot_order(profiles: Sequence[BootProfile], experiment: Experiment) -> list[tuple[BootProfile, int]]:
    """Each boot with its share of the repeats, as A B B A, so that slow drift falls on all profiles alike."""
    passes = min(experiment.boots_per_profile, experiment.repeats)
    return [
        (profile, len(range(number, experiment.repeats, passes)))
        for number in range(passes)
        for profile in (reversed(profiles) if number % 2 else profiles)
    ]


def _host_jobs(host_id: int, fit: Fit, experiment: Experiment, order: random.Random) -> Iterator[PlannedJob]:
    measurements = list(enumerate(product(fit.jobs, fit.preparations)))
    # Cases that use the same scratch data stay together, since making it anew can take minutes.
    by_data: dict[object, list[tuple[int, tuple[JobSpec, Preparation]]]] = defaultdict(list)
    for index, (job_spec, preparation) in measurements:
        layout = _scratch_layout(job_spec) if fit.target.kind == "scratch" else None
        by_data[layout].append((index, (job_spec, preparation)))
    boots: Sequence[tuple[BootProfile | None, int]] = boot_order(fit.profiles, experiment)
    for boot_number, (profile, repeats) in enumerate(boots or [(None, experiment.repeats)]):
        # Round by round, so that a sweep cut short has covered every case.
        for _ in range(repeats):
            groups = (
                order.sample(group, len(group)) for group in order.sample([*by_data.values()], len(by_data))
            )
            for index, (job_spec, preparation) in chain.from_iterable(groups):
                yield PlannedJob(
                    host_id=host_id,
                    target=fit.target.name,
                    spec=job_spec.model_copy(update={"seed": order.randrange(1, _SEEDS)}),
                    preparation=preparation,
                    drive=fit.target.drive_name() if fit.destructive else None,
                    boot_number=None if profile is None else boot_number,
                    boot_profile=profile,
                    repeat_group=boot_number * len(measurements) + index,
                )


def _scratch_layout(job: JobSpec) -> object:
    case = job.case
    return (
        case.workload,
        job.size,
        file_count(case) if case.workload == "block" else case.options.get("file_size"),
    )


def _with_hourly_rests(jobs: list[PlannedJob], experiment: Experiment) -> list[PlannedJob]:
    rest = experiment.preparation.hourly_rest_s
    # A preset's rests were left out if its drive was.
    if not rest or (experiment.preparation.drive and not jobs[0].preparation.drive):
        return jobs
    busy = 0.0
    for job in jobs:
        if busy >= _HOUR:
            job.preparation = job.preparation.model_copy(update={"cool_down_s": rest})
            busy = -rest
        busy += job.seconds()
    return jobs


def _job_specs(experiment: Experiment) -> list[JobSpec]:
    if not experiment.cases:
        raise InputError("Nothing to measure: name at least one engine, or a preset.")
    if not experiment.runtime_s:
        raise InputError("The run time must be above zero, such as 2s.")
    timing = experiment.model_dump(include={"tool", "runtime_s", "ramp_s"})
    specs: dict[tuple[str, int | None], JobSpec] = {}
    for matrix in experiment.cases:
        size = experiment.size if matrix.size is None else matrix.size
        cases = matrix.cases()
        _check_size((len(specs) + len(cases)) * experiment.repeats)
        for case in cases:
            specs[case.identity(), size] = spec = JobSpec(case=case, size=size, **timing)
            check_runnable(spec)
    return list(specs.values())


def _default_title(specs: list[JobSpec]) -> str:
    if len(specs) == 1:
        return specs[0].case.describe()
    patterns = dict.fromkeys(spec.case.rw or spec.case.workload for spec in specs)
    engines = dict.fromkeys(spec.case.engine or "" for spec in specs)
    return f"{', '.join(patterns)}: {', '.join(engines) if len(engines) <= 3 else f'{len(engines)} engines'}"
