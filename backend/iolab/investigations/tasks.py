import sqlalchemy as sa

from iolab.celery_app import celery_app
from iolab.db import new_session
from iolab.investigations import aftermath, automatic

_TASK_LOCK = 0x696E7665


@celery_app.task(name="iolab.tend_investigations")
def tend_investigations() -> None:
    with new_session() as guard, new_session() as db:
        if guard.scalar(sa.select(sa.func.pg_try_advisory_xact_lock(_TASK_LOCK))):
            aftermath.stop_orphans(db)
            aftermath.request_due_traces(db)
            automatic.start_due(db)
