import sqlalchemy as sa
from fastapi import APIRouter

from iolab.http.deps import DbSession

router = APIRouter(include_in_schema=False)


@router.get("/healthz")
def check_health(db: DbSession) -> dict[str, str]:
    """200 while PostgreSQL answers. Redis is left out, since browsing works without it."""
    db.execute(sa.select(1))
    return {"status": "ok"}
