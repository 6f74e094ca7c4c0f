"""The change between two sets of boots, with an interval that treats the boot as the unit of evidence."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from iolab.analysis.levels import cell_levels
from iolab.analysis.noise import ASSUMED_BOOT_SD

# The values of one series' runs, by boot.
Boots = Mapping[int | str, Sequence[float]]

_ALPHA = 0.05
# What is assumed of boot noise weighs as much as this many boots, unless the boots contradict it.
_PRIOR_DOF = 6
_MOST_BOOTS = 100
_MOST_RUNS = 100


class Effort(NamedTuple):
    """For each side."""

    boots: int
    runs_per_boot: int


@dataclass(frozen=True)
class Contrast:
    """Sizes are on the log scale."""

    base: float
    new: float
    # Of one boot's level, and of one run about its boot.
    boot_variance: float
    run_variance: float
    variance: float
    dof: float
    # The repeated boots that `boot_variance` rests on; with none, it is assumed.
    boot_dof: int
    effort: Effort

    @property
    def size(self) -> float:
        return self.new - self.base

    def margin(self, cases: int) -> float:
        """Half the width of an interval; all of `cases` such intervals hold together 95 times in 100."""
        return _quantile(self.dof, cases) * math.sqrt(self.variance)

    def effort_for(self, margin: float, cases: int) -> Effort | None:
        """The least that would bring the margin down to `margin`; None if no sensible amount would."""
        now = self.effort
        more_runs = [Effort(now.boots, runs) for runs in range(now.runs_per_boot + 1, _MOST_RUNS + 1)]
        more_boots = [Effort(boots, max(now.runs_per_boot, 3)) for boots in range(now.boots + 1, _MOST_BOOTS)]
        # Runs are cheaper than boots, up to a point.
        plans = [
            plan for plan in more_runs if plan.runs_per_boot <= max(10, 2 * now.runs_per_boot)
        ] + more_boots
        boots, runs = np.array(plans).T
        dof = np.where(boots > now.boots, self.boot_dof + _PRIOR_DOF + 2 * (boots - now.boots), self.dof)
        variance = 2 * (self.boot_variance + self.run_variance / runs) / boots
        enough = stdtrit(dof, 1 - _ALPHA / (2 * cases)) * np.sqrt(variance) <= margin
        return plans[int(enough.argmax())] if enough.any() else None


def contrast(base: Boots, new: Boots, others: Sequence[Boots] = ()) -> Contrast:
    """`others` are the same series under other kernels or settings: they only help to measure noise."""
    groups = [base, new, *others]
    cells = [values for group in groups for values in group.values()]
    levels = cell_levels(cells, np.zeros(len(cells), dtype=np.intp))
    cuts = np.cumsum([len(group) for group in groups])[:-1]
    level, from_runs = np.split(levels.level, cuts), np.split(levels.variance, cuts)
    per_boot = 1 / len(base) + 1 / len(new)
    run_part = float(from_runs[0].mean() / len(base) + from_runs[1].mean() / len(new))

    if len(base) > 1 and base.keys() == new.keys():
        # Both sides ran in the same boots, so what a boot does to both cancels.
        paired = dict(zip(new, level[1], strict=True))
        level_gaps = np.array([paired[boot] for boot in base]) - level[0]
        dof = len(base) - 1
        scatter = float(level_gaps.var(ddof=1) / 2)
        explained = run_part / per_boot
    else:
        dof = len(cells) - len(groups)
        scatter = sum(float(one.var()) * len(one) for one in level) / max(dof, 1)
        explained = sum(float(one.mean()) * (len(one) - 1) for one in from_runs) / max(dof, 1)

    if dof:
        expected = ASSUMED_BOOT_SD**2 + explained
        prior_dof = _PRIOR_DOF * min(1.0, 1.5 * expected / max(scatter, 1e-12)) ** 2
        total = max(scatter, (dof * scatter + prior_dof * expected) / (dof + prior_dof))
        boot_variance = max(total - explained, 0)
        freedom = dof + prior_dof
    else:
        boot_variance = ASSUMED_BOOT_SD**2
        # Satterthwaite, for a sum of which only the runs' part was estimated.
        run_dof = float(levels.run_dof[0]) or _PRIOR_DOF
        freedom = run_dof * (1 + boot_variance * per_boot / run_part) ** 2
    runs = min(round(sum(map(len, side.values())) / len(side)) for side in (base, new))
    return Contrast(
        base=float(level[0].mean()),
        new=float(level[1].mean()),
        boot_variance=boot_variance,
        run_variance=float(levels.run_variance[0]),
        variance=boot_variance * per_boot + run_part,
        dof=freedom,
        boot_dof=dof,
        effort=Effort(min(len(base), len(new)), runs),
    )


def _quantile(dof: float, cases: int) -> float:
    return float(stdtrit(dof, 1 - _ALPHA / (2 * cases)))
