"""When a case has been repeated enough."""

from collections.abc import Sequence
from math import log, sqrt
from statistics import stdev

from scipy.special import stdtrit

MIN_REPEATS = 3


def is_precise(values: Sequence[float], precision: float) -> bool:
    """Whether the 95% interval of the mean lies within `precision` (0.02 is 2%) of it."""
    if len(values) < MIN_REPEATS or min(values) <= 0:
        return False
    half_width = float(stdtrit(len(values) - 1, 0.975)) * stdev(map(log, values)) / sqrt(len(values))
    return half_width <= log(1 + precision)
