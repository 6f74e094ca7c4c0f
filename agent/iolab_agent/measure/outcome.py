"""What a tool reports about one measurement, and the ways in which it can have no result."""

from bisect import bisect_left
from itertools import accumulate
from math import ceil

from pydantic import BaseModel

from iolab_agent.errors import IolabError
from iolab_agent.wire.run import RunStatus


class Interrupted(IolabError):
    def __init__(self) -> None:
        super().__init__("The measurement was stopped before its end, and gave no result: run it again.")


class NoResult(IolabError):
    """Becomes a run with this status, and the message as its reason."""

    status: RunStatus = "failed"


class Unsupported(NoResult):
    status = "unsupported"


class Tally(BaseModel):
    """One direction, over all threads."""

    operations: int
    bytes: int
    short_operations: int
    total_ns: float
    max_ns: int
    histogram: list[tuple[int, int]]
    timeline: list[float]

    def percentile(self, percent: float) -> int | None:
        """By nearest rank."""
        if not self.histogram:
            return None
        reached = list(accumulate(count for _, count in self.histogram))
        rank = ceil(round(reached[-1] * percent / 100, 6))
        # The middle of the last bucket can lie beyond everything in it.
        return min(self.histogram[bisect_left(reached, rank)][0], self.max_ns)


class Outcome(BaseModel):
    elapsed_ns: int
    cpu_ns: int
    context_switches: int
    cycles: int | None = None
    syscalls: int | None = None
    # The time that requests spent in flight, where that is more than their recorded latency.
    in_flight_ns: float | None = None
    notes: dict[str, str] = {}
    directions: dict[str, Tally]
