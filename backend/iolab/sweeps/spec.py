"""A sweep as people write it: in a form, on the command line, in a YAML file or in a preset."""

from itertools import product
from math import prod
from typing import Annotated, TypeVar

from pydantic import BeforeValidator, Field

from iolab.runs.filters import Size
from iolab.schemas import Request
from iolab_agent.wire.base import Bytes, Count, Name
from iolab_agent.wire.case import Case, OptionValue
from iolab_agent.wire.job import Tool
from iolab_agent.wire.units import parse_duration

T = TypeVar("T")


def _as_list(value: object) -> object:
    return value if isinstance(value, list) else [value]


def _read_duration(value: object) -> object:
    return parse_duration(value) if isinstance(value, str) else value


Axis = Annotated[list[T], BeforeValidator(_as_list), Field(min_length=1, max_length=1000)]
Seconds = Annotated[float, Field(ge=0, le=86_400), BeforeValidator(_read_duration)]

_BLOCK_DEFAULTS: dict[str, list[str | int]] = {"rw": ["randread"], "block_size": [4096], "iodepth": [1]}


class CaseMatrix(Request):
    """Every combination of these values. A single value may stand for a list of one."""

    workload: Name = "block"
    engine: Axis[Name]
    rw: Axis[Name] | None = Field(default=None, description="For block I/O; randread by default.")
    block_size: Axis[Size] | None = Field(default=None, description="For block I/O; 4096 by default.")
    iodepth: Axis[Count] | None = Field(default=None, description="For block I/O; 1 by default.")
    numjobs: Axis[Count] | None = None
    options: dict[Name, Axis[OptionValue]] = Field(default_factory=dict, max_length=50)
    size: Size | None = Field(default=None, description="Overrides the sweep's working set.")

    def _axes(self) -> dict[str, list[object]]:
        defaults = _BLOCK_DEFAULTS if self.workload == "block" else {}
        names = ("engine", "rw", "block_size", "iodepth", "numjobs")
        axes = {name: getattr(self, name) or defaults.get(name, [None]) for name in names}
        return {name: list(values) for name, values in axes.items()}

    def count(self) -> int:
        return prod(map(len, self._axes().values())) * prod(map(len, self.options.values()))

    def cases(self) -> list[Case]:
        axes = self._axes()
        return [
            Case.model_validate(
                dict(zip(axes, fields, strict=True))
                | {"workload": self.workload, "options": dict(zip(self.options, options, strict=True))}
            )
            for fields in product(*axes.values())
            for options in product(*self.options.values())
        ]


class Experiment(Request):
    """What to measure, apart from where."""

    title: Name | None = None
    cases: list[CaseMatrix] = Field(default_factory=list, max_length=1000)
    tool: Tool = "iolab"
    runtime_s: Seconds = 10
    ramp_s: Seconds = 0
    size: Size | None = Field(
        default=None, description="By default a whole device, or 128 MiB of scratch files."
    )
    repeats: int = Field(default=3, ge=1, le=10_000)


class SweepSpec(Experiment):
    """With a preset, whatever else is set here overrides it."""

    hosts: Axis[Name]
    target: Name | None = Field(default=None, description="By default each host's scratch directory.")
    preset: Name | None = None
    scale: float = Field(default=1, gt=0, le=1000, description="Multiplies run time, repeats and data size.")
    priority: int = Field(default=0, ge=-100, le=100, description="Higher goes first.")
    seed: Bytes | None = Field(default=None, description="Fixes the order of jobs and their offsets.")
