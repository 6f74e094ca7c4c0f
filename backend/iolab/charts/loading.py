"""Reads the summaries of a selection into samples."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import sqlalchemy as sa
from sqlalchemy.orm import Session

from iolab.analysis.differences import bearing_settings
from iolab.charts.contenders import CellsByTags, Contest, contenders
from iolab.charts.dimensions import OPTION, SETTING, Coordinates, Value, key_of, varying
from iolab.charts.samples import Sample, Selection
from iolab.db import driver_cursor, id_array, one_of
from iolab.errors import TooLargeError
from iolab.hosts.models import Host, Target
from iolab.runs.filters import CellFilter
from iolab.runs.models import CaseRow, Cell, EnvironmentRow
from iolab.runs.queries import select_cells
from iolab_agent.wire.environment import Environment
from iolab_agent.wire.workloads import GROUP_FIELDS, OPTIONS

MOST_CELLS = 30_000

_ByCell = Mapping[int, Sequence[Any]]

_CASE_FIELDS = ("workload", "engine", "rw", "block_size", "iodepth", "numjobs")
_TAGS = (Cell.target_id, Cell.environment_id, Cell.case_id, Cell.direction, Cell.group)
# The LIMIT keeps this a look-up for each cell: left to itself, the planner reads the whole table.
_SUMMARIES = """
    FROM unnest(%s::bigint[]) AS cell,
         LATERAL (SELECT * FROM summaries WHERE cell_id = cell AND metric = %s LIMIT 1) AS summary
"""
_MEDIANS, _VALUES = "median", "sound_values, suspect_values, median"
_COUNTS = (Cell.sound + Cell.suspect, Cell.unsupported, Cell.failed, Cell.reason)


def case_coordinates(case: CaseRow) -> dict[str, Value]:
    fields = OPTIONS[case.workload].model_fields if case.workload in OPTIONS else {}
    options = {name: field.default for name, field in fields.items()}
    for group in (name.removesuffix(".rw") for name in case.options if name.endswith(".rw")):
        options |= {f"{group}.{name}": field.default for name, field in GROUP_FIELDS.items()}
    options |= case.options
    return {name: getattr(case, name) for name in _CASE_FIELDS} | {
        OPTION + name: value for name, value in options.items()
    }


def matches(place: Coordinates, where: Mapping[str, list[str]]) -> bool:
    return all(key_of(place.get(name)) in keys for name, keys in where.items())


def _cells(db: Session, filters: CellFilter) -> CellsByTags:
    query = select_cells(db, filters, *_TAGS, Cell.id, Cell.boot_id, *_COUNTS).limit(MOST_CELLS + 1)
    rows = db.connection().execute(query).all()
    if len(rows) > MOST_CELLS:
        raise TooLargeError("That is too much for one chart: choose a host, an engine or a case.")
    by_tags: CellsByTags = defaultdict(list)
    for row in map(tuple, rows):
        by_tags[row[:5]].append(row[5:])
    return by_tags


def load_selection(
    db: Session,
    filters: CellFilter,
    metrics: Sequence[str],
    where: Mapping[str, list[str]],
    contest: Contest | None = None,
) -> Selection:
    """With a `contest`, which takes one metric, samples that would lose it may be left out."""
    by_tags = _cells(db, filters)
    hosts = sa.select(Target.id, Target.name, Host.name, Host.synthetic).join(Host)
    targets = {row[0]: row[1:] for row in db.execute(hosts.where(one_of(Target.id, {t[0] for t in by_tags})))}
    cases = {
        c.id: c for c in db.scalars(sa.select(CaseRow).where(one_of(CaseRow.id, {t[2] for t in by_tags})))
    }
    environments = _environments(db, {tags[1] for tags in by_tags})
    sites = _sites({tags[:2] for tags in by_tags}, targets, environments)
    case_places = {case_id: case_coordinates(case) for case_id, case in cases.items()}
    if where:
        by_tags = {
            tags: cells
            for tags, cells in by_tags.items()
            if matches(sites[tags[:2]] | case_places[tags[2]] | _stream(tags[3:]), where)
        }
    if not by_tags:
        return Selection([], {}, {}, synthetic=False)

    # Each part is cut down to the dimensions that vary once, not once a cell.
    with _reading(db, _MEDIANS, by_tags, metrics if contest else ()) as read_medians:
        parts: list[dict[Any, dict[str, Value]]] = [
            {pair: sites[pair] for pair in dict.fromkeys(tags[:2] for tags in by_tags)},
            {case: case_places[case] for case in dict.fromkeys(tags[2] for tags in by_tags)},
            {stream: _stream(stream) for stream in dict.fromkeys(tags[3:] for tags in by_tags)},
            {metric: {"metric": metric} for metric in metrics},
        ]
        differing = [varying(part.values()) for part in parts]
        site_of, case_of, stream_of, metric_of = (
            {key: {name: place.get(name) for name in kept} for key, place in part.items()}
            for part, kept in zip(parts, differing, strict=True)
        )
        if contest:
            [medians] = read_medians().values()
            by_tags = contenders(by_tags, medians, site_of, case_of, contest)

    with _reading(db, _VALUES, by_tags, metrics) as read_values:
        case_keys = {case_id: case.key for case_id, case in cases.items()}
        samples: dict[tuple[Value, ...], Sample] = {}
        members = []
        for (target, environment, case, direction, group), cells in by_tags.items():
            common = {**site_of[target, environment], **case_of[case], **stream_of[direction, group]}
            for metric, own in metric_of.items():
                place = common | own
                new = Sample(place, metric, targets[target][1], case_keys[case], environments[environment])
                members.append((samples.setdefault(tuple(place.values()), new), cells))
        values = read_values()
    for sample, cells in members:
        _add_cells(sample, cells, values[sample.metric])

    names = [name for part in differing for name in part]
    shared = {n: v for part in parts for n, v in next(iter(part.values())).items() if n not in names}
    synthetic = any(targets[target][2] for target, _ in site_of)
    taken = {
        name: {place.get(name) for place in part.values()}
        for part, kept in zip(parts, differing, strict=True)
        for name in kept
    }
    return Selection(list(samples.values()), shared, taken, synthetic)


def _stream(stream: tuple[Any, ...]) -> dict[str, Value]:
    return {"direction": stream[0], "group": stream[1]}


def _environments(db: Session, ids: Iterable[int]) -> dict[int, Environment]:
    names = list(Environment.model_fields)
    query = sa.select(EnvironmentRow.id, *(getattr(EnvironmentRow, name) for name in names))
    rows = db.execute(query.where(one_of(EnvironmentRow.id, ids)))
    return {row[0]: Environment.model_construct(**dict(zip(names, row[1:], strict=True))) for row in rows}


def _sites(
    pairs: set[tuple[int, ...]], targets: Mapping[int, Sequence[Any]], environments: Mapping[int, Environment]
) -> dict[tuple[int, ...], dict[str, Value]]:
    """The coordinates of each target under each environment.

    Builds, and facts that bear on I/O, count only where they differ under one release on one target:
    between releases they always differ, and would leave no line longer than a point.
    """
    releases: defaultdict[object, list[tuple[int, ...]]] = defaultdict(list)
    for pair in pairs:
        releases[pair[0], environments[pair[1]].kernel].append(pair)
    sites = {}
    for siblings in releases.values():
        seen = [environments[environment] for _, environment in siblings]
        rebuilt = len({one.kernel_build for one in seen}) > 1
        for pair, one in zip(siblings, seen, strict=True):
            build = f"{one.kernel or 'unknown'} ({one.kernel_build or 'unknown build'})"
            sites[pair] = {
                "host": targets[pair[0]][1],
                "target": targets[pair[0]][0],
                "kernel": build if rebuilt else one.kernel,
                "iommu": one.iommu,
                "poll_queues": one.poll_queues,
                "tool": one.tool,
                **{SETTING + name: value for name, value in (one.settings | _own_facts(one, seen)).items()},
            }
    return sites


def _own_facts(environment: Environment, siblings: Sequence[Environment]) -> dict[str, str]:
    """The facts that bear on I/O and alone tell this environment from another of its release."""
    fields = [name for name in Environment.model_fields if name != "facts"]
    twins = [one for one in siblings if all(getattr(one, f) == getattr(environment, f) for f in fields)]
    if len(twins) == 1:
        return {}
    own = bearing_settings(environment)
    return {name: own[name] for name in varying(map(bearing_settings, twins)) if name in own}


@contextmanager
def _reading(
    db: Session, columns: str, by_tags: CellsByTags, metrics: Sequence[str]
) -> Iterator[Callable[[], dict[str, _ByCell]]]:
    """Gives a function that reads summaries. Until it is called, PostgreSQL works while the caller does."""
    with ExitStack() as stack:
        # Sent as binary, which SQLAlchemy cannot ask for: as text, these numbers are slow to read.
        cursors = {metric: stack.enter_context(driver_cursor(db, binary=True)) for metric in metrics}
        if cursors:
            stack.enter_context(cursors[metrics[0]].connection.pipeline())
            ids = id_array(cell[0] for cells in by_tags.values() for cell in cells)
            for metric, cursor in cursors.items():
                cursor.execute(f"SELECT cell, {columns} {_SUMMARIES}", (ids, metric))
        yield lambda: {
            metric: {row[0]: row for row in cursor.fetchall()} for metric, cursor in cursors.items()
        }


def _add_cells(sample: Sample, cells: Iterable[Sequence[Any]], values: _ByCell) -> None:
    for cell, boot, measured, unsupported, failed, reason in cells:
        sample.cells.append(cell)
        sample.measured += measured
        sample.unsupported += unsupported
        sample.failed += failed
        sample.reason = reason or sample.reason
        _, sound, suspect, median = values.get(cell, (cell, (), (), 0.0))
        if sound:
            sample.add_sound(boot, sound, median)
        if suspect:
            sample.suspect.setdefault(boot, []).extend(suspect)
