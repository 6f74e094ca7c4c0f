"""The one way to say which runs are meant, in the API and on the command line."""

# ruff: noqa: RUF012  (pydantic copies the defaults)

from typing import Annotated, Literal
from uuid import UUID

from pydantic import AfterValidator, BeforeValidator, Field

from iolab.schemas import Request, RowId
from iolab_agent.wire.base import Bytes, Count, Name
from iolab_agent.wire.engines import canonical_engine
from iolab_agent.wire.environment import Iommu
from iolab_agent.wire.run import RunStatus
from iolab_agent.wire.units import parse_size


def _read_size(value: object) -> object:
    return parse_size(value) if isinstance(value, str) else value


Size = Annotated[Bytes, BeforeValidator(_read_size)]
Engine = Annotated[Name, AfterValidator(canonical_engine)]


class CellFilter(Request):
    """Selects by tags. A run matches if, for every list that is not empty, it has one of the values."""

    host: list[Name] = []
    target: list[Name] = []
    kernel: list[Name] = Field(default=[], description="Matched exactly, or else as a version prefix.")
    engine: list[Engine] = []
    rw: list[Name] = []
    block_size: list[Size] = []
    iodepth: list[Count] = []
    iommu: list[Iommu] = []
    poll_queues: list[Count | Literal["unknown"]] = []
    sweep: list[RowId] = []
    workload: list[Name] = []
    case_id: list[Name] = []
    direction: list[Name] = []
    tool: list[Name] = []
    cell: list[RowId] = Field(default=[], description="The cells behind a point of a chart.")


class RunFilter(CellFilter):
    """Also selects by what differs between the runs of one cell."""

    run: list[UUID] = []
    status: list[RunStatus] = []
