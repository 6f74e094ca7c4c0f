"""Finds, or makes, the rows that a run's tags stand for: host, target, boot, environment, case, cell."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from operator import attrgetter

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import JSONB, insert
from sqlalchemy.orm import Session

from iolab.db import Json, one_of
from iolab.hosts.models import Boot, Host, KernelConfig, Target
from iolab.runs.models import CaseRow, Cell, EnvironmentRow
from iolab_agent.errors import InputError
from iolab_agent.wire.base import fingerprint
from iolab_agent.wire.case import Case
from iolab_agent.wire.environment import Environment
from iolab_agent.wire.run import Run

Keyed = Target | Boot | KernelConfig | CaseRow | EnvironmentRow | Cell

_case_fields = attrgetter(*(name for name in Case.model_fields if name != "options"))
_environment_fields = attrgetter(
    *(name for name in Environment.model_fields if name not in ("settings", "facts"))
)


def _ensure(db: Session, model: type[Keyed], rows: Mapping[str, Json]) -> dict[str, int]:
    """The id for each key, inserting the rows that are new."""

    def find(keys: Iterable[str]) -> dict[str, int]:
        # Spelled out, since every upload asks five times, and building the query costs more than running it.
        query = f"SELECT key, id FROM {model.__tablename__} WHERE key = ANY(%s)"
        return dict(db.connection().exec_driver_sql(query, (list(keys),)).all())

    ids = find(rows)
    # Sorted, so that two transactions wait for each other's new rows in one order.
    if missing := sorted(rows.keys() - ids.keys()):
        new_rows = [{"key": key, **rows[key]} for key in missing]
        columns = [sa.column(name, model.__table__.c[name].type) for name in new_rows[0]]
        records = (
            sa.func.jsonb_to_recordset(sa.literal(new_rows, JSONB))
            .table_valued(*columns)
            .render_derived(with_types=True)
        )
        db.execute(insert(model).from_select(list(new_rows[0]), sa.select(records)).on_conflict_do_nothing())
        ids |= find(missing)
    return ids


def ensure_hosts(db: Session, names: Iterable[str]) -> dict[str, int]:
    wanted = sorted(set(names))
    query = sa.select(Host.name, Host.id).where(one_of(Host.name, wanted))
    ids = dict(db.execute(query).all())
    if missing := [{"name": name} for name in wanted if name not in ids]:
        db.execute(insert(Host).on_conflict_do_nothing(), missing)
        ids = dict(db.execute(query).all())
    return ids


def settings_key(environment: Environment) -> str:
    return fingerprint([environment.iommu, environment.poll_queues, environment.tool, environment.settings])


def _boot(host_id: int, boot_id: str | None, environment: Environment) -> tuple[str, Json]:
    row = {
        "host_id": host_id,
        "boot_id": boot_id,
        "kernel": environment.kernel,
        "kernel_build": environment.kernel_build,
    }
    stand_in = None if boot_id else [environment.iommu, environment.poll_queues, environment.settings]
    return fingerprint([row, stand_in]), row


def record_boot(
    db: Session,
    host_id: int,
    boot_id: str | None,
    environment: Environment,
    kernel_config: Mapping[str, str] | None,
) -> None:
    """Keep a boot, with its whole `.config` if that is known."""
    key, row = _boot(host_id, boot_id, environment)
    boot = _ensure(db, Boot, {key: row})[key]
    if kernel_config:
        config_key = fingerprint(kernel_config)
        config = _ensure(db, KernelConfig, {config_key: {"options": kernel_config}})[config_key]
        unset = sa.update(Boot).where(Boot.id == boot, Boot.kernel_config_id.is_(None))
        db.execute(unset.values(kernel_config_id=config))


def _fields(run: Run, part: type[Case | Environment]) -> Json:
    return {name: getattr(run, name) for name in part.model_fields}


def _ensure_each(
    db: Session,
    model: type[Keyed],
    runs: Sequence[Run],
    likeness: Sequence[Hashable],
    keyed_row: Callable[[Run], tuple[str, Json]],
) -> list[int]:
    """The id of each run's row. Runs of equal likeness share one, which spares most of the fingerprints."""
    rows = {like: keyed_row(run) for like, run in dict(zip(likeness, runs, strict=True)).items()}
    ids = _ensure(db, model, dict(rows.values()))
    id_of = {like: ids[key] for like, (key, _) in rows.items()}
    return [id_of[like] for like in likeness]


def _target(host_id: int, name: str | None) -> tuple[str, Json]:
    row = {"host_id": host_id, "name": name}
    return fingerprint(row), row


def _environment(run: Run) -> tuple[str, Json]:
    row = _fields(run, Environment)
    return fingerprint(row), row | {"settings_key": settings_key(run)}


def _case(run: Run) -> tuple[str, Json]:
    return run.identity(), _fields(run, Case) | {"numjobs": run.numjobs or 1}


def ensure_cells(db: Session, runs: Sequence[Run], sweep_id: int | None = None) -> list[int]:
    """The id of each run's cell."""
    if any(run.host is None for run in runs):
        raise InputError("A run needs a host.")
    hosts = ensure_hosts(db, (run.host or "" for run in runs))

    def host_id(run: Run) -> int:
        return hosts[run.host or ""]

    like = [(*_environment_fields(run), *run.settings.items(), None, *run.facts.items()) for run in runs]
    environments = _ensure_each(db, EnvironmentRow, runs, like, _environment)
    like = [(run.host, run.boot_id, environment) for run, environment in zip(runs, environments, strict=True)]
    boots = _ensure_each(db, Boot, runs, like, lambda run: _boot(host_id(run), run.boot_id, run))
    like = [(run.host, run.target) for run in runs]
    targets = _ensure_each(db, Target, runs, like, lambda run: _target(host_id(run), run.target))
    cases = _ensure_each(db, CaseRow, runs, [(*_case_fields(run), repr(run.options)) for run in runs], _case)

    parts = {part: fingerprint(part) for part in {(run.direction, run.group) for run in runs}}
    keys, cells = [], {}
    for run, target, boot, environment, case in zip(runs, targets, boots, environments, cases, strict=True):
        keys.append(f"{target}/{boot}/{environment}/{case}/{sweep_id}/{parts[run.direction, run.group]}")
        cells[keys[-1]] = {
            "host_id": host_id(run),
            "target_id": target,
            "boot_id": boot,
            "environment_id": environment,
            "case_id": case,
            "sweep_id": sweep_id,
            "direction": run.direction,
            "group": run.group,
        }
    ids = _ensure(db, Cell, cells)
    return [ids[key] for key in keys]
