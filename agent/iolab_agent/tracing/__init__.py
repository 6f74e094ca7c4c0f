import threading

from iolab_agent.measure.workspace import Workspace
from iolab_agent.wire.job import JobSpec
from iolab_agent.wire.run import Run
from iolab_agent.wire.trace import Trace


def why_cannot_trace() -> str | None:
    return "Tracing is not built."


def trace(workspace: Workspace, spec: JobSpec, stop: threading.Event) -> tuple[list[Run], Trace | None]:
    raise NotImplementedError
