"""What a list of jobs will cost: time, reboots, and wear on the drives."""

from collections import Counter
from collections.abc import Sequence
from functools import cache

import sqlalchemy as sa
from pydantic import BaseModel
from sqlalchemy.orm import Session

from iolab.db import Json
from iolab.hosts.models import Agent, Target
from iolab.hosts.service import last_report
from iolab.runs.models import CaseRow, Cell, Summary
from iolab.sweeps.schemas import PlanOut
from iolab_agent.drives.conditioning import STEADY_ROUNDS
from iolab_agent.drives.preparer import ROUND
from iolab_agent.wire.boot import BootProfile
from iolab_agent.wire.job import JobSpec
from iolab_agent.wire.preparation import Preparation
from iolab_agent.wire.runnable import writes

SECONDS_A_JOB = 0.2  # Claiming, starting the engine and uploading.
REBOOT_SECONDS = 180
PRECONDITION_SECONDS = STEADY_ROUNDS * ROUND.runtime_s  # Before each job, and at the least.
_ASSUMED_BYTES_PER_S = 2e9  # Until a target has been written to.
_FILLS = {"fill": 1, "precondition": 2}


class PlannedJob(BaseModel):
    """The columns of a job that the planner decides."""

    host_id: int
    target: str
    spec: JobSpec
    preparation: Preparation
    drive: str | None
    boot_number: int | None
    boot_profile: BootProfile | None
    repeat_group: int

    def as_row(self) -> Json:
        profile = None if self.boot_profile is None else self.boot_profile.model_dump(exclude_defaults=True)
        brief = {"preparation": self.preparation.model_dump(exclude_defaults=True), "boot_profile": profile}
        return self.model_dump() | brief

    def seconds(self) -> float:
        preparing = self.preparation.cool_down_s + self.preconditioning_seconds()
        return self.spec.runtime_s + self.spec.ramp_s + preparing + SECONDS_A_JOB

    def preconditioning_seconds(self) -> float:
        return PRECONDITION_SECONDS if self.preparation.drive == "precondition" else 0


def estimate(db: Session, jobs: Sequence[PlannedJob]) -> PlanOut:
    @cache
    def write_speeds(host_id: int, target: str) -> dict[int | None, float]:
        """The best so far, for each block size."""
        query = (
            sa.select(CaseRow.block_size, sa.func.max(Summary.median))
            .join_from(Cell, CaseRow)
            .join(Summary)
            .join(Target)
            .where(Target.host_id == host_id, Target.name == target, Cell.direction == "write")
            .where(Summary.metric == "bandwidth_bytes_per_s", Summary.median > 0)
        )
        return {size: speed or 0 for size, speed in db.execute(query.group_by(CaseRow.block_size))}

    seconds: dict[int, float] = dict.fromkeys((job.host_id for job in jobs), 0.0)
    bytes_written = 0.0
    filled: set[tuple[int, int | None]] = set()
    for job in jobs:
        seconds[job.host_id] += job.seconds()
        fills = (
            _FILLS.get(job.preparation.drive or "", 0) if (job.host_id, job.boot_number) not in filled else 0
        )
        if not job.preparation.drive and not writes(job.spec.case):
            continue
        speeds = write_speeds(job.host_id, job.target)
        fastest = max(speeds.values(), default=_ASSUMED_BYTES_PER_S)
        if fills:
            filled.add((job.host_id, job.boot_number))
            fill_bytes = fills * _capacity(db, job)
            bytes_written += fill_bytes
            seconds[job.host_id] += fill_bytes / fastest
        bytes_written += speeds.get(ROUND.case.block_size, fastest) * job.preconditioning_seconds()
        if writes(job.spec.case):
            bytes_written += speeds.get(job.spec.case.block_size, fastest) * (
                job.spec.runtime_s + job.spec.ramp_s
            )

    boots = {(job.host_id, job.boot_number) for job in jobs if job.boot_number is not None}
    # One more for the way back to the default boot.
    reboots = {host_id: count + 1 for host_id, count in Counter(host_id for host_id, _ in boots).items()}
    return PlanOut(
        jobs=len(jobs),
        cases=len({job.spec.case.identity() for job in {job.repeat_group: job for job in jobs}.values()}),
        reboots=sum(reboots.values()),
        seconds=max(busy + REBOOT_SECONDS * reboots.get(host_id, 0) for host_id, busy in seconds.items()),
        bytes_written=bytes_written,
        drives=[],
        notes=[],
    )


def _capacity(db: Session, job: PlannedJob) -> int:
    report = last_report(db.get(Agent, job.host_id))
    return sum(
        target.capacity_bytes or 0
        for target in (report.targets if report else ())
        if target.name == job.target
    )
