"""How much a level differs from boot to boot when nothing has changed."""

from typing import Literal, NamedTuple

import numpy as np

from iolab.analysis.cells import Flags, Floats, Indices
from iolab.analysis.levels import ASSUMED_RUN_SD, MAD_TO_SD, medians

ASSUMED_BOOT_SD = 0.01
# Of the assumed variance, the part that moves all series of a boot together.
_SHARED = 0.6
# What is assumed weighs as much as this many repeated boots.
_PRIOR_DOF = 3
# Differences between kernels hold real steps too, so they need numbers and can only say so much.
_FEWEST_DIFFERENCES = 7
_LARGEST_INFERRED_SD = 0.025
_SMALLEST_SD = 0.002
# For a run that was never repeated, in a short history: without evidence, and at most.
_LONE_RUN_SD = 0.02
_LARGEST_LONE_RUN_SD = 0.05
# The 40th percentile of the size of a standard normal value.
_NORMAL_P40 = 0.524

NoiseSource = Literal["measured", "assumed"]


class BootNoise(NamedTuple):
    # Variance of what a boot does to all series alike, and to each series alone.
    shared: float
    own: Floats
    # 1 if the series of an engine stray independently; more, the more they stray together.
    clustering: float
    source: NoiseSource


class Draws(NamedTuple):
    """Samples of noise: one row a draw, one column a series, NaN where it was not measured."""

    values: Floats
    # The part of each value's variance that run-to-run noise explains.
    run_variance: Floats


def boot_noise(repeats: Draws, differences: Draws, engines: Indices, *, runs_repeated: bool) -> BootNoise:
    """Measured from repeated boots, leaning on the scatter between kernels, or on 1%, where those are few."""
    count = len(engines)
    shared = _SHARED * ASSUMED_BOOT_SD**2
    own = np.full(count, (1 - _SHARED) * ASSUMED_BOOT_SD**2)
    clustering = 1.0
    if len(differences.values) >= _FEWEST_DIFFERENCES:
        seen = _split(differences, engines, reach=2.8)
        # With one run a kernel, the differences are all that is known of run noise as well.
        largest = _LARGEST_INFERRED_SD**2 * (1 if runs_repeated else 16)
        shared, own = float(np.clip(seen.shared, shared, largest)), np.clip(seen.own, own, largest)
    elif not runs_repeated:
        own += _lone_run_variance(differences, engines) - ASSUMED_RUN_SD**2
    dof = len(repeats.values)
    if dof:
        seen = _split(repeats, engines, reach=6)
        weight = dof / (dof + _PRIOR_DOF)
        shared += weight * (seen.shared - shared)
        own += weight * (seen.own - own)
        clustering += weight * (seen.clustering - 1)
        # An estimate from few boots is often too small.
        shared *= 1 + 2 / (dof + _PRIOR_DOF)
    source: NoiseSource = "measured" if dof >= _PRIOR_DOF else "assumed"
    return BootNoise(max(shared, _SMALLEST_SD**2), np.maximum(own, _SMALLEST_SD**2), clustering, source)


def _lone_run_variance(differences: Draws, engines: Indices) -> float:
    """A real step moves an engine's next depth much the same, so what the two disagree by is noise."""
    gaps = np.hstack([np.diff(differences.values[:, engines == engine]) for engine in np.unique(engines)])
    gaps = np.abs(gaps[~np.isnan(gaps)]) / np.sqrt(2)
    seen = float(np.quantile(gaps, 0.4, method="lower")) / _NORMAL_P40 if len(gaps) else 0
    variance = (len(gaps) * seen**2 + _PRIOR_DOF * _LONE_RUN_SD**2) / (len(gaps) + _PRIOR_DOF)
    # An estimate from few gaps is often too small.
    variance *= 1 + 2 * len(gaps) / (len(gaps) + _PRIOR_DOF) ** 1.3
    return float(np.clip(variance, ASSUMED_RUN_SD**2, _LARGEST_LONE_RUN_SD**2))


def _split(draws: Draws, engines: Indices, reach: float) -> BootNoise:
    """Split draws into a shared and an own part, leaving out values beyond `reach` standard deviations."""
    seen = ~np.isnan(draws.values)
    draw, series = np.nonzero(seen)
    values, from_runs = draws.values[seen], draws.run_variance[seen]
    width = float(np.median(seen.sum(axis=1)))
    if width < 4:  # Too few series to tell the parts apart.
        usual = _usual(values, reach)
        total = max(float(np.mean(values[usual] ** 2 - from_runs[usual])), 0)
        return BootNoise(_SHARED * total, np.full(len(engines), (1 - _SHARED) * total), 1, "measured")

    common = medians(values, draw, len(seen))
    alone = (values - common[draw]) * np.sqrt(width / (width - 1))
    scale = np.fmax(MAD_TO_SD * medians(np.abs(alone), series, len(engines)), _scale(alone))
    usual = np.abs(alone) <= reach * scale[series]
    excess = (alone**2 - from_runs) * usual
    dof = np.bincount(series, usual, len(engines))
    pooled = max(excess.sum() / dof.sum(), 0)
    own = np.maximum((np.bincount(series, excess, len(engines)) + 8 * pooled) / (dof + 8), 0.7 * pooled)
    shared = np.mean(common[_usual(common, reach)] ** 2) - np.mean(alone[usual] ** 2) / width

    standard = usual * alone / np.sqrt(own[series] + from_runs)
    block = draw * (engines.max() + 1) + engines[series]
    clustering = np.sum(np.bincount(block, standard) ** 2) / max(np.sum(standard**2), 1e-12)
    return BootNoise(max(float(shared), 0), own, max(float(clustering), 1), "measured")


def _scale(values: Floats) -> float:
    return max(MAD_TO_SD * float(np.median(np.abs(values))), _SMALLEST_SD)


def _usual(values: Floats, reach: float) -> Flags:
    return np.abs(values) <= reach * _scale(values)
