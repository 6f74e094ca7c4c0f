from fastapi import APIRouter

from iolab.auth.deps import Viewer
from iolab.hosts import service
from iolab.hosts.schemas import HostOut
from iolab.http.deps import DbSession

router = APIRouter(prefix="/hosts", tags=["hosts"])


@router.get("")
def list_hosts(db: DbSession, user: Viewer) -> list[HostOut]:
    return service.list_hosts(db)
