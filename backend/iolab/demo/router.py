from fastapi import APIRouter

from iolab.auth.deps import Operator, Viewer
from iolab.demo import service
from iolab.demo.service import Demo
from iolab.http.deps import DbSession

router = APIRouter(prefix="/demo", tags=["demo"])


@router.get("")
def get_demo(db: DbSession, user: Viewer) -> Demo:
    """What synthetic data is loaded."""
    return service.demo_state(db)


@router.put("")
def load_demo(db: DbSession, user: Operator) -> Demo:
    service.load_demo(db)
    db.commit()
    return service.demo_state(db)


@router.delete("")
def remove_demo(db: DbSession, user: Operator) -> Demo:
    service.remove_demo(db)
    db.commit()
    return service.demo_state(db)
