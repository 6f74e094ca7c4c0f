"""Choose the steps that explain a panel, by generalised least squares over all its series at once.

A level is the series' own mean, slow trend and steps, plus an effect of the boot that all series share,
plus noise. Scores and costs are in units of chi-square.
"""

from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from iolab.analysis.cells import Flags, Floats, Indices, Series
from iolab.analysis.panel import Panel

# What a series pays to join a step; less if its neighbours moved the same way, more if they did not.
_JOIN_COST = 5.0
_NEIGHBOUR_PULL = 4.0
# The drift, for each kernel, that is put down to ageing rather than to steps.
_SHARED_DRIFT_SD = 0.004
_OWN_DRIFT_SD = 0.002
# A shift of all series alike rests on the tail of the boot noise alone, so it has to be five deviations.
_COMMON_SHIFT_COST = 25.0
_ROUNDS = 5
_RIVALS = 9


class Estimate(NamedTuple):
    candidate: int
    series: int
    log_change: float
    sd: float


class _Scan(NamedTuple):
    """What each of some candidates would gain if it were added: in all, and for each series."""

    candidates: Indices
    gain: Floats
    series_gain: Floats


class _Model:
    """The weighted fit of a set of steps, given as candidates by series."""

    def __init__(self, panel: Panel, columns: Floats, members: Flags) -> None:
        self.weight, level = 1 / panel.variance.T, panel.level.T
        age = _age(panel)
        # Each series' own steps, padded to one length with columns of zeros.
        self.steps = np.argsort(~members.T, axis=1, kind="stable")[:, : members.sum(axis=0).max()]
        self.used = np.take_along_axis(members.T, self.steps, axis=1)
        common = np.broadcast_to([np.ones_like(age), age], (len(level), 2, len(age)))
        design = np.concatenate([common, columns[self.steps] * self.used[:, :, None]], axis=1)
        prior = np.column_stack([np.tile([0, _OWN_DRIFT_SD**-2], (len(level), 1)), ~self.used]) + 1e-6
        weighted = design * self.weight[:, None, :]
        gram = weighted @ design.transpose(0, 2, 1) + prior[:, :, None] * np.eye(design.shape[1])
        self.root = np.linalg.inv(np.linalg.cholesky(gram))
        # The precision of a series' residuals is diag(weight) - basis' basis.
        self.basis = self.root @ weighted
        flat = self.basis.reshape(-1, len(age))
        shared = np.diag(panel.shared_variance) + _SHARED_DRIFT_SD**2 * np.outer(age, age)
        self.boot_precision = np.diag(self.weight.sum(axis=0)) - flat.T @ flat + np.linalg.inv(shared)
        self.level = level - (np.sum(level * self.weight, axis=1) / self.weight.sum(axis=1))[:, None]
        self.boot_effect = np.linalg.solve(self.boot_precision, self.project(self.level).sum(axis=0))

    def project(self, values: Floats) -> Floats:
        """Each series' values, times the precision of its residuals."""
        fitted = (self.basis @ values[:, :, None]).transpose(0, 2, 1) @ self.basis
        return np.asarray(self.weight * values - fitted[:, 0])

    def sizes(self, columns: Floats) -> tuple[Floats, Floats, Floats]:
        """For each candidate, were all series to step there: the sizes, their precision, and the
        standard deviation of the error that boot effects add to all of them alike."""
        through = (self.basis @ columns.T).transpose(0, 2, 1) @ self.basis
        projected = (self.weight[:, None, :] * columns - through).transpose(1, 0, 2)
        precision = np.einsum("jsr,jr->js", projected, columns)
        # Next to nothing is left where the series cannot tell the candidate from its present steps.
        precision = np.where(precision > 1e-4 * self.weight.max(axis=1), precision, 0)
        spread = np.divide(1, precision, out=np.zeros_like(precision), where=precision > 0)
        contrast = projected * spread[:, :, None]
        size = np.einsum("jsr,sr->js", contrast, self.level - self.boot_effect)
        remaining = self.boot_precision - projected.transpose(0, 2, 1) @ contrast
        mean_contrast = np.einsum("jsr,js->jr", contrast, precision)
        mean_contrast /= np.maximum(precision.sum(axis=1), 1e-9)[:, None]
        pull = np.einsum("jsr,js->jr", projected, size)
        solved = np.linalg.solve(remaining, np.stack([pull, mean_contrast], axis=2))
        size += np.einsum("jsr,jr->js", contrast, solved[:, :, 0])
        shared_sd = np.sqrt(np.maximum(np.einsum("jr,jr->j", mean_contrast, solved[:, :, 1]), 1e-12))
        return size, precision, shared_sd


class _Search:
    def __init__(self, panel: Panel, columns: Flags) -> None:
        self.panel, self.columns = panel, columns.astype(float)
        # For each candidate, itself and those that it is most easily mistaken for.
        apart = self.columns @ (1 - self.columns.T)
        self.rivals = np.argsort(apart + apart.T, axis=1, kind="stable")[:, :_RIVALS]
        count = len(panel.series)
        self.members: Flags = np.zeros((len(columns), count), dtype=bool)
        self.neighbours = _neighbours(panel.series)
        # A new position pays for the search over positions, and over the sets of series that could move.
        self.search_cost = 2 + 2 * np.log(len(columns))
        self.position_cost = self.search_cost + (2 * np.log(count) + 0.1 * count) * panel.noise.clustering
        # Noise that was only assumed gives less right to explain a shift of every series by the boot.
        reach = 4 if panel.noise.source == "measured" else 2
        self.shifts = np.linspace(-reach, reach, 12 * reach + 1)

    def scan(self, candidates: Indices) -> _Scan:
        model = _Model(self.panel, self.columns, self.members)
        size, precision, shared_sd = model.sizes(self.columns[candidates])
        shifted = size[:, None, :] - (shared_sd[:, None] * self.shifts)[:, :, None]
        cost = self.shifts**2 + np.minimum(precision[:, None, :] * shifted**2, _JOIN_COST).sum(axis=2)
        moved = shifted[np.arange(len(size)), cost.argmin(axis=1)]
        pull = np.sum(precision * size, axis=1)
        without = np.sum(precision * size**2, axis=1) - pull**2 / (precision.sum(axis=1) + shared_sd**-2)

        evidence = precision * moved**2 - _JOIN_COST
        gain = evidence
        if self.neighbours.any():
            known = (precision > 0) @ self.neighbours
            for _ in range(2):
                up, down = (((gain > 0) & side) @ self.neighbours for side in (moved > 0, moved < 0))
                agree = np.divide(
                    np.where(moved > 0, up, down), known, out=np.full_like(up, 0.5), where=known > 0
                )
                gain = np.where(precision > 0, evidence + _NEIGHBOUR_PULL * (2 * agree - 1), -_JOIN_COST)
        total = without - cost.min(axis=1) - self.position_cost
        # Were each series to pay for a shift that all share, the more series, the less would be found.
        weight = np.maximum(precision.sum(axis=1), 1e-9)
        common = (pull / weight) ** 2 / (1 / weight + shared_sd**2)
        total = np.maximum(total, common - _COMMON_SHIFT_COST - self.search_cost)
        total[self.members[candidates].any(axis=1) | ~(gain > 0).any(axis=1)] = -np.inf
        return _Scan(candidates, total, gain)

    def add_best(self, scan: _Scan) -> bool:
        best = scan.gain.argmax()
        if scan.gain[best] <= 0:
            return False
        self.members[scan.candidates[best]] = scan.series_gain[best] > 0
        return True

    def add_all(self) -> None:
        """Add steps, the best first, until none pays. Only the leaders of a full scan are scanned again."""
        while self.add_best(scan := self.scan(np.arange(len(self.columns)))):
            leaders = np.argsort(-scan.gain)[1:_RIVALS]
            if len(leaders := leaders[scan.gain[leaders] > 0]):
                others = scan.gain[leaders].min()
                while (again := self.scan(leaders)).gain.max() >= others and self.add_best(again):
                    pass

    def revisit(self, candidate: int) -> None:
        """Take a step out, let its series join one that suits them better, and put back what fits best."""
        series = np.flatnonzero(self.members[candidate])
        self.members[candidate] = False
        rivals = self.rivals[candidate]
        scan = self.scan(rivals)
        if (taken := self.members[rivals].any(axis=1)).any():
            gains = scan.series_gain[taken][:, series]
            leaving = gains.max(axis=0) > np.maximum(scan.series_gain[0, series], 0)
            if leaving.any():
                self.members[rivals[taken][gains.argmax(axis=0)][leaving], series[leaving]] = True
                scan = self.scan(rivals)
        self.add_best(scan)

    def run(self) -> Flags:
        settled = self.members.copy()
        for _ in range(_ROUNDS):
            self.add_all()
            changed = (self.members != settled).any(axis=1)
            if not changed.any():
                break
            settled = self.members.copy()
            for candidate in np.flatnonzero(self.members.any(axis=1) & changed[self.rivals].any(axis=1)):
                self.revisit(int(candidate))
        return self.members


def _neighbours(series: list[Series]) -> Floats:
    """How alike two series are: the next depth of one engine most, another engine at that depth less."""
    weights = np.zeros((len(series), len(series)))
    ladders: defaultdict[object, list[int]] = defaultdict(list)
    rungs: defaultdict[object, list[int]] = defaultdict(list)
    for index, one in enumerate(series):
        case = one.case
        load = case.workload, case.rw, case.block_size, case.numjobs, one.direction, one.group
        ladders[load, case.engine].append(index)
        rungs[load, case.iodepth].append(index)
    for rung in rungs.values():
        weights[np.ix_(rung, rung)] = 0.5 / max(len(rung) - 1, 1)
    for ladder in ladders.values():
        weights[ladder[1:], ladder[:-1]] = weights[ladder[:-1], ladder[1:]] = 1
    np.fill_diagonal(weights, 0)
    return weights


def fit_steps(panel: Panel, columns: Flags) -> list[Estimate]:
    """The steps that the panel bears out. `columns` are candidates by rows."""
    members = _Search(panel, columns).run()
    # A step's size is what the chart shows, so boot effects widen its interval and do not move it.
    alone = replace(panel, variance=panel.variance + panel.shared_variance[:, None])
    model = _Model(alone, columns.astype(float), members)
    age = _age(panel)
    drift, drift_variance = _shared_drift(panel, _Model(panel, columns.astype(float), members))
    solver = model.root.transpose(0, 2, 1) @ model.basis
    sizes = np.einsum("spr,sr->sp", solver, model.level - drift * age)[:, 2:]
    sds = np.sqrt(np.sum(model.root**2, axis=1) + drift_variance * (solver @ age) ** 2)[:, 2:]
    return [
        Estimate(
            int(model.steps[series, place]),
            int(series),
            float(sizes[series, place]),
            float(sds[series, place]),
        )
        for series, place in np.argwhere(model.used)
    ]


def _shared_drift(panel: Panel, model: _Model) -> tuple[float, float]:
    """The trend of the boot effects, for each kernel, and its variance."""
    age = _age(panel)
    weighted = age / panel.shared_variance
    precision = weighted @ age + _SHARED_DRIFT_SD**-2
    slope = weighted / precision
    variance = 1 / precision + slope @ np.linalg.solve(model.boot_precision, slope)
    return float(slope @ model.boot_effect), float(variance)


def _age(panel: Panel) -> Floats:
    """How many kernels come before each row on its line, centred."""
    depth = panel.lineage.descends.sum(axis=0)[panel.nodes]
    return np.asarray(depth - depth.mean())
