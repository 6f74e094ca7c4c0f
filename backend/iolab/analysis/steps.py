"""The steps of one metric in one host and target, each with its cause."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from iolab.analysis.candidates import UNKNOWN, Candidate, candidates
from iolab.analysis.cells import Cell, Indices, Series
from iolab.analysis.differences import Difference, changed_settings, precedence
from iolab.analysis.fit import Estimate, fit_steps
from iolab.analysis.levels import as_change
from iolab.analysis.noise import NoiseSource
from iolab.analysis.panel import Panel, State, build_panel
from iolab.analysis.spikes import spikes

Cause = Literal["kernel", "environment", "confounded"]

SMALLEST_CHANGE = 0.025
_Z95 = 1.96


class Side(NamedTuple):
    """What a series measured just before a step, or just after."""

    state: State
    value: float
    boots: int
    runs: int


@dataclass(frozen=True)
class Step:
    series: Series
    metric: str
    log_change: float
    low: float
    high: float
    cause: Cause
    # The settings that caused it, or that changed together with the kernel.
    settings: tuple[Difference, ...]
    only_under: tuple[str, str] | None
    before: Side
    after: Side
    # Steps that were fitted as one share this number.
    position: int
    # The last kernel measured without the change, and the first with it. For a setting they may be one.
    last_release: str
    first_release: str
    # The later kernels on the same line that measured the series.
    later_releases: frozenset[str]
    noise: NoiseSource
    # The series that were measured on both sides, whether they moved or not.
    tested: frozenset[Series]

    @property
    def change(self) -> float:
        return as_change(self.log_change)


def find_steps(cells: Sequence[Cell], metric: str) -> list[Step]:
    """`cells` are those of one host and target."""
    panel = build_panel(cells, metric)
    if panel is None:
        return []
    # No series may lose all its levels.
    doubtful = spikes(panel)
    panel.variance[doubtful & (panel.seen & ~doubtful).any(axis=0)] = np.inf
    explanations = candidates(panel)
    if not explanations:
        return []
    estimates: defaultdict[int, list[Estimate]] = defaultdict(list)
    for estimate in fit_steps(panel, np.array([candidate.rows for candidate in explanations])):
        # A lone series has no others to bear it out, so its whole interval has to clear the bar.
        doubt = _Z95 * estimate.sd / len(panel.series) ** 2
        if abs(as_change(estimate.log_change)) - doubt >= SMALLEST_CHANGE:
            estimates[estimate.candidate].append(estimate)
    reader = _Reader(panel, metric)
    steps = [step for index, found in estimates.items() for step in reader.steps(explanations[index], found)]
    return _without_slivers(steps)


def _without_slivers(steps: list[Step]) -> list[Step]:
    """Where a kernel and a setting both step at one release, only the control boot splits the change
    between them. The smaller share has to stand well clear of that one boot's noise."""
    largest: defaultdict[tuple[Series, str], float] = defaultdict(float)
    for step in steps:
        place = step.series, step.first_release
        largest[place] = max(largest[place], abs(step.change))
    return [
        step
        for step in steps
        if abs(step.change) >= min(largest[step.series, step.first_release], step.high - step.low)
    ]


class _Reading(NamedTuple):
    before: State
    after: State
    cause: Cause
    settings: tuple[Difference, ...]
    last_release: str
    first_release: str
    later_releases: frozenset[str]


class _Reader:
    """Works out what a fitted step means, from the rows that its series has."""

    def __init__(self, panel: Panel, metric: str) -> None:
        self.panel, self.metric, self.seen = panel, metric, panel.seen
        self.rows_of: defaultdict[State, list[int]] = defaultdict(list)
        for row, state in enumerate(panel.states):
            self.rows_of[state].append(row)

    def steps(self, candidate: Candidate, estimates: list[Estimate]) -> list[Step]:
        panel, seen = self.panel, self.seen
        both = seen[candidate.rows].any(axis=0) & seen[~candidate.rows].any(axis=0)
        tested = frozenset(panel.series[index] for index in np.flatnonzero(both))
        readings: dict[bytes, _Reading] = {}
        steps = []
        for position, series, size, sd in estimates:
            pattern = seen[:, series].tobytes()
            if pattern not in readings:
                readings[pattern] = self.read(candidate, np.flatnonzero(seen[:, series]))
            reading = readings[pattern]
            if not candidate.rows[self.rows_of[reading.after][0]]:
                size = -size
            steps.append(
                Step(
                    series=panel.series[series],
                    metric=self.metric,
                    log_change=size,
                    low=as_change(size - _Z95 * sd),
                    high=as_change(size + _Z95 * sd),
                    cause=reading.cause,
                    settings=reading.settings,
                    only_under=candidate.only_under,
                    before=self.side(reading.before, series),
                    after=self.side(reading.after, series),
                    position=position,
                    last_release=reading.last_release,
                    first_release=reading.first_release,
                    later_releases=reading.later_releases,
                    noise=panel.noise.source,
                    tested=tested,
                )
            )
        return steps

    def side(self, state: State, series: int) -> Side:
        panel = self.panel
        rows = [row for row in self.rows_of[state] if self.seen[row, series]]
        boots = panel.boots[rows, series]
        level = panel.level[rows, series] @ boots / boots.sum()
        return Side(state, math.exp(level), int(boots.sum()), int(panel.runs[rows, series].sum()))

    def read(self, candidate: Candidate, rows: Indices) -> _Reading:
        panel = self.panel
        states = list(dict.fromkeys(panel.states[row] for row in rows))
        if candidate.scope is not None and len(set(candidate.rows[rows[candidate.scope[rows]]])) > 1:
            rows = rows[candidate.scope[rows]]
        # The side that the series met first is the old one.
        changed = candidate.rows[rows] != candidate.rows[rows[0]]
        old = list(dict.fromkeys(panel.states[row] for row in rows[~changed]))
        new = list(dict.fromkeys(panel.states[row] for row in rows[changed]))
        first = new[0]
        later = frozenset(s.release for s in states if panel.lineage.descends[first.node, s.node])
        later -= {first.release}

        # One release on both sides is a control: whatever differs there, it is not the kernel's version.
        controls = [(a, b) for a in old for b in new if a.release == b.release and _apart(a, b, candidate)]
        if controls:
            before, after = min(controls, key=lambda pair: len(_apart(pair[0], pair[1], candidate)))
            settings = _apart(before, after, candidate)
            last = [s for s in old if panel.lineage.descends[s.node, first.node]] or [first]
            return _Reading(before, after, "environment", settings, last[-1].release, first.release, later)

        line = panel.lineage.ancestors(first.node)
        previous = max((s.node for s in old if s.node in line), default=None)
        earlier = [s for s in old if s.node == previous] or [s for s in old if s.node <= first.node][-1:]
        pairs = [(a, b) for a in earlier for b in new if b.node == first.node]
        before, after = min(pairs, key=lambda pair: len(changed_settings(pair[0].settings, pair[1].settings)))
        # Where a setting was not observed next to the step, the nearest observation stands in.
        was = _nearest_settings([before, *(s for s in reversed(old) if s.node in line)])
        now = _nearest_settings([after, *(s for s in new if panel.lineage.descends[first.node, s.node])])
        cleared = _controlled(states).difference(candidate.settings)
        if "iommu" in cleared and "iommu" in was and "iommu" in now:
            now["iommu"] = was["iommu"]
        settings = tuple(one for one in changed_settings(was, now) if one.name not in cleared)
        cause: Cause = "confounded" if settings else "kernel"
        return _Reading(before, after, cause, settings, before.release, first.release, later)


def _apart(before: State, after: State, candidate: Candidate) -> tuple[Difference, ...]:
    """How the settings of two states of one release differ."""
    known = changed_settings(before.settings, after.settings)
    return tuple(known) or tuple(
        Difference(name, before.settings.get(name, UNKNOWN), after.settings.get(name, UNKNOWN), True)
        for name in sorted(candidate.settings, key=precedence)
        if before.settings.get(name) != after.settings.get(name)
    )


def _nearest_settings(states: list[State]) -> dict[str, str]:
    return {name: value for state in reversed(states) for name, value in state.settings.items()}


def _controlled(states: list[State]) -> set[str]:
    """Settings that were varied under one kernel, so that the fit could tell their effect from a kernel's."""
    values: defaultdict[tuple[int, str], set[str]] = defaultdict(set)
    for state in states:
        for name, value in state.settings.items():
            values[state.node, name].add(value)
    return {name for (_, name), seen in values.items() if len(seen) > 1}
