from collections.abc import Sequence

from sqlalchemy.orm import Session

from iolab.jobs.models import Job
from iolab_agent.wire.run import Run
from iolab_agent.wire.trace import Trace


def store_trace(db: Session, job: Job, runs: Sequence[Run], trace: Trace | None) -> None:
    raise NotImplementedError
