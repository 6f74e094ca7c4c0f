from typing import Annotated

from fastapi import APIRouter, Query, status

from iolab.auth.deps import Operator, Viewer
from iolab.findings import report, service
from iolab.findings.schemas import CommentCreate, CommentOut, FindingDetail, FindingOut, FindingQuery, Report
from iolab.http.deps import DbSession
from iolab.schemas import RowId
from iolab_agent.wire.base import Name

router = APIRouter(prefix="/findings", tags=["findings"])


@router.get("")
def list_findings(query: Annotated[FindingQuery, Query()], db: DbSession, user: Viewer) -> list[FindingOut]:
    """Up to date with all stored runs. Filters choose among a finding's series, never what is analysed."""
    return service.list_findings(db, query)


@router.get("/{finding_id}")
def get_finding(finding_id: RowId, db: DbSession, user: Viewer, metric: Name | None = None) -> FindingDetail:
    return service.finding_detail(db, finding_id, metric)


@router.post("/{finding_id}/comments", status_code=status.HTTP_201_CREATED)
def comment_on_finding(finding_id: RowId, body: CommentCreate, db: DbSession, user: Operator) -> CommentOut:
    """Add a comment, set the state, or both."""
    comment = service.add_comment(db, finding_id, body, user.name)
    db.commit()
    return CommentOut.model_validate(comment)


@router.post("/{finding_id}/report")
def report_finding(finding_id: RowId, db: DbSession, user: Operator) -> Report:
    """A plain-text report for a kernel mailing list. Freezes the runs behind it, for its permalink."""
    written = report.write_report(db, finding_id, user.name)
    db.commit()
    return written
