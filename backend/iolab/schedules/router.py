from fastapi import APIRouter, status

from iolab.auth.deps import Operator, Viewer
from iolab.http.deps import DbSession
from iolab.schedules import service
from iolab.schedules.schemas import ScheduleCreate, ScheduleOut
from iolab.schemas import RowId

router = APIRouter(prefix="/schedules", tags=["schedules"])


@router.get("")
def list_schedules(db: DbSession, user: Viewer) -> list[ScheduleOut]:
    return [ScheduleOut.model_validate(schedule) for schedule in service.list_schedules(db)]


@router.post("", status_code=status.HTTP_201_CREATED)
def create_schedule(body: ScheduleCreate, db: DbSession, user: Operator) -> ScheduleOut:
    schedule = service.create(db, body, user.name)
    db.commit()
    return ScheduleOut.model_validate(schedule)


@router.delete("/{schedule_id}", status_code=status.HTTP_204_NO_CONTENT)
def delete_schedule(schedule_id: RowId, db: DbSession, user: Operator) -> None:
    service.delete(db, schedule_id)
    db.commit()
