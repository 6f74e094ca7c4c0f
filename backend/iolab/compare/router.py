from typing import Annotated

from fastapi import APIRouter, Query

from iolab.auth.deps import Viewer
from iolab.compare import service, sides
from iolab.compare.schemas import Choice, CompareQuery, Comparison
from iolab.http.deps import DbSession
from iolab.runs.filters import CellFilter

router = APIRouter(prefix="/compare", tags=["compare"])


@router.get("")
def compare(query: Annotated[CompareQuery, Query()], db: DbSession, user: Viewer) -> Comparison:
    """Two kernels, builds, engines, sweeps or values of a setting, case by case within each host."""
    return service.compare_runs(db, query)


@router.get("/choices")
def compare_choices(filters: Annotated[CellFilter, Query()], db: DbSession, user: Viewer) -> list[Choice]:
    """What the matching runs can be compared by."""
    return sides.choices(db, filters)
