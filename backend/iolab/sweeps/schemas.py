from datetime import datetime
from typing import Any, Literal

from pydantic import Field

from iolab.schemas import Response

SweepState = Literal["queued", "running", "done", "cancelled"]
JobState = Literal["queued", "running", "ok", "unsupported", "failed", "cancelled"]


class PlanOut(Response):
    """What a sweep would cost, before it is submitted."""

    jobs: int
    cases: int
    seconds: float = Field(description="Measuring time on the busiest host.")
    notes: list[str] = Field(description="What was left out or changed, and why.")


class SweepOut(Response):
    id: int
    title: str
    preset: str | None
    state: SweepState
    jobs: int
    progress: dict[JobState, int]
    seconds_left: float
    hosts: list[str]
    priority: int
    author: str
    created_at: datetime
    plan: PlanOut
    spec: dict[str, Any] = Field(description="As submitted, with its seed: post it to run the sweep again.")


class JobOut(Response):
    id: int
    host: str
    target: str
    label: str
    state: JobState
    reason: str | None
    started_at: datetime | None
    finished_at: datetime | None


class PresetOut(Response):
    name: str
    title: str
    description: str
    quick_scale: float = Field(description="The scale at which it takes about a minute.")
