"""Compare two selections of runs, case by case."""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from iolab.analysis.cells import Cell, Series
from iolab.analysis.differences import Settings, bearing_settings, changed_settings
from iolab.analysis.intervals import Contrast, Effort, Sample, contrasts, sample
from iolab.analysis.levels import as_change
from iolab_agent.wire.metrics import Better

Verdict = Literal["regression", "improvement", "unchanged", "inconclusive"]
# Why a case has no numbers on one side.
Absence = Literal["unsupported", "failed", "not measured"]
# A run in which one of these is zero did no work.
_RATES = ("iops", "bandwidth_bytes_per_s")


@dataclass(eq=False)
class Variant:
    """The runs of one series that may be pooled: one kernel build, one set of settings."""

    # The latest cell, which stands for the environment.
    witness: Cell
    settings: Settings
    boots: defaultdict[int | str, list[float]] = field(default_factory=lambda: defaultdict(list))
    unsupported: int = 0
    failed: int = 0

    @property
    def runs(self) -> int:
        return sum(map(len, self.boots.values()))

    @property
    def median(self) -> float | None:
        return statistics.median(map(statistics.median, self.boots.values())) if self.boots else None

    @property
    def key(self) -> object:
        environment = self.witness.environment
        return environment.kernel, environment.kernel_build, frozenset(self.settings.items())

    @property
    def absence(self) -> Absence | None:
        if self.boots:
            return None
        if not (self.failed or self.unsupported):
            return "not measured"
        return "failed" if self.failed else "unsupported"


@dataclass
class Row:
    series: Series
    base: Variant | None
    new: Variant | None
    verdict: Verdict = "inconclusive"
    contrast: Contrast | None = None
    low: float | None = None
    high: float | None = None
    # The interval rules out a regression as large as the threshold.
    safe: bool = False
    # For an inconclusive row: what would probably decide it.
    needs: Effort | None = None

    @property
    def stopped(self) -> bool:
        """The case used to run, and now is refused or fails."""
        ran = self.base is not None and bool(self.base.boots)
        return ran and self.new is not None and self.new.absence in ("unsupported", "failed")

    @property
    def missing(self) -> bool:
        """The case used to run, and was not measured again."""
        return self.base is not None and bool(self.base.boots) and not (self.contrast or self.stopped)


def compare(
    base: Sequence[Cell],
    new: Sequence[Cell],
    metric: str,
    better: Better,
    *,
    threshold: float,
    across_engines: bool = False,
    history: Sequence[Cell] = (),
) -> list[Row]:
    """A row for each case and each pair of like settings. `history` only helps to measure boot noise."""
    settings: dict[int, Settings] = {}
    olds, news, past = (_variants(cells, metric, settings) for cells in (base, new, history))
    cases: defaultdict[object, tuple[list[Variant], list[Variant]]] = defaultdict(lambda: ([], []))
    for side, variants in enumerate((olds, news)):
        for series, found in variants.items():
            cases[_without_engine(series) if across_engines else series][side].extend(found)
    rows = [row for pair in cases.values() for row in _pair(*pair)]
    samples: defaultdict[str, list[tuple[Row, Sample]]] = defaultdict(list)
    for row in rows:
        if row.base and row.new and row.base.boots and row.new.boots:
            others = [one for one in past.get(row.series, []) if one.key not in (row.base.key, row.new.key)]
            repeated = [one.boots for one in others if one.runs > 1]
            samples[row.series.host].append((row, sample(row.base.boots, row.new.boots, repeated)))
    for pairs in samples.values():
        for (row, _), contrast in zip(pairs, contrasts([one for _, one in pairs]), strict=True):
            row.contrast = contrast
    count = sum(row.contrast is not None for row in rows)
    for row in rows:
        if row.contrast:
            _judge(row, row.contrast, better, threshold, count)
        elif row.stopped:
            row.verdict = "regression"
    return sorted(rows, key=lambda row: row.series.sort_key())


def overall(rows: Iterable[Row]) -> Verdict:
    """Safe only if every case that ran on the base side is."""
    counted = [row for row in rows if row.contrast or row.stopped or row.missing]
    verdicts = {row.verdict for row in counted}
    if "regression" in verdicts:
        return "regression"
    if "improvement" in verdicts and all(row.safe for row in counted):
        return "improvement"
    return "unchanged" if verdicts == {"unchanged"} else "inconclusive"


def _judge(row: Row, found: Contrast, better: Better, threshold: float, cases: int) -> None:
    margin = found.margin(cases)
    change = as_change(found.size)
    row.low, row.high = as_change(found.size - margin), as_change(found.size + margin)
    row.safe = row.low >= -threshold if better == "higher" else row.high <= threshold
    if abs(found.size) > margin and abs(change) >= threshold:
        row.verdict = "improvement" if (change > 0) == (better == "higher") else "regression"
    elif -threshold <= row.low and row.high <= threshold:
        row.verdict = "unchanged"
    else:
        inside = min(math.log1p(threshold) - found.size, found.size - math.log1p(-threshold))
        row.needs = found.effort_for(inside if abs(change) < threshold else abs(found.size), cases)


def _variants(
    cells: Sequence[Cell], metric: str, settings: dict[int, Settings]
) -> dict[Series, list[Variant]]:
    found: defaultdict[Series, dict[object, Variant]] = defaultdict(dict)
    for cell in sorted(cells, key=lambda cell: cell.order):
        if id(cell.environment) not in settings:
            settings[id(cell.environment)] = bearing_settings(cell.environment)
        fresh = Variant(cell, settings[id(cell.environment)])
        variant = found[cell.series].setdefault(fresh.key, fresh)
        variant.witness = cell
        variant.unsupported += cell.unsupported
        variant.failed += cell.failed
        if values := cell.positive(metric):
            variant.boots[cell.boot] += values
        elif cell.values.get(metric) and metric in _RATES:
            variant.failed += len(cell.values[metric])
    return {series: list(variants.values()) for series, variants in found.items()}


def _without_engine(series: Series) -> Series:
    return replace(series, case_id=series.case.model_copy(update={"engine": None}).identity())


def _pair(olds: list[Variant], news: list[Variant]) -> list[Row]:
    """Each new variant against the old one most like it. Unlike pairs count only if there are no others."""
    # A job that fails early observes little, and is not another setting if its like ran well.
    news = [
        new for new in news if new.boots or not any(one.boots and not _distance(one, new)[0] for one in news)
    ]
    if not olds or not news:
        return [Row(one.witness.series, one if olds else None, one if news else None) for one in olds + news]
    nearest = [min(reversed(olds), key=lambda old: (_distance(old, new), not old.boots)) for new in news]
    least = min(_distance(old, new)[0] for old, new in zip(nearest, news, strict=True))
    rows = [
        Row(new.witness.series, old, new)
        for old, new in zip(nearest, news, strict=True)
        if _distance(old, new)[0] == least
    ]
    # What is left over is shown, so that nothing seems to have passed that was never compared.
    paired = {row.new for row in rows}
    return rows + [Row(new.witness.series, None, new) for new in news if new not in paired]


def _distance(old: Variant, new: Variant) -> tuple[int, int]:
    kernels = old.witness.environment.kernel != new.witness.environment.kernel
    known = len(changed_settings(old.settings, new.settings))
    return known + 100 * kernels, len(old.settings.keys() ^ new.settings.keys())
