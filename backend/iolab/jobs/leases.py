"""What an agent may do with its jobs. PostgreSQL alone decides who holds one and how it ended."""

from datetime import timedelta
from uuid import uuid4

import sqlalchemy as sa
from sqlalchemy.orm import Session

from iolab.db import database_now
from iolab.errors import ConflictError, NotFoundError
from iolab.hosts.models import Agent
from iolab.hosts.service import last_report, lock_agent, save_report
from iolab.jobs.dispatch import dispatch, is_cancelled, next_job_id, running_job, take_back
from iolab.jobs.models import Job
from iolab.runs.ingest import Origin, store_runs
from iolab.settings import get_settings
from iolab_agent.wire.environment import Environment
from iolab_agent.wire.job import JobSpec
from iolab_agent.wire.protocol import Held, HostReport, Lease, Orders, Outcome
from iolab_agent.wire.run import Run, direction_of

# A case that crashes its host must not hold up the rest of the sweep for ever.
MAX_ATTEMPTS = 3
_WORST_FIRST = ("failed", "unsupported", "ok")


def _heard_from(db: Session, host_id: int) -> Agent:
    agent = lock_agent(db, host_id)
    agent.seen_at = database_now(db)
    return agent


def _own_job(db: Session, host_id: int, job_id: int) -> Job:
    job = db.scalar(sa.select(Job).where(Job.id == job_id, Job.host_id == host_id))
    if job is None:
        raise NotFoundError(f"This host has no job {job_id}.")
    return job


def _extend(db: Session, job: Job) -> None:
    job.state = "running"
    job.lease_expires_at = database_now(db) + timedelta(seconds=get_settings().lease_seconds)


def report(db: Session, host_id: int, host_report: HostReport) -> None:
    """An agent reports only with empty hands and an empty spool, so a job that it held died with it."""
    agent = _heard_from(db, host_id)
    save_report(db, agent, host_report)
    if job := running_job(db, host_id):
        take_back(db, job)
    dispatch(db, agent)


def claim(db: Session, host_id: int, job_id: int) -> Lease | None:
    """None if the job is not this host's next, as when its message is a duplicate."""
    agent = _heard_from(db, host_id)
    job = _own_job(db, host_id, job_id)
    if running_job(db, host_id) or next_job_id(db, host_id) != job.id:
        return None
    if job.attempts >= MAX_ATTEMPTS:
        # Decided only now, when the agent is back and has shown that it kept no outcome.
        reason = f"The agent or its host died during each of {job.attempts} attempts: see the host's logs."
        _finish(db, agent, job, [failed_run(agent, job, reason)])
        return None
    job.token += 1
    job.attempts += 1
    job.started_at = agent.seen_at
    _extend(db, job)
    return Lease(job_id=job.id, token=job.token, target=job.target, spec=JobSpec.model_validate(job.spec))


def heartbeat(db: Session, host_id: int, held: Held | None) -> Orders:
    _heard_from(db, host_id)
    if held is None:
        return Orders()
    job = _own_job(db, host_id, held.job_id)
    # A lease that ran out while the server was away is taken up again.
    still_held = job.state == "running" or (job.state == "queued" and not running_job(db, host_id))
    if job.token != held.token or not still_held or job.started_at is None:
        return Orders(stop=True)
    _extend(db, job)
    return Orders(stop=is_cancelled(db, job))


def release(db: Session, host_id: int, held: Held) -> None:
    """The agent stopped the job on purpose, which does not count against it."""
    agent = _heard_from(db, host_id)
    job = _own_job(db, host_id, held.job_id)
    if job.token == held.token and job.state == "running":
        job.attempts -= 1
        job.started_at = None
        take_back(db, job)
        dispatch(db, agent)


def complete(db: Session, host_id: int, outcome: Outcome) -> None:
    """Store an outcome once. Only a later claim makes it void, not an expired lease or a cancelled sweep."""
    agent = _heard_from(db, host_id)
    job = _own_job(db, host_id, outcome.job_id)
    if job.token != outcome.token or not job.token:
        raise ConflictError(f"Job {job.id} is not held under token {outcome.token}.")
    if job.state not in _WORST_FIRST:
        job.log = outcome.log
        _finish(db, agent, job, outcome.runs)


def _finish(db: Session, agent: Agent, job: Job, runs: list[Run]) -> None:
    tagged = [run.model_copy(update={"host": agent.host.name, "target": job.target}) for run in runs]
    store_runs(db, tagged, Origin(job_id=job.id, sweep_id=job.sweep_id))
    worst = min(runs, key=lambda run: _WORST_FIRST.index(run.status))
    job.state, job.reason = worst.status, worst.reason
    job.finished_at, job.lease_expires_at = database_now(db), None
    db.flush()
    dispatch(db, agent)


def failed_run(agent: Agent, job: Job, reason: str) -> Run:
    """The outcome of a job that gave none, under the environment that its host last reported."""
    case = JobSpec.model_validate(job.spec).case
    last = last_report(agent)
    seen = {target.name: target.environment for target in last.targets} if last else {}
    return Run(
        **dict(case),
        **dict(seen.get(job.target, Environment())),
        id=uuid4(),
        boot_id=last.inspection.boot_id if last else None,
        direction=direction_of(case.rw),
        status="failed",
        reason=reason,
        started_at=job.started_at,
    )
