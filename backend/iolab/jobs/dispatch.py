"""Tells a host which job is next. Only one is ever announced, so priorities and cancelling need no recall."""

from datetime import timedelta

import sqlalchemy as sa
from sqlalchemy.orm import Session

from iolab.db import after_commit, database_now
from iolab.hosts import broker
from iolab.hosts.models import Agent
from iolab.hosts.service import OFFLINE_AFTER, lock_agent
from iolab.jobs.models import Job
from iolab.sweeps.models import Sweep

_RESEND_AFTER = timedelta(seconds=3)


def running_job(db: Session, host_id: int) -> Job | None:
    return db.scalar(sa.select(Job).where(Job.host_id == host_id, Job.state == "running"))


def next_job_id(db: Session, host_id: int) -> int | None:
    """The first queued job of the most urgent sweep that is going on."""
    first = sa.select(Job.id).where(Job.host_id == host_id, Job.sweep_id == Sweep.id, Job.state == "queued")
    head = first.order_by(Job.id).limit(1).lateral()
    heads = sa.select(head.c.id).select_from(Sweep).join(head, sa.true()).where(Sweep.control == "active")
    job_id: int | None = db.scalar(heads.order_by(Sweep.priority.desc(), Sweep.id).limit(1))
    return job_id


def dispatch(db: Session, agent: Agent) -> None:
    """Send the next job of an idle host once the transaction commits. The agent must be locked."""
    if running_job(db, agent.host_id) is None and (job_id := next_job_id(db, agent.host_id)):
        agent.dispatched_at = database_now(db)
        after_commit(db, lambda: broker.send_job(agent.host_id, job_id))


def reconcile(db: Session) -> None:
    """Take back silent agents' jobs, and send again whatever Redis may have lost. Commits as it goes."""
    now = database_now(db)
    expired = sa.select(Job.host_id).where(Job.state == "running", Job.lease_expires_at < now)
    waiting = sa.select(Agent.host_id).where(
        Agent.seen_at > now - OFFLINE_AFTER,
        Agent.dispatched_at.is_(None) | (Agent.dispatched_at < now - _RESEND_AFTER),
        sa.exists().where(Job.host_id == Agent.host_id, Job.state == "queued"),
        ~sa.exists().where(Job.host_id == Agent.host_id, Job.state == "running"),
    )
    for host_id in db.scalars(sa.union(expired, waiting)).all():
        agent = lock_agent(db, host_id)
        job = running_job(db, host_id)
        if job and job.lease_expires_at and job.lease_expires_at < now:
            take_back(db, job)
        dispatch(db, agent)
        db.commit()


def take_back(db: Session, job: Job) -> None:
    """End a lease without an outcome. The token stays good until the next claim, should one still come."""
    job.state = "cancelled" if is_cancelled(db, job) else "queued"
    job.lease_expires_at = None
    db.flush()


def is_cancelled(db: Session, job: Job) -> bool:
    return db.scalar(sa.select(Sweep.control).where(Sweep.id == job.sweep_id)) == "cancelled"
