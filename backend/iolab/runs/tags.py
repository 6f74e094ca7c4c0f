"""Finds, or makes, the rows that a run's tags stand for: host, target, boot, environment, case, cell."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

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


def _ensure(db: Session, model: type[Keyed], rows: Mapping[str, Json]) -> dict[str, int]:
    """The id for each key, inserting the rows that are new."""

    def find(keys: Iterable[str]) -> dict[str, int]:
        return dict(db.execute(sa.select(model.key, model.id).where(one_of(model.key, keys))).all())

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


def _tag_tuple(run: Run) -> tuple[Any, ...]:
    """Equal for runs of one cell, and far cheaper than the fingerprints."""
    return (
        *(run.host, run.target, run.boot_id, run.direction, run.group),
        *(run.workload, run.engine, run.rw, run.block_size, run.iodepth, run.numjobs, repr(run.options)),
        *(run.kernel, run.kernel_build, run.iommu, run.poll_queues, run.tool),
        *(tuple(run.settings.items()), tuple(run.facts.items())),
    )


def ensure_cells(db: Session, runs: Sequence[Run], sweep_id: int | None = None) -> list[int]:
    """The id of each run's cell."""
    tuples = [_tag_tuple(run) for run in runs]
    distinct = dict(zip(tuples, runs, strict=True))
    if any(run.host is None for run in distinct.values()):
        raise InputError("A run needs a host.")
    hosts = ensure_hosts(db, (run.host or "" for run in distinct.values()))

    rows: dict[type[Keyed], dict[str, Json]] = {Target: {}, Boot: {}, EnvironmentRow: {}, CaseRow: {}}
    keys: list[dict[type[Keyed], str]] = []
    for run in distinct.values():
        host_id = hosts[run.host or ""]
        target = {"host_id": host_id, "name": run.target}
        environment = _fields(run, Environment)
        parts: dict[type[Keyed], tuple[str, Json]] = {
            Target: (fingerprint(target), target),
            Boot: _boot(host_id, run.boot_id, run),
            EnvironmentRow: (fingerprint(environment), environment | {"settings_key": settings_key(run)}),
            CaseRow: (run.identity(), _fields(run, Case) | {"numjobs": run.numjobs or 1}),
        }
        for model, (key, row) in parts.items():
            rows[model][key] = row
        keys.append({model: key for model, (key, _) in parts.items()})
    ids = {model: _ensure(db, model, model_rows) for model, model_rows in rows.items()}

    cells = [
        {
            "host_id": hosts[run.host or ""],
            "target_id": ids[Target][key_of[Target]],
            "boot_id": ids[Boot][key_of[Boot]],
            "environment_id": ids[EnvironmentRow][key_of[EnvironmentRow]],
            "case_id": ids[CaseRow][key_of[CaseRow]],
            "sweep_id": sweep_id,
            "direction": run.direction,
            "group": run.group,
        }
        for run, key_of in zip(distinct.values(), keys, strict=True)
    ]
    cell_keys = [fingerprint(cell) for cell in cells]
    cell_ids = _ensure(db, Cell, dict(zip(cell_keys, cells, strict=True)))
    cell_of = {tags: cell_ids[key] for tags, key in zip(distinct, cell_keys, strict=True)}
    return [cell_of[tags] for tags in tuples]
