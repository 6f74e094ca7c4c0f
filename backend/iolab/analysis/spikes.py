"""Set aside a level that rests on too little, and that nothing beside it bears out."""

import numpy as np

from iolab.analysis.cells import Flags
from iolab.analysis.panel import Panel

_SPIKE_SDS = 3
# One boot with several runs is believed alone from this far out.
_BELIEVED_SDS = 10
_FEWEST_RUNS = 3


def spikes(panel: Panel) -> Flags:
    """Levels of one boot that stand out from the kernels on both sides, in a series or two only.

    Left in, one disturbed run would be a regression and its recovery.
    """
    rows_of = [np.flatnonzero(panel.nodes == node) for node in range(len(panel.lineage.builds))]
    parents, seen = panel.lineage.parents, panel.seen
    variance = panel.variance + panel.shared_variance[:, None]
    inner, outer = np.zeros_like(seen), np.zeros_like(seen)
    thin = panel.runs < _FEWEST_RUNS
    for row, state in enumerate(panel.states):
        beside = [node for node, parent in enumerate(parents) if parent == state.node]
        parent = parents[state.node]
        beside += [] if parent is None else [parent]
        others = np.concatenate([rows_of[node] for node in [*beside, state.node]])
        others = others[
            [panel.states[other].settings == state.settings for other in others] & (others != row)
        ]
        if panel.boots[row].max() > 1 or not len(others):
            continue
        # Zero wherever either level is missing.
        distance = (panel.level[row] - panel.level[others]) / np.sqrt(variance[row] + variance[others])
        nearest = np.where(seen[others], np.abs(distance), np.inf).min(axis=0)
        sides = seen[others].sum(axis=0)
        way = np.sign(distance).sum(axis=0)
        stands_out = (nearest > _SPIKE_SDS) & (np.abs(way) == sides) & (sides > 0)
        doubtful = stands_out & (thin[row] | (nearest < _BELIEVED_SDS))
        # A change in the kernel moves many series; a disturbance hits the few that ran meanwhile.
        company = np.where(thin[row], max(2, 0.12 * seen[row].sum()), 1)
        for sign in (-1, 1):
            alike = np.sign(way) == sign
            lone = doubtful & alike & (np.sum(stands_out & alike) <= company)
            inner[row] |= lone & (sides > 1) & (thin[row] | (seen[row].sum() >= 4))
            outer[row] |= lone & (sides == 1) & thin[row]
    # The first and last kernels have one neighbour: doubt them only in a history known to have spikes.
    return inner | outer if np.sum(inner & thin) >= 2 else inner
