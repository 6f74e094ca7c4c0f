"""What agent and server say to each other. Celery carries only a job's id; the rest goes over HTTP."""

from typing import Literal

from pydantic import Field

from iolab_agent.wire.base import Bytes, Count, Name, Text, WireModel
from iolab_agent.wire.environment import Environment, Inspection
from iolab_agent.wire.job import JobSpec
from iolab_agent.wire.run import Check, Run

JOB_TASK = "iolab.run_job"
JOB_QUEUE = "jobs"


class TargetReport(WireModel):
    """A target that the host's owner has granted, as it is now."""

    name: Name
    kind: Literal["scratch", "device"]
    environment: Environment
    capacity_bytes: Bytes | None = Field(
        default=None, description="A device's size, or a directory's free space."
    )
    checks: list[Check] = Field(default_factory=list, max_length=100, description="What `doctor` finds.")


class HostReport(WireModel):
    agent_version: Name
    inspection: Inspection
    targets: list[TargetReport] = Field(max_length=200)


class Held(WireModel):
    """Proof of holding a job. The token rises with every claim, which fences off an earlier holder."""

    job_id: Bytes
    token: Count


class Lease(Held):
    target: Name
    spec: JobSpec


class Heartbeat(WireModel):
    held: Held | None = Field(default=None, description="The job in hand, whose lease this renews.")


class Orders(WireModel):
    stop: bool = Field(default=False, description="The job in hand is no longer wanted from this agent.")


class Outcome(Held):
    """Also the format of a spool file."""

    runs: list[Run] = Field(min_length=1, max_length=100)
    log: Text = ""
