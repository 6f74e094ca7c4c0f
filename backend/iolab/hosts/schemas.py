from datetime import datetime
from typing import Literal

from iolab.schemas import Response
from iolab_agent.wire.environment import Environment
from iolab_agent.wire.protocol import TargetReport

HostState = Literal["online", "busy", "offline", "no_agent"]


class HostOut(Response):
    name: str
    state: HostState
    synthetic: bool
    seen_at: datetime | None
    agent_version: str | None
    environment: Environment | None
    targets: list[TargetReport]
    queued_jobs: int
