"""A host's queue, as PostgreSQL holds it."""

import sqlalchemy as sa
from sqlalchemy.orm import Session

from iolab.hosts.models import Agent
from iolab.jobs.models import Job
from iolab.sweeps.models import Sweep


def running_job(db: Session, host_id: int) -> Job | None:
    return db.scalar(sa.select(Job).where(Job.host_id == host_id, Job.state == "running"))


def next_job(db: Session, agent: Agent, *, default_boot_only: bool = False) -> Job | None:
    """The first queued job of the most urgent sweep that this host may work on."""
    if agent.mode != "active":
        return None
    queued = sa.select(Job.id).where(
        Job.host_id == agent.host_id, Job.sweep_id == Sweep.id, Job.state == "queued"
    )
    if default_boot_only:
        queued = queued.where(Job.boot_number.is_(None))
    head = queued.order_by(Job.id).limit(1).lateral()
    heads = sa.select(head.c.id).select_from(Sweep).join(head, sa.true()).where(Sweep.control == "active")
    if agent.reserved_by:
        heads = heads.where(Sweep.author == agent.reserved_by)
    job_id = db.scalar(heads.order_by(Sweep.priority.desc(), Sweep.id).limit(1))
    return db.get(Job, job_id) if job_id else None


def is_cancelled(db: Session, job: Job) -> bool:
    return db.scalar(sa.select(Sweep.control).where(Sweep.id == job.sweep_id)) == "cancelled"


def take_back(db: Session, job: Job) -> None:
    """End a lease without an outcome. The token stays good until the next claim, should one still come."""
    job.state = "cancelled" if is_cancelled(db, job) else "queued"
    job.lease_expires_at = None
    db.flush()
