"""Which kernel follows which: stable releases grow on branches, off the line of mainline releases."""

import re
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from iolab.analysis.cells import Flags
from iolab.analysis.kernels import kernel_sort_key, parse_kernel

# A commit after a release, as in 6.7.0-09946-g5797b1c18919 or 6.10.0+.
_LATER_COMMIT = re.compile(r"-\d+-g[0-9a-f]{7}|\+$")


class Build(NamedTuple):
    release: str
    build: str | None


class Lineage:
    """Builds in version order, each with the one it is compared against.

    6.6.80 follows 6.6.79, but 6.7 follows the earliest 6.6 that was measured: a change in 6.6.80
    may be newer than 6.7, and is not expected there.
    """

    def __init__(self, builds: Iterable[Build]) -> None:
        """`builds` come in the order in which they were first measured, which orders those of one release."""
        self.builds = sorted(dict.fromkeys(builds), key=lambda build: kernel_sort_key(build.release))
        self.index = {build: index for index, build in enumerate(self.builds)}
        self.parents = _parents(self.builds)
        # descends[a, b]: b is a, or comes after it on its line.
        self.descends: Flags = np.eye(len(self.builds), dtype=bool)
        for index, parent in enumerate(self.parents):
            if parent is not None:
                self.descends[:, index] |= self.descends[:, parent]

    def ancestors(self, index: int) -> list[int]:
        """Nearest first."""
        return [int(ancestor) for ancestor in np.flatnonzero(self.descends[:index, index])[::-1]]


def _parents(builds: list[Build]) -> list[int | None]:
    parents: list[int | None] = []
    mainline: int | None = None
    branch_tip = 0
    previous_branch = None
    released = False
    for index, (release, _) in enumerate(builds):
        if index and release == builds[index - 1].release:
            parents.append(index - 1)
            continue
        version = parse_kernel(release)
        branch = version[:2] if version else None
        if version is None or branch != previous_branch:
            parents.append(mainline)
            mainline, released = index, False
        else:
            on_mainline = version.patch == 0 and (not released or _LATER_COMMIT.match(version.suffix))
            parents.append(mainline if on_mainline else branch_tip)
            if on_mainline:
                mainline = index
                if released:
                    continue
        released = released or (version is not None and version.rc is None)
        branch_tip, previous_branch = index, branch
    return parents
