from typing import Literal

from pydantic import Field

from iolab.findings.schemas import DifferenceOut, MetricOut, SeriesOut
from iolab.runs.filters import CellFilter
from iolab.schemas import Response
from iolab_agent.wire.base import Name

Verdict = Literal["regression", "improvement", "unchanged", "inconclusive"]

DEFAULT_THRESHOLD = 0.05


class CompareQuery(CellFilter):
    by: Name = Field(default="kernel", description="kernel, kernel_build, engine, sweep or a setting's name.")
    base: Name
    new: Name
    metric: Name = "iops"
    threshold: float = Field(default=DEFAULT_THRESHOLD, ge=0, lt=1, description="A fraction.")


class Needs(Response):
    """For each side."""

    boots: int
    runs_per_boot: int


class CompareRow(SeriesOut):
    conditions: str | None = Field(description="Tells rows of one series apart, such as `iommu=off`.")
    base: float | None
    new: float | None
    change: float | None
    low: float | None = Field(description="All rows' intervals hold together 95 times in 100.")
    high: float | None
    verdict: Verdict
    lost: bool = Field(description="It ran on the base side, and on the new one failed or is missing.")
    note: str | None = Field(description="Why a number is missing, or what would decide the case.")
    needs: Needs | None
    base_boots: int
    new_boots: int
    base_runs: int
    new_runs: int


class Comparison(Response):
    by: str
    base: str = Field(description="In full, where a prefix was given.")
    new: str
    metric: MetricOut
    threshold: float
    synthetic: bool
    verdict: Verdict
    summary: str = Field(description="One sentence.")
    caveats: list[str]
    differences: list[DifferenceOut] = Field(description="Those that bear on I/O, then the rest, ranked.")
    more_differences: int
    rows: list[CompareRow]


class Choice(Response):
    by: str
    values: list[str]
