"""Stores runs, however many, exactly once each."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from operator import attrgetter
from uuid import UUID, uuid4

from pydantic_core import to_json
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.orm import Session

from iolab.db import driver_cursor
from iolab.runs.models import MetricRow
from iolab.runs.summaries import refresh_cells
from iolab.runs.tags import ensure_cells
from iolab_agent.wire.metrics import FIXED_METRICS, KNOWN_METRICS
from iolab_agent.wire.run import Run

_BATCH = 10_000
PLAIN_FIELDS = ("numjobs", "status", "reason", "invalidated", "started_at", "runtime_s", *FIXED_METRICS)
JSON_FIELDS = ("metrics", "checks", "histogram", "timeline")
_COLUMNS = ("id", "cell_id", "job_id", "import_file_id", "failed_check", *PLAIN_FIELDS, *JSON_FIELDS)
_plain_values, _json_values = attrgetter(*PLAIN_FIELDS), attrgetter(*JSON_FIELDS)


@dataclass(frozen=True)
class Origin:
    job_id: int | None = None
    sweep_id: int | None = None
    import_files: Mapping[UUID, int] = field(default_factory=dict)  # The file of each imported run.


def store_runs(db: Session, runs: Iterable[Run], origin: Origin) -> int:
    """Store the runs whose ids are new, bring their summaries up to date, and say how many those were."""
    touched: set[int] = set()
    stored = 0
    remaining = iter(runs)
    while batch := list(islice(remaining, _BATCH)):
        cells = insert_runs(db, batch, origin)
        touched.update(cells)
        stored += len(cells)
    refresh_cells(db, touched)
    return stored


def cells_of_runs(db: Session, ids: Iterable[UUID]) -> dict[UUID, int]:
    """The cell of each of these runs that is stored."""
    # Spelled out here, because the driver takes ten times as long to do it.
    array = "{" + ",".join(run_id.hex for run_id in ids) + "}"
    query = "SELECT id, cell_id FROM runs WHERE id = ANY(%s::uuid[])"
    return dict(db.connection().exec_driver_sql(query, (array,)).all())


def insert_runs(db: Session, runs: Sequence[Run], origin: Origin) -> list[int]:
    """Store one batch and return each new run's cell, which the caller must refresh before it commits."""
    new = {run.id or uuid4(): run for run in runs}
    for known in cells_of_runs(db, new):
        del new[known]
    if not new:
        return []
    cells = ensure_cells(db, list(new.values()), origin.sweep_id)
    _record_metrics(db, new.values())
    with driver_cursor(db) as cursor, cursor.copy(f"COPY runs ({', '.join(_COLUMNS)}) FROM STDIN") as copy:
        for (run_id, run), cell_id in zip(new.items(), cells, strict=True):
            copy.write_row((run_id, cell_id, origin.job_id, origin.import_files.get(run_id), *_values(run)))
    return cells


def _values(run: Run) -> tuple[object, ...]:
    failed = [check.message for check in run.checks if check.status == "failed"]
    documents = [to_json(document).decode() if document else None for document in _json_values(run)]
    return failed[0] if failed else None, *_plain_values(run), *documents


def _record_metrics(db: Session, runs: Iterable[Run]) -> None:
    custom = {
        name: metric for run in runs for name, metric in run.metrics.items() if name not in KNOWN_METRICS
    }
    if custom:
        rows = [
            {"name": name, "unit": custom[name].unit, "better": custom[name].better}
            for name in sorted(custom)
        ]
        db.execute(insert(MetricRow).on_conflict_do_nothing(), rows)
