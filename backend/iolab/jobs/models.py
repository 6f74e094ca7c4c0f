from datetime import datetime

import sqlalchemy as sa
from sqlalchemy.orm import Mapped, mapped_column

from iolab.db import Base, Id, Json, Zero


class Job(Base):
    """queued -> running -> ok, unsupported or failed; or cancelled. A lost lease makes it queued again."""

    __tablename__ = "jobs"
    __table_args__ = (
        sa.Index(
            "jobs_one_running_a_host", "host_id", unique=True, postgresql_where=sa.text("state = 'running'")
        ),
        sa.Index("jobs_queue", "host_id", "sweep_id", "id", postgresql_where=sa.text("state = 'queued'")),
    )

    id: Mapped[Id]  # Also the order within a sweep.
    sweep_id: Mapped[int] = mapped_column(sa.ForeignKey("sweeps.id"), index=True)
    host_id: Mapped[int] = mapped_column(sa.ForeignKey("hosts.id"))
    target: Mapped[str]
    spec: Mapped[Json]
    state: Mapped[str] = mapped_column(server_default="queued")
    token: Mapped[Zero]
    attempts: Mapped[Zero]  # Claims that were not handed back in good order.
    lease_expires_at: Mapped[datetime | None]
    started_at: Mapped[datetime | None]
    finished_at: Mapped[datetime | None]
    reason: Mapped[str | None]
    log: Mapped[str | None] = mapped_column(deferred=True)
