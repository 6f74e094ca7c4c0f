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
# Where nothing was ever repeated, a run is taken to be as noisy as on a poor host.
UNMEASURED_RUN_SD = 0.04
# Three boots a side.
TRUSTED_DOF = 4
_FEWEST_RUNS = 3
_MOST_BOOTS = 100
_MOST_RUNS = 100


class Assumed(NamedTuple):
    """Boot noise before the boots have spoken, as standard deviations."""

    # What few repeated boots are blended with.
    usual: float = ASSUMED_BOOT_SD
    # The least that is believed until `TRUSTED_DOF` boots have been repeated.
    unproven: float = 0


_ONE_PERCENT = Assumed()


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
    # Whether any run was repeated; if not, run noise is assumed too.
    repeated: bool
    effort: Effort

    @property
    def size(self) -> float:
        return self.new - self.base

    def margin(self, cases: int) -> float:
        """Half the width of an interval; all of `cases` such intervals hold together 95 times in 100."""
        return _quantile(self.dof, cases) * math.sqrt(self.variance)

    def effort_for(self, margin: float, cases: int, *, boots_only: bool = False) -> Effort | None:
        """The least that would bring the margin down to `margin`; None if no sensible amount would."""
        now = self.effort
        # Runs are cheaper than boots, up to a point.
        most_runs = min(max(10, 2 * now.runs_per_boot), _MOST_RUNS)
        more_runs = range(max(now.runs_per_boot + 1, _FEWEST_RUNS), most_runs + 1)
        more_boots = range(now.boots + 1, _MOST_BOOTS)
        if boots_only:
            plans = [Effort(boots, now.runs_per_boot) for boots in more_boots]
        else:
            plans = [Effort(now.boots, runs) for runs in more_runs]
            plans += [Effort(boots, max(now.runs_per_boot, _FEWEST_RUNS)) for boots in more_boots]
        if not plans:
            return None
        boots, runs = np.array(plans).T
        dof = np.where(boots > now.boots, self.boot_dof + _PRIOR_DOF + 2 * (boots - now.boots), self.dof)
        variance = 2 * (self.boot_variance + self.run_variance / runs) / boots
        enough = stdtrit(dof, 1 - _ALPHA / (2 * cases)) * np.sqrt(variance) <= margin
        return plans[int(enough.argmax())] if enough.any() else None


class Sample(NamedTuple):
    """What the boots of one case say by themselves. Levels are on the log scale."""

    base: float
    new: float
    # The variance of the difference is boot variance times `per_boot`, plus `run_part`.
    per_boot: float
    run_part: float
    run_variance: float
    run_dof: float
    # The variance between like boots, and how much of it run-to-run noise explains.
    scatter: float
    explained: float
    dof: int
    effort: Effort


def sample(base: Boots, new: Boots, others: Sequence[Boots] = ()) -> Sample:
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
        gaps = np.array([paired[boot] for boot in base]) - level[0]
        dof, scatter, explained = len(base) - 1, float(gaps.var(ddof=1) / 2), run_part / per_boot
    else:
        dof = len(cells) - len(groups)
        scatter = sum(float(one.var()) * len(one) for one in level) / max(dof, 1)
        explained = sum(float(one.mean()) * (len(one) - 1) for one in from_runs) / max(dof, 1)
    runs = min(round(sum(map(len, side.values())) / len(side)) for side in (base, new))
    return Sample(
        base=float(level[0].mean()),
        new=float(level[1].mean()),
        per_boot=per_boot,
        run_part=run_part,
        run_variance=float(levels.run_variance[0]),
        run_dof=float(levels.run_dof[0]),
        scatter=scatter,
        explained=explained,
        dof=dof,
        effort=Effort(min(len(base), len(new)), runs),
    )


def contrasts(samples: Sequence[Sample], assumed: Assumed = _ONE_PERCENT) -> list[Contrast]:
    """For the cases of one host. Few boots say little of one case's noise, so the cases pool theirs."""
    excess = [one.scatter - one.explained for one in samples if one.dof]
    # The median variance of few boots is below their mean; one wild case should not widen all others.
    usual = min(float(np.mean(excess)), 2 * float(np.median(excess))) if excess else 0
    return [_contrast(one, max(usual, assumed.usual**2), assumed) for one in samples]


def _contrast(one: Sample, usual: float, assumed: Assumed) -> Contrast:
    run_part = one.run_part
    if one.dof:
        expected = assumed.usual**2 + one.explained
        seen = max(one.scatter, usual + one.explained)
        prior_dof = _PRIOR_DOF * expected / seen
        blended = (one.dof * one.scatter + _PRIOR_DOF * (usual + one.explained)) / (one.dof + _PRIOR_DOF)
        boot_variance = max(one.scatter, blended, one.explained) - one.explained
        dof = one.dof + prior_dof
    elif one.run_dof:
        boot_variance = usual
        # Satterthwaite, for a sum of which only the runs' part was estimated.
        dof = one.run_dof * (1 + boot_variance * one.per_boot / run_part) ** 2
    else:
        boot_variance, dof = usual, math.inf
        run_part = max(run_part, UNMEASURED_RUN_SD**2 * one.per_boot)
    if one.dof < TRUSTED_DOF:
        boot_variance = max(boot_variance, assumed.unproven**2)
    variance = boot_variance * one.per_boot + run_part
    repeated = bool(one.dof or one.run_dof)
    return Contrast(
        one.base, one.new, boot_variance, one.run_variance, variance, dof, one.dof, repeated, one.effort
    )


def _quantile(dof: float, cases: int) -> float:
    return float(stdtrit(dof, 1 - _ALPHA / (2 * cases)))
