"""A benchmark of the user's own, as the agent's configuration names it."""

from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from iolab_agent.wire.base import Text
from iolab_agent.wire.engines import canonical_engine


def _usable_as_engine(name: str) -> str:
    if canonical_engine(name) != name or not name.replace("-", "_").isidentifier() or len(name) > 100:
        raise ValueError("name it with lower-case letters, digits, - and _, and not after an engine")
    return name


BenchmarkName = Annotated[str, AfterValidator(_usable_as_engine)]


class BenchmarkConfig(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    command: list[Text] = Field(min_length=1, description="A program and its arguments. No shell reads them.")
    revision: int = Field(default=1, ge=1, description="Raise it when new runs are unlike old ones.")
    setup_s: float = Field(
        default=600, ge=0, le=86_400, description="How long it may take beyond the ramp and the run time."
    )
