"""Compares two selections of runs, and puts the outcome in words."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence

import sqlalchemy as sa
from sqlalchemy.orm import Session

from iolab.analysis.cells import Cell, Series
from iolab.analysis.comparison import Row, Variant, compare, overall
from iolab.analysis.differences import Difference, is_iommu_request, precedence, unknown_settings
from iolab.analysis.intervals import UNMEASURED_RUN_SD
from iolab.compare.schemas import CompareQuery, CompareRow, Comparison, Needs
from iolab.compare.sides import resolve, side_cells
from iolab.db import one_of
from iolab.findings.inputs import (
    SHOWN_DIFFERENCES,
    differences_between,
    directed_metrics,
    load_cells,
    require_metric,
    series_fields,
)
from iolab.findings.phrases import counted, joined
from iolab.findings.schemas import DifferenceOut, MetricOut
from iolab.findings.wording import unknown_caveat
from iolab.hosts.models import Host
from iolab.runs.filters import CellFilter
from iolab_agent.errors import InputError


def compare_runs(db: Session, query: CompareQuery) -> Comparison:
    metric = require_metric(directed_metrics(db), query.metric)
    base, new = resolve(db, query)
    olds, news = side_cells(db, query, base), side_cells(db, query, new)
    # Results are compared within one host and target, so one that has only one side says nothing.
    places = {_place(cell) for cell in olds} & {_place(cell) for cell in news}
    left_out = sorted({_place(cell)[0] for cell in olds + news} - {host for host, _ in places})
    olds, news = ([cell for cell in cells if _place(cell) in places] for cells in (olds, news))
    hosts = sorted({host for host, _ in places})
    cases = sorted({cell.series.case_id for cell in news})
    rows = compare(
        olds,
        news,
        metric.name,
        metric.better,
        threshold=query.threshold,
        across_engines=query.by == "engine",
        history=load_cells(db, CellFilter(host=hosts, case_id=cases), [metric.name]) if hosts else [],
    )
    if not any(row.contrast or row.stopped for row in rows):
        raise InputError(
            f"No case has {metric.label} under both {base} and {new} on one host and target, "
            f"so there is nothing to compare: {_advice(olds + news)}."
        )
    differences = _differences(db, rows, query.by)
    conditions = _conditions(rows)
    return Comparison(
        by=query.by,
        base=base,
        new=new,
        metric=metric,
        threshold=query.threshold,
        synthetic=bool(db.scalar(sa.select(sa.func.bool_or(Host.synthetic)).where(one_of(Host.name, hosts)))),
        verdict=overall(rows),
        summary=_summary(rows, metric, query, base, new),
        caveats=_caveats(rows, differences, query.by, left_out),
        differences=[DifferenceOut.model_validate(one) for one in differences[:SHOWN_DIFFERENCES]],
        more_differences=len(differences[SHOWN_DIFFERENCES:]),
        rows=[_row(row, metric.name, label) for row, label in zip(rows, conditions, strict=True)],
    )


def _advice(cells: Sequence[Cell]) -> str:
    if all(cell.series.case.is_complete() for cell in cells):
        return "run the same cases on both"
    return (
        "results that lack the engine, pattern, block size or depth match only within one import."
        " Withdraw them, then import both sides together, or with --engine, --rw, --block-size and --iodepth"
    )


def _place(cell: Cell) -> tuple[str, str | None]:
    return cell.series.host, cell.series.target


def _differences(db: Session, rows: Sequence[Row], axis: str) -> list[Difference]:
    pairs = {
        (row.base.key, row.new.key): (row.base.witness, row.new.witness)
        for row in rows
        if row.base and row.new
    }
    found: list[Difference] = []
    for old, new in pairs.values():
        before, after = old.environment, new.environment
        name = "kernel" if before.kernel != after.kernel else "kernel_build"
        was, now = getattr(before, name), getattr(after, name)
        if was and now and was != now and axis != name:
            found.append(Difference(name, was, now, bears_on_io=True))
        found += differences_between(db, (before, int(old.boot)), (after, int(new.boot)))
    return sorted(dict.fromkeys(found), key=lambda difference: not difference.bears_on_io)


def _conditions(rows: Sequence[Row]) -> list[str | None]:
    """For each row, the tags that tell it from the other rows of its series."""
    tags = []
    siblings: defaultdict[Series, list[dict[str, str | None]]] = defaultdict(list)
    for row in rows:
        variant = row.new or row.base
        assert variant is not None
        environment = variant.witness.environment
        tags.append(
            {"kernel": environment.kernel, "kernel_build": environment.kernel_build, **variant.settings}
        )
        siblings[row.series].append(tags[-1])
    labels = []
    for row, own in zip(rows, tags, strict=True):
        others = siblings[row.series]
        names = {name for other in others for name in other if other.get(name) != own.get(name)}
        names -= {"kernel_build"} if "kernel" in names else set()
        named = [f"{name}={own.get(name) or 'unknown'}" for name in sorted(names, key=precedence)]
        labels.append(joined(named) or None)
    return labels


def _row(row: Row, metric: str, conditions: str | None) -> CompareRow:
    found = row.contrast
    return CompareRow(
        **series_fields(row.series, metric),
        conditions=conditions,
        base=math.exp(found.base) if found else _median(row.base),
        new=math.exp(found.new) if found else _median(row.new),
        change=math.expm1(found.size) if found else None,
        low=row.low,
        high=row.high,
        verdict=row.verdict,
        lost=row.stopped or row.missing,
        note=_note(row),
        needs=Needs.model_validate(row.needs) if row.needs else None,
        base_boots=len(row.base.boots) if row.base else 0,
        new_boots=len(row.new.boots) if row.new else 0,
        base_runs=row.base.runs if row.base else 0,
        new_runs=row.new.runs if row.new else 0,
    )


def _median(side: Variant | None) -> float | None:
    return side.median if side else None


def _note(row: Row) -> str | None:
    if row.contrast is None:
        sides = (("base", row.base), ("new", row.new))
        return "; ".join(f"{name}: {why}" for name, side in sides if (why := _why_absent(side)))
    if row.needs:
        return (
            f"needs about {counted(row.needs.boots, 'boot')} a side with {row.needs.runs_per_boot} runs each"
        )
    return "too noisy, or too near the threshold, to decide" if row.verdict == "inconclusive" else None


def _why_absent(side: Variant | None) -> str | None:
    if side is None:
        return "not run"
    reason = side.witness.reason
    return f"{side.absence} ({reason})" if side.absence and reason else side.absence


def _summary(rows: Sequence[Row], metric: MetricOut, query: CompareQuery, base: str, new: str) -> str:
    verdicts = Counter(row.verdict for row in rows if row.contrast)
    parts = {
        "regressed": verdicts["regression"],
        "no longer running": sum(row.stopped for row in rows),
        "not measured again": sum(row.missing for row in rows),
        "improved": verdicts["improvement"],
        f"unchanged within {query.threshold * 100:g}%": verdicts["unchanged"],
        "inconclusive": verdicts["inconclusive"],
    }
    counts = joined([f"{count} {words}" for words, count in parts.items() if count], most=len(parts))
    axis = "" if query.by in ("kernel", "engine") else f"{query.by} "
    return f"{metric.label} from {axis}{base} to {new}, of {counted(sum(parts.values()), 'case')}: {counts}."


def _caveats(
    rows: Sequence[Row], differences: Sequence[Difference], axis: str, left_out: list[str]
) -> list[str]:
    notes = []
    bearing = dict.fromkeys(one.name for one in differences if one.bears_on_io and one.name != axis)
    if besides := [name for name in bearing if not (axis == "iommu" and is_iommu_request(name))]:
        notes.append(
            f"The two sides also differ in {joined(besides)}, so a change may not be the {axis}'s doing."
        )
    pairs = [
        (row.base, row.new)
        for row in rows
        if row.base and row.new and row.base.boots.keys() != row.new.boots.keys()
    ]
    if unknown := {name for old, new in pairs for name in unknown_settings(old.settings, new.settings)}:
        notes.append(unknown_caveat(sorted(unknown, key=precedence)))
    if any(row.contrast and not row.contrast.boot_dof for row in rows):
        notes.append(
            "With one boot a side, boot noise is assumed (about 1%), not measured: boot each side again."
        )
    if any(row.contrast and not row.contrast.repeated for row in rows):
        notes.append(f"With one run a side, run noise is assumed to be {UNMEASURED_RUN_SD:.0%}: repeat them.")
    if left_out:
        notes.append(f"Left out for having only one side: {joined(left_out)}.")
    return notes
