"""The explanations that compete for a step: each kernel, and each change of a setting."""

from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np

from iolab.analysis.cells import Flags
from iolab.analysis.differences import is_iommu_request
from iolab.analysis.panel import Panel

UNKNOWN = "unknown"


@dataclass
class Candidate:
    # The rows of the panel that have the change.
    rows: Flags
    # The kernel that brought it, if a kernel could have.
    node: int | None = None
    # The settings that changed in exactly these rows.
    settings: list[str] = field(default_factory=list)
    # For a kernel's change that shows under one value of a setting only: those rows, and that value.
    scope: Flags | None = None
    only_under: tuple[str, str] | None = None


def candidates(panel: Panel) -> list[Candidate]:
    """Explanations that cover the same rows cannot be told apart, and are one candidate."""
    nodes, lineage = panel.nodes, panel.lineage
    found: dict[bytes, Candidate] = {}

    def add(candidate: Candidate) -> Candidate:
        return found.setdefault((candidate.rows ^ candidate.rows[0]).tobytes(), candidate)

    for node in range(1, len(lineage.builds)):
        add(Candidate(lineage.descends[node, nodes], node))
    varied = _varied_settings(panel)
    for name, values in varied.items():
        order = list(dict.fromkeys(values))
        for position in range(1, len(order)):
            add(Candidate(np.isin(values, order[position:]))).settings.append(name)
    for name, values in varied.items():
        tried: defaultdict[int | None, set[str]] = defaultdict(set)
        for state, value in zip(panel.states, values, strict=True):
            tried[state.node].add(value)
        for node, parent in enumerate(lineage.parents):
            if len(both := tried[node] & tried[parent]) > 1:
                for value in sorted(both):
                    scope = np.equal(values, value)
                    rows = lineage.descends[node, nodes] & scope
                    add(Candidate(rows, node, scope=scope, only_under=(name, value)))
    return [candidate for candidate in found.values() if 0 < candidate.rows.sum() < len(nodes)]


def _varied_settings(panel: Panel) -> dict[str, list[str]]:
    """For each setting that takes several values, its value in each row.

    A setting that was not observed is taken to have stayed as it was. But where one kernel was measured
    both with and without knowing it, the two are kept apart: they may really differ.
    """
    states = panel.states
    iommu_observed = all("iommu" in state.settings for state in states)
    varied = {}
    for name in sorted({name for state in states for name in state.settings}):
        if iommu_observed and is_iommu_request(name):
            continue
        known = {state.node: state.settings[name] for state in states if name in state.settings}
        first = next(iter(known.values()))
        apart = any(state.node in known and name not in state.settings for state in states)
        values = []
        for state in states:
            if name in state.settings or apart:
                values.append(state.settings.get(name, UNKNOWN))
            else:
                earlier = (known[node] for node in panel.lineage.ancestors(state.node) if node in known)
                values.append(next(earlier, first))
        if len(set(values)) > 1:
            varied[name] = values
    return varied
