"""Limits that control groups, of either version, put on this process and its children."""

from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath

from iolab_agent.host.devices import Device
from iolab_agent.host.mounts import read_mounts
from iolab_agent.host.tree import Tree

_V1_IO_LIMITS = ("read_iops", "write_iops", "read_bps", "write_bps")
# Version 1 writes "no limit" as the largest whole number of pages.
_UNLIMITED_BYTES = 2**62


class Cgroups:
    """This process's groups and all their ancestors, since a limit on any of them applies."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self.directories = list(dict.fromkeys(_directories(tree)))

    def io_limits(self, devices: Iterable[Device]) -> list[str]:
        names = {device.text("dev"): device.name for device in devices}
        limits = []
        for group in self.directories:
            rules = self._tree.lines(group / "io.max") + [
                line.replace(" ", f" {kind}=")
                for kind in _V1_IO_LIMITS
                for line in self._tree.lines(group / f"blkio.throttle.{kind}_device")
            ]
            for number, *values in filter(None, map(str.split, rules)):
                if number in names:
                    limits += [
                        f"{value} on {names[number]}" for value in values if not value.endswith("=max")
                    ]
        return limits

    def cpu_limit(self) -> float | None:
        """The tightest quota, in CPUs."""
        quotas = []
        for group in self.directories:
            v1 = " ".join(self._tree.text(group / f"cpu.cfs_{name}_us") or "" for name in ("quota", "period"))
            quota, _, period = (self._tree.text(group / "cpu.max") or v1).partition(" ")
            if quota.isdecimal() and period.isdecimal() and int(period):
                quotas.append(int(quota) / int(period))
        return min(quotas, default=None)

    def memory_limit(self) -> int | None:
        names = ("memory.max", "memory.high", "memory.limit_in_bytes")
        limits = (self._tree.number(group / name) for group in self.directories for name in names)
        return min((limit for limit in limits if limit and limit < _UNLIMITED_BYTES), default=None)

    def times_throttled(self) -> int:
        """How often the CPU quota has run out."""
        return sum(
            self._tree.counters(group / "cpu.stat").get("nr_throttled", 0) for group in self.directories
        )


def _directories(tree: Tree) -> Iterator[PurePosixPath]:
    mounts = read_mounts(tree)
    for line in tree.lines("/proc/self/cgroup"):
        names, _, path = line.partition(":")[2].partition(":")
        controllers = set(names.split(",")) & {"cpu", "blkio", "memory"}
        for mount in mounts:
            v1 = mount.filesystem == "cgroup" and controllers.intersection(mount.options)
            v2 = mount.filesystem == "cgroup2" and not names
            if (v1 or v2) and PurePosixPath(path).is_relative_to(mount.subtree):
                own = PurePosixPath(path).relative_to(mount.subtree)
                yield from (mount.point / group for group in (own, *own.parents))
